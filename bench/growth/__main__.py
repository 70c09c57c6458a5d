"""Every operation, page and copy with 1,000 tasks and notes and with 100,000: python -m bench.growth FOLDER

SQLite's stores are built in FOLDER once, and each run works on copies. Linux only; PostgreSQL must be on this machine.
"""

import argparse
import csv
import multiprocessing
import random
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from afterchat.ops import gateway
from bench.growth import worker
from bench.growth.cases import CASES, WHOLE
from bench.growth.worker import Cost
from bench.pages import MORE
from bench.search.ours import Afterchat
from bench.words import words
from tests.support.pages import PAGES

_IMPORTED = 1000
_ROUNDS, _ENOUGH_MS = 7, 3000
Environment = dict[str, str]


@contextmanager
def process_at(environment: Environment) -> Iterator[Callable]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), worker.begin, (environment,)) as pool:
        try:
            yield lambda function, *arguments: pool.submit(function, *arguments).result()
        finally:
            pool.submit(worker.end).result()


def once(environment: Environment, function: Callable, *arguments: object) -> Cost:
    with process_at(environment) as run:
        return run(function, *arguments)


def tell(name: str, small: Cost, large: Cost, *, with_memory: bool = False) -> None:
    times = f"{small.cpu_ms:,.1f} | {large.cpu_ms:,.1f} | {large.cpu_ms / small.cpu_ms:.1f}"
    memory = f"{small.peak_mb:.0f}; {large.peak_mb:.0f}" * with_memory
    print(f"| {name} | {times} | {small.queries:,}; {large.queries:,} | {memory} |", flush=True)


class Bench:
    def __init__(self, given: argparse.Namespace, stack: ExitStack) -> None:
        self.given, self.stack = given, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=given.folder)))
        self.product = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": "off"}, postgres=given.postgres)
        self.stores = [self.filled("small", given.small), self.filled("large", given.records)]

    def empty(self, name: str) -> Environment:
        return self.stack.enter_context(self.product.environment(self.scratch / name))

    def filled(self, name: str, size: int) -> Environment:
        store, kept = self.empty(name), self.given.folder / f"{self.given.shape}-{size}"
        if kept.exists() and not self.given.postgres:
            shutil.copytree(kept, self.scratch / name)
            return store
        once(store, worker.fill, size, self.given.shape)
        if not self.given.postgres:
            shutil.copytree(self.scratch / name, kept)
        return store

    def wanted(self, *names: str) -> list[str]:
        return [name for name in names if re.search(self.given.only, name)]

    def calls(self) -> None:
        with process_at(self.stores[0]) as small, process_at(self.stores[1]) as large:
            small(worker.last_night), large(worker.last_night)
            for name in self.wanted(*PAGES, *MORE, *CASES):
                # The first call loads code. The rest go in turns, so that both feel the machine's changes of speed.
                small(worker.case, name)
                rounds = _ROUNDS if large(worker.case, name).cpu_ms < _ENOUGH_MS else 1
                pairs = [(small(worker.case, name), large(worker.case, name)) for _ in range(rounds)]
                tell(name, *map(statistics.median_low, zip(*pairs, strict=True)))

    def whole_jobs(self) -> None:
        for name in self.wanted(*WHOLE):
            tell(name, *(once(store, worker.case, name) for store in self.stores), with_memory=True)

    def copies(self) -> None:
        for kind, suffix in (("backup", ".zip"), ("export", "")):
            if self.wanted(kind, f"restore, from the {kind}"):
                paths = [self.scratch / f"{kind}-{number}{suffix}" for number in (0, 1)]
                self.commands(kind, self.stores, *([kind, path] for path in paths))
            for name in self.wanted(f"restore, from the {kind}"):
                empties = [self.empty(f"from-{path.stem}") for path in paths]
                self.commands(name, empties, *(["restore", path, "--as-owner"] for path in paths))

    def imports(self) -> None:
        for name in self.wanted(f"import, {_IMPORTED:,} rows of CSV"):
            with (sheet := self.scratch / "sheet.csv").open("w") as file:
                chance = random.Random(3)
                rows = ([n, words(chance, 7), words(chance, 50), n - 1 if n % 5 == 4 else ""] for n in range(_IMPORTED))
                csv.writer(file).writerows([["ID", "Title", "Description", "Blocked by"], *rows])
            self.commands(name, self.stores, *[["import", sheet, "--project", "SHOP"]] * 2)
        for name in self.wanted(f"merge, an export of {_IMPORTED:,} records"):
            once(other := self.empty("other"), worker.fill, _IMPORTED)
            once(other, worker.command, "export", path := self.scratch / "other.zip")
            self.commands(name, self.stores, *[["import", path]] * 2)

    def commands(self, name: str, stores: list[Environment], *lines: list[object]) -> None:
        costs = (once(store, worker.command, *line) for store, line in zip(stores, lines, strict=True))
        tell(name, *costs, with_memory=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--small", type=int, default=1000, help="The records of the store to compare with.")
    parser.add_argument(
        "--shape", choices=("older", "notes", "tasks", "imported"), default="older", help="See filling.py."
    )
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--only", metavar="REGEX", default="", help="Of the rows' names.")
    given = parser.parse_args()
    gateway.load()
    from afterchat.catalog import OPERATIONS

    if missing := OPERATIONS.keys() - {name.partition(",")[0] for name in CASES | WHOLE}:
        sys.exit(f"Add a case to bench/growth/cases.py for {', '.join(sorted(missing))}.")
    given.folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        bench = Bench(given, stack)
        print(f"| | {given.small:,} records, ms of CPU | {given.records:,} | Ratio | Queries | Peak MB |")
        print(f"|---|{'--:|' * 5}")
        bench.calls(), bench.copies(), bench.imports(), bench.whole_jobs()


if __name__ == "__main__":
    main()
