"""What it costs a read to find out what is merged: python -m bench.merges --tasks N"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from bench.histories import close_store, make_template
from tests.histories import cast
from tests.histories.real import RealRepository

_RUNS = 5


def finish_on_a_branch(repository: RealRepository, branch: str) -> None:
    ref = cast.actor("owner").task(f"Work on {branch}")
    repository.add_worktree(branch, "main")
    repository.call("codex", branch, "start_work", {"task": ref})
    repository.write(branch, f"{branch}.py", f"print('{branch}')\n")
    repository.commit(branch, f"Work on {branch}")
    repository.call("codex", branch, "finish_work", {"task": ref, "outcome": "completed", "summary": "Done"})


def list_ms(repository: RealRepository, *, moves_main: bool = False) -> float:
    repository.look()
    times = []
    for number in range(_RUNS):
        if moves_main:
            repository.write("main", "other.py", f"print({number})\n")
            repository.commit("main", "Other work")
        start = time.perf_counter()
        repository.look()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=50)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="afterchat-merges-") as name:
        scratch = Path(name).resolve()
        make_template(scratch)
        repository = RealRepository(scratch / "live")
        times = {"no finished work": list_ms(repository)}
        for number in range(args.tasks):
            finish_on_a_branch(repository, f"branch{number}")
        times[f"{args.tasks} unmerged tasks, and main has not moved"] = list_ms(repository)
        times["the first after main has moved"] = list_ms(repository, moves_main=True)
        close_store()
    for case, ms in times.items():
        print(f"{ms:7.1f} ms  {ms / times['no finished work']:5.1f} times  {case}")


if __name__ == "__main__":
    main()
