"""How much of what an exact scan finds pgvector finds too, as a search asks them."""

import statistics
import time

import numpy as np

from afterchat.ops.core import filters
from afterchat.ops.core.access import rights
from afterchat.ops.indexing import embedding, repair
from afterchat.search.meaning import matrix
from afterchat.store.index import nearest, pgvector, words
from afterchat.store.models import Vector
from bench.cluster.filling import SHARES

_TOPS = (10, 100)


def measure(model, questions):
    space, state = embedding.space_for(model), words.state()
    assert pgvector.copied_to(space), "The index is not made, so this would measure the scan against itself."
    exact = matrix.Matrix(space.dimensions)
    rows = list(
        Vector.objects.filter(space=space).values_list("chunk", "packed", "chunk__record__project").iterator(20_000)
    )
    exact.extend([row[0] for row in rows], (bytes(row[1]) for row in rows))
    homes = np.array([row[2] for row in rows])
    scans = [nearest.scanner(space, state)(model.query(one).vector, model.bias(len(one.split()))) for one in questions]
    scores = [exact.scan(scan.aim) for scan in scans]
    for project in (None, *SHARES):
        within, passes = filters.searched(rights(repair.UPKEEP), project), homes == project if project else True
        shares, times = [], []
        for scan, score in zip(scans, scores, strict=True):
            start, found = time.perf_counter(), scan.nearest(within, 10)
            times.append(1000 * (time.perf_counter() - start))
            best = exact.chunks_at(matrix.best_first(np.where(passes, score, -np.inf), max(_TOPS)))
            shares.append([len({*best[:top]} & {*found[:top]}) / top for top in _TOPS])
        at_10, at_100 = np.mean(shares, axis=0)
        print(
            f"  recall in {project or 'all'}: {at_10:.3f} at 10, {at_100:.3f} at 100; {statistics.median(times):.0f} ms"
        )
