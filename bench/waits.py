"""How long a write takes during each bulk job: python -m bench.waits [WORD...] [--postgres URL] [--rows 9000]

Each job is a command of its own, on one store that the jobs before it have filled. Meanwhile `create_note` goes to a
server five times a second, whether or not the last one has been answered, so a long wait counts for every write that
it holds up. It exits with 1 if any job's 99th percentile is a second or more.
"""

import argparse
import csv
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx2

from bench.search.ours import COMMAND, Afterchat
from bench.words import words
from tests.support.processes import http, serving

_PAUSE_S = 0.2
_IDLE_S = 10
_GOAL_S = 1
_LOG_BYTES = 15 * 1024**2


@dataclass
class Store:
    folder: Path
    environment: dict[str, str]

    def run(self, *arguments: object) -> str:
        command = [COMMAND, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True, input="")
        if done.returncode:
            sys.exit(f"{' '.join(command)}: {done.stderr}")
        return done.stdout

    def sheet(self, name: str, rows: int) -> Path:
        chance = random.Random(name)
        with (path := self.folder / f"{name}.csv").open("w", newline="") as file:
            out = csv.writer(file)
            out.writerow(["id", "title", "description"])
            out.writerows([f"{name}-{number}", words(chance, 7), words(chance, 60)] for number in range(rows))
        return path

    def log(self) -> Path:
        chance = random.Random(0)
        with (path := self.folder / "large.log").open("w") as file:
            while file.tell() < _LOG_BYTES:
                print(words(chance, 12), file=file)
        return path


def jobs(store: Store, rows: int) -> Iterator[tuple[str, Callable[[], list[object]]]]:
    """Each one's name, and a function that prepares it and returns its command."""
    few, owner = rows // 3, "--as-owner"

    def merge() -> list[object]:
        folder = store.folder / "other"
        other = Store(store.folder, store.environment | {"AFTERCHAT_HOME": str(folder), "AFTERCHAT_DATABASE_URL": ""})
        other.run("import", other.sheet("merged", few // 3), "-p", "FARM", owner)
        other.run("export", store.folder / "other.zip")
        return ["import", store.folder / "other.zip", owner]

    def undo() -> list[object]:
        store.run("agent", "add", "hasty", "--write", "SHOP", owner)
        store.run("import", store.sheet("undone", few // 3), "-p", "SHOP", "--agent", "hasty")
        return ["agent", "undo", "hasty", "--since", "1d", owner]

    yield f"import of {few:,} rows", lambda: ["import", store.sheet("few", few), "-p", "SHOP", owner]
    yield f"import of {rows:,} rows", lambda: ["import", store.sheet("many", rows), "-p", "MANY", owner]
    yield "file of 15 MB", lambda: ["file", "add", store.log(), "-p", "SHOP"]
    yield "purge of a note", lambda: ["purge", "LIVE-N1", owner]
    yield "purge of that file", lambda: ["purge", "SHOP-F1", owner]
    yield f"merge of {few // 3:,} records", merge
    yield f"undo of {few // 3:,} records", undo
    yield "export", lambda: ["export", store.folder / "export.zip"]
    yield "backup", lambda: ["backup", store.folder / "backup.zip"]
    yield "doctor", lambda: ["doctor"]
    yield "audit", lambda: ["audit", "-p", "SHOP"]
    yield "reindex", lambda: ["reindex"]


def writes_during(job: Callable[[], object], client: httpx2.Client) -> list[float]:
    """The seconds that each took, sorted. One that failed took for ever."""

    def write(number: int) -> float:
        began = time.monotonic()
        note = {"project": "LIVE", "title": f"Note {number} at {began}", "body": words(random.Random(began), 40)}
        answer = client.post("/api/create_note", json=note)
        return time.monotonic() - began if answer.is_success else math.inf

    with ThreadPoolExecutor(100) as threads:
        running, sent = threads.submit(job), []
        while not running.done():
            sent.append(threads.submit(write, len(sent)))
            time.sleep(_PAUSE_S)
        running.result()
        return sorted(one.result() for one in sent)


def reported(name: str, job: Callable[[], object], client: httpx2.Client, store: Store) -> bool:
    """Prints its row, and returns whether it meets the goal."""
    began = time.monotonic()
    seconds = writes_during(job, client)
    median, p99, longest = (seconds[math.ceil(share * len(seconds)) - 1] for share in (0.5, 0.99, 1))
    database = Path(store.environment["AFTERCHAT_HOME"], "afterchat.db")
    size = f"{database.stat().st_size / 1024**2:.0f}" if database.exists() else ""
    times = f"{time.monotonic() - began:.0f} | {len(seconds)} | {median:.2f} | {p99:.2f} | {longest:.2f}"
    print(f"| {name} | {times} | {size} | {os.getloadavg()[0]:.1f} |", flush=True)
    return p99 < _GOAL_S


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names have one of these")
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=9000, help="of the largest import; the other sizes follow it")
    given = parser.parse_args()
    product = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": "off"}, postgres=given.postgres)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = Store(folder, stack.enter_context(product.environment(folder / "home")))
        for key in ("SHOP", "LIVE"):
            store.run("project", "add", key)
        token = json.loads(store.run("agent", "add", "writer", "--write", "LIVE", "--as-owner", "--json"))["token"]
        server = stack.enter_context(serving("--no-runner", env=store.environment, cwd=folder))
        client = stack.enter_context(http(server.url, token))
        client.post("/api/create_note", json={"project": "LIVE", "title": "First"}).raise_for_status()
        print("| Job | Its time, s | Writes | Median, s | 99th percentile | Longest | SQLite file, MB | Load |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
        met = [reported("none", lambda: time.sleep(_IDLE_S), client, store)]
        for name, prepare in jobs(store, given.rows):
            if any(word in name for word in given.words or [""]):
                command = prepare()
                met.append(reported(name, lambda command=command: store.run(*command), client, store))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
