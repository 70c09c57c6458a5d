"""What a search by words costs, and how much it finds of what reading every passage with one of its words would."""

import statistics
from unittest.mock import patch

from afterchat.store.index import postgresql
from bench.cluster.filling import SHARES
from bench.growth.worker import _cpu_s


def _searched(owner, project, questions):
    """Each question's best ten, and the mean CPU time of this process and its backend."""
    start = _cpu_s()
    found = [{hit.ref for hit in owner.search(query=one, project=project, limit=10).hits} for one in questions]
    return found, 1000 * (_cpu_s() - start) / len(questions)


def measure(owner, questions):
    projects = ("ALL", *SHARES)
    owner.search(query="warming up")
    for at, project in enumerate(projects):
        its_questions = questions[at :: len(projects)]
        found, ms = _searched(owner, project, its_questions)
        with patch.object(postgresql, "best_by_shortcut", return_value=None):
            complete, _ = _searched(owner, project, its_questions)
        overlap = statistics.mean(
            len(one & best) / len(best) for one, best in zip(found, complete, strict=True) if best
        )
        print(f"  words in {project}: {ms:.0f} ms of CPU, and {overlap:.3f} of the exhaustive best ten")
