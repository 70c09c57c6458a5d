"""History and validation with 10,000 events and with a million: python -m bench.ledger FOLDER [--postgres URL]

The stores are built in FOLDER once. Linux only, for its count of peak memory.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

from bench.search.ours import COMMAND, Afterchat, serving

SIZES = (10_000, 1_000_000)
PROJECTS, AGENTS = ("SHOP", "FARM", "MILL"), [f"agent{number}" for number in range(6)]
# A task's events. The store gets older as it grows, and no busier.
STORY = ("task_created", "task_started", *["checkpoint"] * 16, "finish_refused", "handover")
APART = timedelta(minutes=1)
FILTERS = {
    "a task": {"ref": "SHOP-100"},
    "a kind": {"event": "handover"},
    "two kinds": {"event": "handover, finish_refused"},
    "an actor": {"actor": "agent1"},
    "12 hours": {"since": "12h"},
    "a project, 12 hours": {"project": "SHOP", "since": "12h"},
    "a project, a kind that is rare there": {"project": "SHOP", "event": "project_created"},
    "an actor and a kind": {"actor": "agent1", "event": "handover"},
    "a task and an actor": {"ref": "SHOP-100", "actor": "agent3"},
    "all of project, actor, kind and time": {"project": "SHOP", "actor": "agent3", "event": "handover", "since": "2d"},
    "the summary of 12 hours": {"summary": True, "since": "12h"},
}


def build(size: int) -> None:
    """Runs in a process of its own."""
    from afterchat.domain.caller import OWNER, Caller
    from afterchat.ops import gateway

    owner = Caller(OWNER, "bench", consent="as_owner")
    gateway.open_store()
    from django.utils import timezone

    with patch.object(timezone, "now", return_value=timezone.now() - size * APART):
        for key in PROJECTS:
            gateway.call(owner, "create_project", {"key": key})
        for name in AGENTS:
            gateway.call(owner, "add_agent", {"name": name, "write": list(PROJECTS)})

    from afterchat.schemas.runs import NEXT
    from afterchat.store.models import Record
    from bench.bulk import Bulk

    bulk, now = Bulk(), timezone.now()
    for number in range(size // len(STORY)):
        project, bulk.actor = PROJECTS[number % 3], AGENTS[number // 3 % 6]
        task = Record(pk=number + 1, ref=f"{project}-{number // 3 + 1}", project_id=project, type="task")
        task.title, task.status = f"Task {number}", "doing"
        for kind in STORY:
            bulk.time = now - (size - bulk.head.number - 1) * APART
            if kind == "task_created":
                bulk.create(task)
            elif kind in ("checkpoint", "handover"):
                bulk.entry(task, kind, f"Step {task.last_entry + 1} is done" + f"{NEXT}The rest" * (kind == "handover"))
            else:
                bulk.event(kind, task, **{"outcome": "completed", "failed": ["verify"]} if "refused" in kind else {})
        if number % 250 == 249:
            bulk.save()
    bulk.save()
    bulk.finish()


async def times_ms(environment: dict[str, str]) -> dict[str, float]:
    async with serving(environment) as store:
        found = {}
        for name, arguments in FILTERS.items():
            times = []
            for _ in range(21):
                start = time.perf_counter()
                reply = await store.call("history", **arguments)
                times.append(1000 * (time.perf_counter() - start))
            assert not reply.startswith("No "), name
            found[name] = statistics.median(times)
        return found


def validation(environment: dict[str, str]) -> tuple[float, float]:
    start = time.monotonic()
    with subprocess.Popen([COMMAND, "history", "--validate"], env=environment, stdout=subprocess.PIPE) as process:
        assert b"is valid" in process.stdout.read()
        return time.monotonic() - start, os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def routine_s(environment: dict[str, str], *command: str) -> float:
    start = time.monotonic()
    subprocess.run([COMMAND, *command], env=environment, capture_output=True, check=False)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--skip-validation", action="store_true")
    given = parser.parse_args()
    product, environments = Afterchat(settings={"AFTERCHAT_EMBEDDINGS": "off"}, postgres=given.postgres), []
    with ExitStack() as stack:
        for size in SIZES:
            (home := given.folder.resolve() / str(size)).mkdir(parents=True, exist_ok=True)
            environments.append(stack.enter_context(product.environment(home)))
            if given.postgres or not (home / "afterchat.db").exists():
                code = f"from bench.ledger import build; build({size})"
                subprocess.run([sys.executable, "-c", code], env=environments[-1], check=True)
        small, large = (asyncio.run(times_ms(environment)) for environment in environments)
        for name in FILTERS:
            print(
                f"{name:40} {small[name]:6.1f} ms {large[name]:6.1f} ms  {large[name] / small[name]:.2f}x", flush=True
            )
        for size, environment in zip(SIZES, () if given.skip_validation else environments, strict=False):
            seconds, peak = validation(environment)
            print(
                f"Validating {size:,}: {seconds:.1f} s, {1e6 * seconds / size:.0f} µs an event, {peak:.0f} MB at most"
            )
            for command in (["doctor"], ["watch", "--once"]):
                print(f"  then {' '.join(command)}: {routine_s(environment, *command):.1f} s")


if __name__ == "__main__":
    main()
