"""A server's peak memory under large requests, without the model: python -m bench.memory [WORD...] [--calls 20]

One server answers all of them, so whatever it keeps adds up. It exits with 1 if it reaches 300 MB. Linux only.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx2
import psutil

from afterchat.domain import limits
from bench.search.ours import Afterchat
from bench.waits import Store
from bench.words import words
from tests.support.large_requests import FACES, MB, as_json, binary_file, peak_mb, repeated, send
from tests.support.processes import http, serving

_GOAL_MB = 300
_NOTE = b'{"project":"SHOP","title":"T",'
_FILE = b'{"project":"SHOP","name":"a",'
_EMOJI = "😀".encode()
# Each has the operation, and makes its arguments.
_COSTLY: dict[str, tuple[str, Callable[[], bytes]]] = {
    "30 MB of `[]`": ("create_note", lambda: repeated(_NOTE + b'"tags":[', b"[],", b"[]]}")),
    "30 MB of `[]` in a string": ("create_note", lambda: repeated(_NOTE + b'"tags":"[', b"[],", b'[]]"}')),
    "2 MB of `[]` in a string": ("create_note", lambda: repeated(_NOTE + b'"tags":"[', b"[],", b'[]]"}', 2 * MB - 9)),
    "30 MB title of short words": ("create_note", lambda: repeated(b'{"title":"', b"ab ", b'"}')),
    "30 MB of escaped emoji": ("create_note", lambda: repeated(_NOTE + b'"body":"', rb"\ud83d\ude00", rb'\ud83d"}')),
    "30 MB text with one emoji": ("create_file", lambda: repeated(_FILE + b'"text":"', b"a", _EMOJI + b'"}')),
    "30 MB of base64 with spaces": ("create_file", lambda: repeated(_FILE + b'"base64":"', b"AA ", b'"}', 30_000_000)),
    "largest file in base64": ("create_file", lambda: binary_file(0, limits.INLINE_BYTES)),
    "largest text, with one emoji": ("create_file", lambda: text_file(0, limits.INLINE_BYTES - 100, "😀\n")),
}


def text_file(number: int, size: int, end: str = "") -> bytes:
    chance = random.Random(number)
    page = "".join(f"{words(chance, 12)}\n" for _ in range(1000))
    return as_json({"project": "SHOP", "name": f"{number}.log", "text": (page * (size // len(page) + 1))[:size] + end})


def outline() -> bytes:
    marks = (f"{number:08x}" for number in range(3 * limits.IMPORT_RECORDS))
    records = [
        {"id": f"ENG-{line}", "line": line, "version": f"{line:032x}", "marks": [next(marks) for _ in range(3)]}
        for line in range(limits.IMPORT_RECORDS)
    ]
    return as_json({"project": "SHOP", "source": "csv", "records": records})


def cases(agent: httpx2.Client, browser: httpx2.Client, calls: int) -> Iterator[tuple[str, Callable[[], str]]]:
    def files(face: str, make: Callable[[int, int], bytes], at_once: int) -> str:
        first = 1 + calls * FACES.index(face)
        with ThreadPoolExecutor(at_once) as threads:
            return max(
                threads.map(lambda n: send(agent, face, "create_file", make(first + n, 15 * MB)), range(calls)),
                key=lambda answer: "SHOP-F" not in answer,
            )

    def costly(face: str, operation: str, make: Callable[[], bytes]) -> str:
        return send(agent, face, operation, make())

    def form(text: str) -> str:
        fields = {"csrfmiddlewaretoken": browser.cookies["afterchat_csrf"], "revision": "1", "title": "T", "body": text}
        return str(browser.post("/edit/SHOP-N1", data=fields).status_code)

    def long_notes() -> str:
        for number in range(calls):
            send(agent, "API", "create_note", as_json({"project": "SHOP", "title": f"{number}", "body": "=" * MB}))
        return send(agent, "API", "get", as_json({"refs": [f"SHOP-N{number + 2}" for number in range(calls)]}))

    for face in FACES:
        for name, (operation, make) in _COSTLY.items():
            yield f"{name}, {face}", partial(costly, face, operation, make)
    yield "form with a text of 1 MB in Russian", lambda: form("я" * (MB // 2))
    yield "form of 30 MB", lambda: form("я" * 5 * MB)
    yield f"{calls} notes of 1 MB, read at once", long_notes
    yield "dry run of 100,000 rows", partial(costly, "own client", "preview_import", outline)
    for face in FACES:
        yield f"{calls} binary files of 15 MB in a row, {face}", partial(files, face, binary_file, 1)
        yield f"{calls} binary files of 15 MB at once, {face}", partial(files, face, binary_file, calls)
    for face in FACES[:2]:
        yield f"{calls} texts of 15 MB in a row, {face}", partial(files, face, text_file, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names have one of these")
    parser.add_argument("--calls", type=int, default=20)
    parser.add_argument("--postgres", metavar="URL")
    given = parser.parse_args()
    product = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": "off"}, postgres=given.postgres)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = Store(folder, stack.enter_context(product.environment(folder / "home")))
        store.run("project", "add", "SHOP")
        token = json.loads(store.run("agent", "add", "sender", "--write", "SHOP", "--as-owner", "--json"))["token"]
        server = stack.enter_context(serving(env=store.environment, cwd=folder))
        agent, browser = (stack.enter_context(http(server.url, one)) for one in (token, None))
        agent.timeout = browser.timeout = None
        browser.get(next(line.strip() for line in server.stdout if "/sign-in/" in line), follow_redirects=True)
        # A word that could be a token loads the scanner for them, as in any server that has run for a while.
        send(agent, "API", "create_note", _NOTE + b'"body":"key aB3dE5fG7hJ9kL1mN3pQ5"}')
        print("| Requests | Peak, MB | Afterwards, MB | Answer |\n|---|--:|--:|---|")
        peaks = []
        for name, case in [("none", str), *cases(agent, browser, given.calls)]:
            if name == "none" or any(word in name for word in given.words or [""]):
                peak_mb(server.pid)
                answer = re.sub(r'.*?"(message|text|ref)":"|\s', " ", case()[:400]).strip()[:60]
                agent.get("/healthz")
                peaks.append(peak_mb(server.pid))
                held = psutil.Process(server.pid).memory_info().rss // MB
                print(f"| {name} | {peaks[-1]} | {held} | {answer} |", flush=True)
    sys.exit(max(peaks) >= _GOAL_MB)


if __name__ == "__main__":
    main()
