"""The daily backup of a large store, and what it costs a writer: python -m bench.backups FOLDER

The store is built in FOLDER once, and each run works on a copy. Linux only.
"""

import argparse
import os
import random
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from afterchat.ops import gateway
from afterchat.store import backups
from bench.growth.__main__ import once
from bench.growth.worker import fill
from bench.words import words
from tests.support.cast import Actor

_MB = 1024**2
_FILE_MB = 5
_QUIET_S, _BETWEEN_WRITES_S = 20, 0.2


def megabytes(path: Path) -> float:
    return sum(one.stat().st_size for one in (path, *path.rglob("*")) if one.is_file()) / _MB


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def add_files(owner: Actor, total_mb: int) -> None:
    for number in range(total_mb // _FILE_MB):
        owner.file(os.urandom(_FILE_MB * _MB), f"{number}.bin")


def write_while(owner: Actor, goes_on: Callable[[], bool]) -> list[float]:
    times, chance = [], random.Random()
    while goes_on():
        start = time.perf_counter()
        owner.note(f"Note {time.time()}", body=words(chance, 60))
        times.append(1000 * (time.perf_counter() - start))
        time.sleep(_BETWEEN_WRITES_S)
    return times


def tell_writes(when: str, times: list[float]) -> None:
    middle, slow = statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
    print(
        f"{len(times)} writes {when}: median {middle:.0f} ms, 99th percentile {slow:.0f} ms, most {max(times):.0f} ms"
    )


def back_up(owner: Actor, day: int) -> None:
    from afterchat.ops.copies.purging import CHILD

    before, cpu_s, start = megabytes(backups.folder()), children_cpu_s(), time.monotonic()
    with subprocess.Popen([*CHILD, "daily"]) as child:
        times = write_while(owner, lambda: child.poll() is None)
    assert child.returncode == 0, backups.failure_note().read_text()
    took = f"{time.monotonic() - start:.0f} s ({children_cpu_s() - cpu_s:.0f} s of CPU)"
    print(f"Day {day}: {took}, and {megabytes(backups.folder()) - before:,.0f} MB more on the disk")
    tell_writes("meanwhile", times)
    # So that the next one is due.
    made = backups.dailies()[-1].path
    made.rename(made.with_name(made.name.replace(f"-{backups.made_at(made).year}", "-2020", 1)))


def measure(home: Path, file_mb: int) -> None:
    gateway.open_store()
    owner = Actor("owner", consent="terminal")
    add_files(owner, file_mb)
    doomed = owner.note("To be purged")
    print(f"Database {megabytes(home / 'afterchat.db'):,.0f} MB, files {megabytes(home / 'files'):,.0f} MB")
    end = time.monotonic() + _QUIET_S
    tell_writes("with no backup", write_while(owner, lambda: time.monotonic() < end))
    back_up(owner, 1)
    add_files(owner, _FILE_MB)
    back_up(owner, 2)
    cpu_s, start = children_cpu_s(), time.monotonic()
    owner.purge(ref=doomed)
    print(
        f"A purge: {time.monotonic() - start:.0f} s, with {children_cpu_s() - cpu_s:.0f} s of CPU for the two backups"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--records", type=int, default=30_000)
    parser.add_argument("--file-mb", type=int, default=200)
    given = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("AFTERCHAT_")]:
        del os.environ[name]
    os.environ["AFTERCHAT_EMBEDDINGS"] = "off"
    given.folder.mkdir(parents=True, exist_ok=True)
    kept = given.folder.resolve() / str(given.records)
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        home = Path(scratch) / "home"
        os.environ["AFTERCHAT_HOME"] = str(home)
        if kept.exists():
            shutil.copytree(kept, home)
        else:
            once(dict(os.environ), fill, given.records)
            shutil.copytree(home, kept)
        measure(home, given.file_mb)


if __name__ == "__main__":
    main()
