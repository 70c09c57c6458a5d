"""Searching beside a long history, by words only: python -m bench.commits [--commits 100000]

The history is made by git fast-import, from words with Zipf's distribution. Every call is made in this process, from
inside the checkout, as the warm process makes it. AFTERCHAT_DATABASE_URL may name an empty PostgreSQL database.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from afterchat.domain.caller import OWNER, Caller
from afterchat.local import checkouts
from afterchat.local.calls import Calls
from afterchat.ops import gateway

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_WORDS = [first + second + third for first in _SYLLABLES for second in _SYLLABLES for third in _SYLLABLES[:6]]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_NOTES = 200
_RUNS = 15


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_WEIGHTS, k=count))


def history(commits: int) -> Iterator[str]:
    """Each has a subject of 7 words, a third have a body of 40, and each changes 2 of 400 files."""
    chance = random.Random(1)
    for number in range(commits):
        message = words(chance, 7) + (f"\n\n{words(chance, 40)}" if number % 3 == 0 else "")
        yield f"commit refs/heads/main\ncommitter A <a@example.com> {1_500_000_000 + 600 * number} +0000\n"
        yield f"data {len(message)}\n{message}\n"
        for file in chance.sample(range(400), 2):
            yield f"M 644 inline part{file % 20}/file{file}.py\ndata 2\n{number % 97:02}\n"


def git(*arguments: str, stdin: str = "") -> None:
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    subprocess.run(command, input=stdin, text=True, check=True, capture_output=True)


def timed(name: str, **arguments: Any) -> tuple[float, float]:
    """Give a call's milliseconds: on the clock, and of the processor, with git's."""
    began, used = time.perf_counter(), _processor_s()
    Calls(gateway, Caller(OWNER, "bench", checkouts.here(with_facts=False))).call(name, arguments)
    return 1000 * (time.perf_counter() - began), 1000 * (_processor_s() - used)


def _processor_s() -> float:
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def show(label: str, runs: list[tuple[float, float]]) -> None:
    clock, processor = (statistics.median(column) for column in zip(*runs, strict=True))
    print(f"| {label} | {clock:,.0f} | {processor:,.0f} |", flush=True)


def after_git(*arguments: str) -> tuple[float, float]:
    git(*arguments, "--allow-empty", "-m", f"A change at {time.time_ns()}")
    return timed("search", query="change")


def measure(commits: int) -> None:
    chance = random.Random(2)
    git("init", "-b", "main")
    with checkouts.identified(Path.cwd()) as checkout:
        gateway.call(Caller(OWNER, "bench", checkout), "bind_project", {"key": "SHOP"})
    for _ in range(_NOTES):
        timed("create_note", title=words(chance, 7), body=words(chance, 60))
    questions = [words(chance, 5) for _ in range(_RUNS)]
    print("| Call | ms | Processor ms |\n|---|---|---|")
    show("A search, with no commits", [timed("search", query=one) for one in questions])
    git("fast-import", stdin="".join(history(commits)))
    show(f"The first search, with {commits:,} to index", [timed("search", query=questions[0])])
    show("`reindex`", [timed("reindex")])
    show("A search", [timed("search", query=one) for one in questions])
    show("The same, for notes only", [timed("search", query=one, types="note") for one in questions])
    show("A search for the commonest word", [timed("search", query=_WORDS[0]) for _ in range(_RUNS)])
    show("A search after a commit", [after_git("commit") for _ in range(5)])
    show("A search after an amend", [after_git("commit", "--amend") for _ in range(5)])
    show("`why` of a file", [timed("why", path=f"part{file}/file{file}.py") for file in range(_RUNS)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=100_000)
    commits = parser.parse_args().commits
    with tempfile.TemporaryDirectory() as folder:
        home, shop = Path(folder, "home"), Path(folder, "shop")
        os.environ.update(AFTERCHAT_HOME=str(home), AFTERCHAT_EMBEDDINGS="off", AFTERCHAT_BACKUPS="off")
        shop.mkdir()
        os.chdir(shop)
        measure(commits)
        if size := sum(file.stat().st_size for file in home.glob("*.db")):
            print(f"\nThe database has {size / 1024**2:,.0f} MB.")


if __name__ == "__main__":
    main()
