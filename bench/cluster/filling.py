"""Growing a store to a number of passages, far faster than they could be embedded.

A passage is three sentences from one of the sets. Its vector is a weighted sum of the real model's vectors for those,
with noise of their own covariance. The rows go straight into the tables, and have no events.
"""

import random
import re
import time
import uuid
from datetime import UTC, datetime

import numpy as np
from django.db import connection, transaction

from afterchat.ops.indexing import embedding, repair
from afterchat.search import analysis
from afterchat.search.meaning import matrix
from afterchat.store import engine
from afterchat.store.index import pgvector, writer
from afterchat.store.models import Chunk, Project, Record, Space

# Each project's share of the passages. Half of its records are from a set of its own, as real projects have a subject.
SHARES = {"P60": 0.6, "P30": 0.3, "P9": 0.09, "P1": 0.01}
_SENTENCES_A_SET, _CHUNKS_A_RECORD, _BATCH = 1200, 4, 5000
_WEIGHTS, _NOISE = np.array([1, 0.7, 0.5], np.float32), 0.5


def sentences_of(sets):
    pools = []
    for groups in sets.values():
        texts = (one.text for group in groups for one in group.documents)
        lines = sorted({line for text in texts for line in re.split(r"(?<=[.!?])\s+", text) if 30 < len(line) < 300})
        pools.append(random.Random(0).sample(lines, min(len(lines), _SENTENCES_A_SET)))
    return pools


def _embedded(model, lines, cache):
    if not cache.exists():
        np.save(cache, np.concatenate([model.passages(lines[at : at + 32], 60) for at in range(0, len(lines), 32)]))
    return np.load(cache)


def _copy(table, columns, rows):
    with connection.cursor() as cursor, cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


class _Vectors:
    """Makes up the vectors of passages from those of their sentences."""

    def __init__(self, model, lines, folder, size):
        self.space = embedding.space_for(model)
        self.chance = np.random.default_rng([size, 1])
        self.of_lines = _embedded(model, lines, folder / "sentences.npy")
        spread = self.of_lines - self.of_lines.mean(axis=0)
        self.noise = (_NOISE * np.linalg.qr(spread, mode="r") / np.sqrt(len(spread))).astype(np.float32)

    def store(self, drawn, first):
        noise = self.chance.standard_normal((len(drawn), len(self.noise)), np.float32) @ self.noise
        mixed = _WEIGHTS @ self.of_lines[drawn] + noise
        packed = matrix.pack(mixed / np.linalg.norm(mixed, axis=1, keepdims=True))
        rows = ((pk, pk, self.space.pk, one) for pk, one in enumerate(packed, first))
        _copy("store_vector", "id, chunk_id, space_id, packed", rows)


def fill(size, sets, model, folder):
    """Returns how many seconds pgvector's index took, or None if none was made. With no model there are no vectors."""
    if (missing := size - Chunk.objects.count()) < _CHUNKS_A_RECORD:
        return None
    pools, chance = sentences_of(sets), np.random.default_rng(size)
    lines, ends = [line for pool in pools for line in pool], np.cumsum([0, *map(len, pools)])
    vectors = _Vectors(model, lines, folder, size) if model else None
    analysed = [analysis.analyse(one) for one in lines]
    terms = [" ".join(one.terms) for one in analysed]
    projects, now = {key: Project.objects.get_or_create(key=key, name=key)[0] for key in SHARES}, datetime.now(UTC)
    pgvector.drop_all_but(None)
    with transaction.atomic(), connection.cursor() as cursor:
        engine.take_any_time()
        cursor.execute("SET LOCAL session_replication_role = replica; DROP INDEX store_chunk_words")
        first = 1 + max(
            one.objects.order_by("-pk").values_list("pk", flat=True).first() or 0 for one in (Record, Chunk)
        )
        cursor.execute("SELECT coalesce(max(id), 0) + 1 FROM store_vector")
        first = max(first, cursor.fetchone()[0])
        for start in range(0, missing // _CHUNKS_A_RECORD, _BATCH):
            count = min(_BATCH, missing // _CHUNKS_A_RECORD - start)
            homes = chance.choice(len(SHARES), count, p=list(SHARES.values()))
            of = np.where(chance.random(count) < 0.5, homes, chance.integers(len(pools), size=count))
            of = np.repeat(of, _CHUNKS_A_RECORD)[:, None]
            drawn = chance.integers(ends[of], ends[of + 1], (len(of), len(_WEIGHTS)))
            records, chunks, at = [], [], first + start * _CHUNKS_A_RECORD
            for n, three in enumerate(drawn.tolist()):
                if not n % _CHUNKS_A_RECORD:
                    (project := projects[list(SHARES)[homes[n // _CHUNKS_A_RECORD]]]).last_note += 1
                    records.append(
                        (at + n, f"{project.key}-N{project.last_note}", uuid.uuid4(), project.key, lines[three[0]][:80])
                    )
                words = (sum(analysed[one].length for one in three), analysed[three[0]].language)
                texts = (" ".join(table[one] for one in three) for table in (terms, lines))
                chunks.append((at + n, records[-1][0], *words, "", *texts))
            same = {"type": "note", "kind": "note", "rank": 2, "revision": 1, "index_version": writer.VERSION}
            same |= dict.fromkeys(("position", "last_criterion", "last_entry"), 0) | {"tags": "[]", "acceptance": "[]"}
            same |= dict.fromkeys(("status", "fingerprint", "reason", "direction", "context", "body"), "")
            same |= {"created_at": now, "updated_at": now, "created_by_id": "owner", "updated_by_id": "owner"}
            _copy(
                "store_record",
                f"id, ref, uuid, project_id, title, {', '.join(same)}",
                ((*one, *same.values()) for one in records),
            )
            _copy("store_chunk", "id, record_id, length, language, digest, terms, text", chunks)
            if vectors:
                vectors.store(drawn, at)
        for table in ("store_record", "store_chunk", "store_vector"):
            cursor.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
        Project.objects.bulk_update(projects.values(), ["last_note"])
        Space.objects.update(complete_to=0)
        repair.rebuild_words()
    with connection.cursor() as cursor:
        cursor.execute("SET statement_timeout = 0")
        cursor.execute("VACUUM ANALYZE")
    if not model:
        return None
    while embedding.embed_some(model, space := embedding.space_for(model)):
        pass
    start = time.monotonic()
    while pgvector.catch_up(space):
        pass
    return time.monotonic() - start
