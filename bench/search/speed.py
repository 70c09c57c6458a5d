"""Median times of a create and of a search, as the MCP client sees them, in a store of 1,000 notes."""

import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.search.sets import Group
from bench.search.system import Document, System

NOTES = 1000
TIMED = 100


@dataclass(frozen=True)
class Speed:
    create_ms: float
    search_ms: dict[str, float]


def workload(sets: dict[str, list[Group]]) -> tuple[list[Document], list[str]]:
    """A seeded draw from all the sets' documents and questions."""
    chance = random.Random(0)
    groups = [group for groups in sets.values() for group in groups]
    documents = chance.sample([document for group in groups for document in group.documents], NOTES + TIMED)
    questions = chance.sample([question.text for group in groups for question in group.questions], TIMED + 5)
    return [Document(f"n{number}", one.title, one.text) for number, one in enumerate(documents)], questions


async def median_ms(calls: Iterable[Awaitable[object]]) -> float:
    times = []
    for call in calls:
        start = time.perf_counter()
        await call
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


async def measure(system: System, documents: list[Document], questions: list[str]) -> Speed:
    with tempfile.TemporaryDirectory() as folder:
        async with system.open(Path(folder)) as store:
            for document in documents[:NOTES]:
                await store.create(document)
            await store.settle()
            search = {}
            for mode in store.modes:
                store.mode = mode
                await median_ms(store.search(question, 10) for question in questions[TIMED:])
                search[store.mode] = await median_ms(store.search(question, 10) for question in questions[:TIMED])
            return Speed(await median_ms(store.create(document) for document in documents[NOTES:]), search)
