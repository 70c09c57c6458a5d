"""Each stated limit, at it and far over it: python -m bench.limits [WORD...] [--large] [--steps]. Linux only.

Every trial has a store and a server of its own, under a cap on memory and on each step's CPU time. It runs at a quarter
of its size and then in full, so a growth of about 4 or less is a cost in line with the size.
"""

import argparse
import http.server
import sys
import tempfile
import threading
from pathlib import Path

from bench.limits.capped import Capped, Step
from bench.limits.inputs import (
    MB,
    Mock,
)
from bench.limits.trials import TRIALS, Trial, largest_file


def tried(name: str, trial: Trial, at: Capped, *, each_step: bool) -> bool:
    """Prints its line, and returns whether all was as it should be."""
    quarter, faults = {}, []
    with at.serving():
        try:
            if not name.startswith("over"):
                at.start("ONE")
                trial(at, 0.25)
                quarter, faults = {step.name: step.cpu_s for step in at.steps}, [one for one in at.steps if one.fault]
            at.start("TWO")
            trial(at, 1)
        except RuntimeError as error:
            at.steps.append(Step("ended", 0, 0, str(error)))
    slowest, peak = max(at.steps, key=lambda step: step.cpu_s), max(step.peak_mb for step in at.steps)
    for step in at.steps if each_step else [slowest]:
        # CPU time is counted in hundredths of a second.
        growth = f"{step.cpu_s / quarter[step.name]:.1f}" if quarter.get(step.name, 0) >= 0.05 else ""
        print(f"{name:<30}{step.name:<24}{step.cpu_s:>7.2f}{growth:>8}{step.peak_mb if each_step else peak:>9.0f}")
    for step in (faults := faults + [one for one in at.steps if one.fault]):
        print(f"  FAILED {step.name}: {' '.join(step.fault.split())}")
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the trials whose names have one of these, in this order")
    parser.add_argument("--large", action="store_true", help="also the file of 1 GB")
    parser.add_argument("--steps", action="store_true", help="print every step, and not only the slowest")
    parser.add_argument("--memory", type=int, default=2048, metavar="MB")
    parser.add_argument("--cpu", type=int, default=30, metavar="SECONDS")
    given = parser.parse_args()
    trials, failed = TRIALS | ({"largest file": largest_file} if given.large else {}), False
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{'Trial':<30}{'Step' if given.steps else 'Slowest step':<24}{'CPU s':>7}{'Growth':>8}{'Peak MB':>9}")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock, tempfile.TemporaryDirectory() as first:
        empty = Capped(Path(first), given.memory * MB, given.cpu, f"http://127.0.0.1:{mock.server_port}")
        empty.prepare()
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        for name in dict.fromkeys(one for part in given.words or [""] for one in trials if part in one):
            with tempfile.TemporaryDirectory() as folder:
                failed |= not tried(name, trials[name], empty.copied_to(Path(folder)), each_step=given.steps)
    sys.exit(failed)


if __name__ == "__main__":
    main()
