"""Random histories against a model: python -m bench.histories --count N --first-seed S --git real|simulated

Each history gets a new SQLite store. See tests/histories/.
"""

import argparse
import gc
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from afterchat.config import VARIABLES
from afterchat.local import shells
from afterchat.ops import gateway
from tests.histories import cast
from tests.histories.history import Disagreement, History
from tests.histories.play import play
from tests.histories.real import RealRepository
from tests.histories.simulated import SimulatedRepository

_MEMORY = Path("/dev/shm")
_REPORTS = 20


def make_template(scratch: Path) -> None:
    for name in (*VARIABLES, *shells.VARIABLES):
        os.environ.pop(name, None)
    os.environ.update(
        AFTERCHAT_HOME=str(scratch / "live/store"),
        AFTERCHAT_EMBEDDINGS="off",
        AFTERCHAT_BACKUPS="off",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
    )
    (scratch / "live/store").mkdir(parents=True)
    gateway.load(web=True)
    gateway.open_store()
    cast.enrol()
    close_store()
    shutil.copytree(scratch / "live", scratch / "template")


def skip_runbooks() -> None:
    """No history reads the reply to a start, and building it is a seventh of the time."""
    from afterchat.ops.recall import in_runbook
    from afterchat.ops.work import runbook

    runbook.build = lambda *arguments, **options: SimpleNamespace()
    in_runbook.add = lambda caller, book: None


def close_store() -> None:
    from django.db import connection

    connection.close()


def passes(seed: int, git: str, scratch: Path, counts: Counter[str]) -> bool:
    close_store()
    shutil.rmtree(scratch / "live")
    shutil.copytree(scratch / "template", scratch / "live")
    repository = RealRepository(scratch / "live") if git == "real" else SimulatedRepository()
    with closing(repository):
        history = History(seed, repository)
        try:
            play(history)
        except Exception as error:  # noqa: BLE001
            fault = str(error) if isinstance(error, Disagreement) else traceback.format_exc(limit=-4)
            print(f"\nSeed {seed} fails:", *history.steps, *(f"! {line}" for line in fault.splitlines()), sep="\n  ")
            return False
        finally:
            counts.update(history.counts)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--git", choices=("real", "simulated"), default="simulated")
    args = parser.parse_args()
    counts = Counter[str]()
    failed = []
    with tempfile.TemporaryDirectory(prefix="afterchat-histories-", dir=_MEMORY if _MEMORY.is_dir() else None) as name:
        scratch = Path(name).resolve()
        make_template(scratch)
        if args.git == "simulated":
            skip_runbooks()
        gc.freeze()
        gc.set_threshold(20_000)
        start = time.perf_counter()
        for played, seed in enumerate(range(args.first_seed, args.first_seed + args.count), 1):
            if not passes(seed, args.git, scratch, counts):
                failed.append(seed)
            if played % max(args.count // _REPORTS, 10) == 0 or played == args.count:
                each = (time.perf_counter() - start) / played
                print(f"{played:,} played, {len(failed):,} failed, {each:.3f} s a history", flush=True)
        close_store()
    for kind in sorted(counts, key=lambda one: (one.startswith("seen "), one)):
        print(f"{counts[kind]:8,} {kind}")
    if failed:
        sys.exit(f"Failing seeds: {' '.join(map(str, failed))}")


if __name__ == "__main__":
    main()
