"""A 500 MB log: python -m bench.files [--http] [--words-only] [--postgres URL]. Linux only, for its /proc."""

import argparse
import asyncio
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from bench.search.ours import COMMAND, Afterchat, Project

MB = 2**20
# Each of its words is in every block of the log, so only their order can find it.
SENTENCE = "payment for order refused after cache timeout"
MESSAGES = (
    "request served for order {} in {} ms",
    "payment accepted for order {} after {} ms",
    "cache miss for cart {} took {} ms",
    "connection {} refused after timeout of {} ms",
    "пользователь {} вошёл за {} мс",
)


def write_log(path: Path, size: int) -> tuple[int, str]:
    """Every line has an id of its own. Returns the sentence's line, and that line's id."""
    chance, planted = random.Random(0), (0, "")
    with path.open("wb") as log:
        written = 0
        for number in count(1):
            request, message = f"{chance.getrandbits(64):016x}", chance.choice(MESSAGES)
            if not planted[0] and written > 0.9 * size:
                planted, message = (number, request), SENTENCE
            clock = f"{number // 360000 % 24:02}:{number // 6000 % 60:02}:{number // 100 % 60:02}.{number % 100:02}0"
            words = message.format(chance.randrange(10**6), chance.randrange(2000))
            written += log.write(
                f"2026-03-04 {clock} INFO shop.web.worker{number % 8} req={request} {words}\n".encode()
            )
            if written >= size:
                break
    return planted


def children(pid: int | str) -> list[int]:
    return [int(one) for task in Path(f"/proc/{pid}/task").iterdir() for one in (task / "children").read_text().split()]


def resident(pid: int) -> int:
    """With its children's."""
    with suppress(OSError, TypeError):
        own = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
        # A child that has not yet run its own program shows its parent's memory.
        started = [one for one in children(pid) if b"afterchat.content" in Path(f"/proc/{one}/cmdline").read_bytes()]
        return own + sum(map(resident, started))
    return 0


@contextmanager
def watching(pid: int) -> Iterator[list[int]]:
    samples, done = [resident(pid)], threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(resident(pid))

    threading.Thread(target=sample).start()
    try:
        yield samples
    finally:
        done.set()


@asynccontextmanager
async def chat(environment: dict[str, str], folder: Path, over_http: bool) -> AsyncIterator[Project]:
    if not over_http:
        async with Client(StdioServerParameters(command=COMMAND, args=["mcp"], env=environment, cwd=folder)) as client:
            yield Project(client, environment)
        return
    added = [COMMAND, "agent", "add", "bench", "--write", "SHOP", "--as-owner"]
    headers = {"Authorization": f"Bearer {subprocess.check_output(added, env=environment, text=True).split()[-1]}"}
    with subprocess.Popen([COMMAND, "serve", "--port", "0"], env=environment, stdout=subprocess.PIPE) as server:
        url = re.search(r"http://\S+", server.stdout.readline().decode())[0]
        try:
            async with (
                httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as session,
                Client(streamable_http_client(f"{url}/mcp", http_client=session)) as client,
            ):
                yield Project(client, environment)
        finally:
            server.terminate()


async def timed(store: Project, tool: str, **arguments: object) -> float:
    start = time.perf_counter()
    await store.call(tool, **arguments)
    return 1000 * (time.perf_counter() - start)


async def store_log(store: Project, log: Path) -> None:
    try:
        await store.call("create_file", project="SHOP", path=str(log))
    except RuntimeError as refusal:
        # Over HTTP the answer is a link to upload to.
        with log.open("rb") as body:
            link = re.search(r"http://\S+", str(refusal))[0]
            sent = await asyncio.to_thread(httpx2.put, link, content=body, trust_env=False, timeout=120)
        store.last_reply = sent.raise_for_status().text


def spread(times: list[float]) -> str:
    percentile = statistics.quantiles(times, n=100, method="inclusive")[98]
    return f"median {statistics.median(times):.0f} ms, 99th {percentile:.0f} ms, worst {max(times):.0f} ms"


async def run(given: argparse.Namespace, folder: Path, environment: dict[str, str]) -> None:
    line, request = write_log(log := folder / "shop.log", given.megabytes * MB)
    for command in (["git", "init", "-q"], [COMMAND, "init", "SHOP"], [COMMAND, "reindex"]):
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    numbers = count()

    async def write_in_turns(stores: dict[str, Project], times: dict[str, list[float]]) -> None:
        for name, one in stores.items():
            times[name].append(await timed(one, "create_note", project="SHOP", title=f"Remark {next(numbers)}"))
            await asyncio.sleep(0.1)

    async with chat(environment, folder, given.http) as store:
        [pid] = children("self")
        async with chat(environment | {"AFTERCHAT_EMBEDDINGS": "off"}, folder, over_http=False) as other:
            writers = {"the same process": store, "another process": other}
            idle, busy = ({name: [] for name in writers} for _ in range(2))
            # The first calls load Django and the model.
            await write_in_turns(writers, {name: [] for name in writers})
            await store.call("search", query="remark")
            for _ in range(100):
                await write_in_turns(writers, idle)
            with watching(pid) as memory:
                start = time.monotonic()
                storing = asyncio.create_task(store_log(store, log))
                while not storing.done():
                    await write_in_turns(writers, busy)
                storing.result()
                stored = time.monotonic() - start
                while "catches up" in await store.call("get", refs=["SHOP-F1"]) or "extracted" in store.last_reply:
                    for _ in range(5):
                        await write_in_turns(writers, busy)
            print(store.last_reply)
        print(f"\nStored in {stored:.0f} s, and indexed after {time.monotonic() - start:.0f} s.")
        print(f"Memory: {memory[0] / MB:.0f} MB before, and {(max(memory) - memory[0]) / MB:.0f} MB more at the most.")
        for name in writers:
            print(f"A write from {name}: idle, {spread(idle[name])}; meanwhile, {spread(busy[name])}.")
        await measure_reads(store, line, request)
    if not given.postgres:
        print(f"The database: {Path(environment['AFTERCHAT_HOME'], 'afterchat.db').stat().st_size / MB:.0f} MB.")


async def measure_reads(store: Project, line: int, request: str) -> None:
    reads = {"1-100": [], "-100": []}
    for _ in range(100):
        for lines, times in reads.items():
            times.append(await timed(store, "read_file", ref="SHOP-F1", lines=lines))
    first, last = map(statistics.median, reads.values())
    print(f"The first 100 lines: {first:.1f} ms. The last: {last:.1f} ms ({last / first:.2f} times as long).")
    for query in (SENTENCE, f'"{SENTENCE}"', request):
        took = statistics.median([await timed(store, "search", query=query) for _ in range(5)])
        cited = re.search(r"SHOP-F1#L(\d+)-(\d+)", store.last_reply)
        is_right = bool(cited) and int(cited[1]) <= line <= int(cited[2])
        print(f"Search for {query}: {took:.0f} ms, {'the right lines' if is_right else 'NOT the right lines'}.")
    took = await timed(store, "read_file", ref="SHOP-F1", find=SENTENCE)
    print(f"read_file with find: {took:.0f} ms, {'found' if f'#L{line}|' in store.last_reply else 'NOT found'}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--http", action="store_true", help="through `afterchat serve` and a signed link")
    parser.add_argument("--words-only", action="store_true")
    parser.add_argument("--postgres", metavar="URL")
    given = parser.parse_args()
    product = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": "off"} if given.words_only else {}, postgres=given.postgres)
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as home,
        product.environment(Path(home)) as environment,
    ):
        asyncio.run(run(given, Path(folder), environment))


if __name__ == "__main__":
    main()
