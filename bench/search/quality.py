"""nDCG@10 and recall@5 of one system on one set."""

import statistics
import tempfile
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from bench.search.ours import Project
from bench.search.sets import Group
from bench.search.system import Store, System


@dataclass(frozen=True)
class Quality:
    ndcg: float
    recall: float
    # Of Afterchat's answers: the longest with ten hits, and the share that said that nothing matches well.
    longest: int
    weak: float


async def measure(system: System, groups: list[Group]) -> dict[str, Quality]:
    """For each of the system's modes."""
    scores: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    replies = []

    async def ask(store: Store, group: Group) -> None:
        for mode, question in product(store.modes, group.questions):
            store.mode = mode
            found = await store.search(question.text, 10 + bool(question.exclude))
            found = [name for name in found if name != question.exclude]
            scores[store.mode].append((question.ndcg(found), question.recall(found)))
            replies.append(store.last_reply if isinstance(store, Project) else "")

    async with AsyncExitStack() as stack:
        projects: list[tuple[Project, Group]] = []
        for group in groups:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            # Afterchat's groups are projects of one store, as a user's would be. A peer gets a store for each.
            store = await (projects[-1][0].another() if projects else stack.enter_async_context(system.open(folder)))
            for document in group.documents:
                await store.create(document)
            if isinstance(store, Project):
                projects.append((store, group))
            else:
                await store.settle()
                await ask(store, group)
                await stack.aclose()
        if projects:
            await projects[0][0].settle()
        for project, group in projects:
            await ask(project, group)
    longest = max((len(reply) for reply in replies if reply.count("\nP") <= 10), default=0)
    weak = 100 * statistics.mean(reply.startswith(("Nothing matches", "No match")) for reply in replies)
    return {
        mode: Quality(*(100 * statistics.mean(column) for column in zip(*pairs, strict=True)), longest, weak)
        for mode, pairs in scores.items()
    }
