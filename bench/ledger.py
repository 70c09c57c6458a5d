"""History and validation with 10,000 events and with a million: python -m bench.ledger FOLDER [--postgres URL]

The stores are built in FOLDER once. Linux only, for its count of peak memory.
"""

import argparse
import asyncio
import os
import random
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
    """Rows as the operations write them, with a valid chain, but in bulk. Runs in a process of its own."""
    from afterchat.ops import gateway
    from afterchat.schemas.caller import OWNER, Caller

    owner = Caller(OWNER, "bench", consent="as_owner")
    gateway.open_store()
    from django.db import connection, transaction
    from django.utils import timezone

    with patch.object(timezone, "now", return_value=timezone.now() - size * APART):
        for key in PROJECTS:
            gateway.call(owner, "create_project", {"key": key})
        for name in AGENTS:
            gateway.call(owner, "add_agent", {"name": name, "write": list(PROJECTS)})

    from afterchat.schemas.runs import NEXT
    from afterchat.store import hashing, splices
    from afterchat.store.index.writer import VERSION
    from afterchat.store.models import Entry, Event, EventStrings, Head, Record, Revision

    chance, head, now = random.Random(0), Head.objects.get(), timezone.now()

    def story(number: int, rows: dict[type, list]) -> None:
        project, actor = PROJECTS[number % 3], AGENTS[number // 3 % 6]
        by = {"created_at": now, "created_by_id": actor}
        task = Record(
            pk=number + 1, ref=f"{project}-{number // 3 + 1}", project_id=project, type="task", revision=1, **by
        )
        task.title, task.status, task.updated_at, task.updated_by_id = f"Task {number}", "doing", now, actor
        task.index_version = VERSION
        rows[Record].append(task)
        for kind in STORY:
            salt, facts = (
                hashing.new_salt(),
                {"outcome": "completed", "failed": ["verify"]} if "refused" in kind else {},
            )
            if kind == "task_created":
                changes = splices.state_of(task)
                rows[Revision].append(Revision(record=task, number=1, salt=salt, changes=changes, **by))
                facts = {"revision": 1, "digest": hashing.digest(salt, changes)}
            elif kind in ("checkpoint", "handover"):
                task.last_entry += 1
                text = f"Step {task.last_entry} is done" + f"{NEXT}The rest" * (kind == "handover")
                rows[Entry].append(Entry(record=task, number=task.last_entry, kind=kind, salt=salt, text=text, **by))
                facts = {"entry": task.last_entry, "digest": hashing.digest(salt, text)}
            salted = {name: [salt, value] for name, value in (("client", "bench"), ("branch", "main"), ("changed", []))}
            event = Event(number=head.number + 1, encoding=1, actor=actor, as_owner=False, kind=kind, facts=facts)
            event.time, event.previous_hash = now - (size - event.number) * APART, head.hash
            event.project, event.ref, event.target = project, task.ref, ""
            event.git = {"project": project, "head": f"{chance.getrandbits(160):040x}", "changed_count": 0}
            event.digests = {name: hashing.digest(*pair) for name, pair in salted.items()}
            event.hash = hashing.event_hash(event)
            head.number, head.hash = event.number, event.hash
            rows[Event].append(event)
            rows[EventStrings].append(EventStrings(event=event, salted=salted))

    for first in range(0, size // len(STORY), 250):
        rows: dict[type, list] = {model: [] for model in (Record, Revision, Entry, Event, EventStrings)}
        for number in range(first, first + 250):
            story(number, rows)
        with transaction.atomic():
            for model, made in rows.items():
                model.objects.bulk_create(made)
            head.save()
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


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


if __name__ == "__main__":
    main()
