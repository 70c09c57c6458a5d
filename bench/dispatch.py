"""What the dispatcher itself costs for each task, or a whole night of mishaps: python -m bench.dispatch

The roles and the verify command take no time, so all that is timed is Afterchat's: the queue, a job's process, its
worktree, the claim, the commit, the verified finish and the account.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from afterchat.config import VARIABLES
from afterchat.local import shells
from afterchat.ops import gateway
from tests.dispatch import seeded
from tests.support.cast import Actor
from tests.support.night import Night
from tests.support.processes import end_warm_processes
from tests.support.work import commit, write

_CASES = {"one job": (), "four jobs": ("--jobs", 4), "one job, and landing": ("--land",)}


def open_store(scratch: Path, *, has_model: bool) -> Actor:
    for name in (*VARIABLES, *shells.VARIABLES):
        os.environ.pop(name, None)
    # The roles get a home of their own, and the model is in this one's cache.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.update(AFTERCHAT_HOME=str(scratch / "store"), AFTERCHAT_BACKUPS="off", GIT_CONFIG_GLOBAL=os.devnull)
    if not has_model:
        os.environ["AFTERCHAT_EMBEDDINGS"] = "off"
    gateway.load()
    owner = Actor("owner", consent="terminal")
    owner.create_project(key="SHOP")
    return owner


def bare_start_s() -> float:
    start = time.perf_counter()
    for _ in range(20):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
    return (time.perf_counter() - start) / 20


def overhead(night: Night, tasks: int, files: int) -> None:
    for number in range(files):
        write(night.top, f"src/{number // 50}/{number}.py", f"print({number})\n" * 50)
    commit(night.top, "README", "A shop")
    # The first task also starts the warm process, and loads its model.
    night.dispatch(night.task())
    bare = bare_start_s()
    for case, options in _CASES.items():
        refs = [night.task() for _ in range(tasks)]
        start = time.perf_counter()
        night.dispatch(*refs, *options)
        each = (time.perf_counter() - start) / tasks
        print(f"{each:5.2f} s a task  {each / bare:5.0f} bare starts of Python  {case}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--files", type=int, default=1000, help="In the repository.")
    parser.add_argument("--night", type=int, metavar="SEED", help="Play this seeded night instead.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="afterchat-dispatch-") as name:
        scratch = Path(name).resolve()
        night = Night(open_store(scratch, has_model=args.night is None), scratch)
        try:
            if args.night is None:
                overhead(night, args.tasks, args.files)
            else:
                seeded.play(night, args.night)
                print(f"Night {args.night} has ended as it should.")
        finally:
            end_warm_processes(scratch)


if __name__ == "__main__":
    main()
