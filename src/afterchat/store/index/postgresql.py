"""Finding chunks by their terms with a GIN index. PostgreSQL's own parsers and ranks are not used.

In a large store this is approximate. It can miss a very short passage with few of the query's words, or one that
repeats words which thousands of passages share.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import connection, transaction
from django.db.models.expressions import RawSQL

from afterchat.search.bm25 import K1, B, Scorer
from afterchat.search.thresholds import Condition, Thresholds
from afterchat.store import engine
from afterchat.store.index import candidates
from afterchat.store.index.candidates import Hits, Wanted

_ESTIMATED_FROM = 3000
# The index also lists rows that were deleted since the last vacuum. Below so many, the rows are counted.
_EXACT_BELOW = 20
# Reading so many chunks is quicker than choosing among them.
_FEW = 3000
# About so many times as many chunks have several words of a query as would by chance.
_AFFINITY = 4
# After a threshold that too few chunks reach, the next is meant to let through at most so many times as many.
_MOST_WIDENING = 16


def add(chunks: Iterable[tuple[int, str]]) -> None:
    """Do nothing: the indexed column is generated from the terms."""


def remove(chunks: Iterable[tuple[int, str]]) -> None:
    """See `add`."""


def rebuild() -> None:
    make_again("store_chunk")


def confirm() -> bool:
    """Make the indexes of words anew while writers go on, since they cannot be checked. False if one is gone."""
    with engine.lock_if_free("words") as ours, connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('store_chunk_words') IS NULL OR to_regclass('store_block_words') IS NULL")
        if cursor.fetchone()[0]:
            return False
        if not ours:
            return True  # Another process is at it.
        cursor.execute("SET statement_timeout = 0")
        cursor.execute("SET lock_timeout = 0")  # It waits for a backup to end, and nobody waits behind it.
        try:
            for index in ("store_chunk_words", "store_block_words"):
                # What an attempt that was cut short has left.
                cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {index}_ccnew")
                cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {index}_ccold")
                cursor.execute(f"REINDEX INDEX CONCURRENTLY {index}")
        finally:
            engine.prepare_connection(connection)
    return True


def make_again(table: str) -> None:
    engine.take_any_time()
    engine.sql("SET CONSTRAINTS ALL IMMEDIATE")  # An index cannot be made while checks are pending.
    engine.sql(f"DROP INDEX IF EXISTS {table}_words")
    engine.sql(f"CREATE INDEX {table}_words ON {table} USING gin (words) WITH (fastupdate = off)")


def size() -> int:
    return int(engine.sql("SELECT count(*) FROM store_chunk WHERE to_regclass('store_chunk_words') IS NOT NULL")[0][0])


def frequencies(terms: Collection[str]) -> dict[str, int]:
    """Count each term's chunks. In a large store that would take longer than the search, so most are estimated."""
    is_large = engine.sql("SELECT 1 FROM store_indexstate WHERE chunks >= %s", _ESTIMATED_FROM)
    counts = _estimated(terms) if is_large else {}
    if rest := [term for term in terms if term not in counts]:
        query = """
            SELECT term, (SELECT count(*) FROM store_chunk WHERE words @@ quoted::tsquery)
            FROM unnest(%s::text[], %s::text[]) AS wanted(term, quoted)
        """
        counts.update(engine.sql(query, rest, [_quote(term) for term in rest]))
    return counts


def _estimated(terms: Collection[str]) -> dict[str, int]:
    """The counts of all but the rarest terms."""
    sampled = _sampled(terms)
    listed = _listed([term for term in terms if term not in sampled])
    return sampled | {term: count for term, count in listed.items() if count == 0 or count >= _EXACT_BELOW}


def _sampled(terms: Collection[str]) -> dict[str, int]:
    """The counts of the commonest terms, by the planner's sample."""
    query = """
        SELECT term, (share * chunks)::bigint
        FROM pg_stats, store_indexstate,
        unnest(most_common_elems::text::text[], most_common_elem_freqs) AS sampled(term, share)
        WHERE share * chunks >= %s AND term = ANY(%s)
        AND (schemaname, tablename, attname) = (current_schema(), 'store_chunk', 'words')
    """
    return dict(engine.sql(query, _ESTIMATED_FROM, list(terms)))


def _listed(terms: Sequence[str]) -> dict[str, int]:
    """How many rows the index lists for each term. One is left out if the index was not used for it.

    A query can count only by reading each row, which takes ten times as long. But a scan of a GIN index is complete
    before the first row is read, and EXPLAIN reports its size.
    """
    if not terms:
        return {}
    scans = [f"(SELECT FROM store_chunk AS t{at} WHERE words @@ %s::tsquery LIMIT 1)" for at in range(len(terms))]
    with transaction.atomic():
        # For one row, the planner would sooner read the table from its start.
        engine.sql("SET LOCAL enable_seqscan = off")
        # With so little memory a scan notes only the rows' pages, which is quicker. It still counts the rows.
        engine.sql("SET LOCAL work_mem = '64kB'")
        explain = "EXPLAIN (ANALYZE, TIMING OFF, COSTS OFF, BUFFERS OFF, FORMAT JSON)"
        [([report],)] = engine.sql(f"{explain} {' UNION ALL '.join(scans)}", *map(_quote, terms))
        transaction.set_rollback(True)  # The settings would last to the end of a caller's transaction.
    counts = {}
    steps: list[dict[str, Any]] = [report["Plan"]]
    for step in steps:
        parts = step.get("Plans", [])
        if step["Node Type"] == "Bitmap Heap Scan" and parts[0]["Actual Loops"] == 1:
            counts[terms[int(step["Alias"].removeprefix("t"))]] = round(parts[0]["Actual Rows"])
        steps.extend(parts)
    return counts


def with_any(scorer: Scorer) -> Hits:
    return _scored(scorer, _weight(scorer), [any_of(sorted(set[str]().union(*scorer.weights)))])


def _scored(scorer: Scorer, weight: tuple[str, list[Any]], tsqueries: list[str]) -> Hits:
    """BM25 as if each word stood once, which is close enough to choose the passages to score."""
    expression, params = weight
    cost = f"-{expression} / (1 + {K1} * (1 - {B} + {B} * length / %s::float8))"
    query = f"SELECT id, record_id, {cost} AS cost FROM store_chunk WHERE words @@ ANY(%s::tsquery[])"
    return query, [*params, scorer.average_length, tsqueries]


def _weight(scorer: Scorer) -> tuple[str, list[Any]]:
    """An expression for the weight of the query's words that a chunk has."""
    total = " + ".join(["CASE WHEN own @@ %s::tsquery THEN %s::float8 ELSE 0 END"] * len(scorer.weights))
    params = [value for group, weight in scorer.weights.items() for value in (any_of(group), weight)]
    # A long row is compressed. `strip` unpacks its words once, where each test of `words` would do that again.
    return f"(SELECT {total} FROM (SELECT strip(words) AS own OFFSET 0) AS unpacked)", params


def _meeting(scorer: Scorer, conditions: list[Condition]) -> Hits:
    """The chunks that meet any of the conditions."""
    parts = []
    to_weigh = []
    for condition in conditions:
        tsquery = _as_tsquery(condition)
        if condition.further or scorer.holders(condition.terms) <= _FEW:
            to_weigh.append(tsquery)
            continue
        # A common word is enough by itself. Most of its chunks have no other, and their weight is known unseen.
        if others := any_of({term for group in scorer.weights if group != condition.terms for term in group}):
            to_weigh.append(f"{tsquery} & ({others})")
            tsquery += f" & !({others})"
        parts.append(_scored(scorer, ("%s::float8", [scorer.weights[condition.terms]]), [tsquery]))
    if to_weigh:
        parts.append(_scored(scorer, _weight(scorer), to_weigh))
    return " UNION ALL ".join(query for query, _ in parts), [value for _, params in parts for value in params]


def with_phrases(phrases: Sequence[Sequence[str]]) -> Hits:
    in_order = " AND ".join(["strpos(' ' || terms || ' ', %s) > 0"] * len(phrases))
    return (
        f"SELECT id, record_id, length AS cost FROM store_chunk WHERE words @@ %s::tsquery AND {in_order}",
        [" & ".join(_quote(word) for words in phrases for word in words), *(f" {' '.join(p)} " for p in phrases)],
    )


def with_prefix(start: str) -> Hits:
    return "SELECT id, record_id, 0 AS cost FROM store_chunk WHERE words @@ %s::tsquery", [f"{_quote(start)}:*"]


def any_of(terms: Iterable[str]) -> str:
    return " | ".join(map(_quote, terms))


def _quote(term: str) -> str:
    return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"


def _as_tsquery(condition: Condition) -> str:
    query = f"({any_of(sorted(condition.terms))})"
    if condition.further:
        query += f" & ({' | '.join(map(_as_tsquery, condition.further))})"
    return query


def best_by_shortcut(scorer: Scorer, wanted: Wanted) -> list[int] | None:
    """Read only the chunks whose words reach a threshold of weight, and lower that until the rest cannot matter."""
    if wanted.is_narrow or wanted.matches <= _FEW:
        return None
    thresholds = Thresholds(scorer)
    # The second half of the pool is only a margin, since the scores here are rough. It may be incomplete.
    certain = max(wanted.pool // 2, wanted.records)
    threshold = thresholds.reached_by(wanted.pool / wanted.share / _AFFINITY)
    while True:
        passed, costs = _ranked(_meeting(scorer, thresholds.conditions(threshold)), wanted)
        is_varied = candidates.are_from(passed, wanted.records)
        if len(passed) == candidates.DEPTH and not is_varied:
            return None
        if thresholds.is_lowest(threshold):
            break
        widening = min(max(2 * certain / max(len(passed), 1), 2), _MOST_WIDENING)
        lower = min(thresholds.reached_by(widening * thresholds.expected(threshold)), threshold - 1)
        if len(passed) >= certain and is_varied:
            # A chunk of average length must weigh more than this to come before the last that is to be certain.
            lower = thresholds.above(-costs[certain - 1] * (1 + K1))
            if lower >= threshold:
                break
        threshold = lower
    return candidates.chosen(passed, wanted.records, wanted.pool)


def best(hits: Hits, wanted: Wanted) -> list[int] | None:
    passed, _ = _ranked(hits, wanted)
    if len(passed) == candidates.DEPTH and not candidates.are_from(passed, wanted.records):
        return None
    return candidates.chosen(passed, wanted.records, wanted.pool)


def _ranked(hits: Hits, wanted: Wanted) -> tuple[list[tuple[int, int]], list[float]]:
    """The best chunks that pass the filters, each with its record, and their costs."""
    query, params = hits
    if wanted.is_narrow:
        records, filters = wanted.listing()
        query = f"({query} AND record_id = ANY(ARRAY({records}))) AS hit ORDER BY cost, id DESC"
    else:
        its_record = wanted.within.filter(pk=RawSQL("hit.record_id", ()))
        record, filters = its_record.values("pk").query.sql_with_params()
        # Each OFFSET keeps its query apart. So chunks are tested in the order of rank, and only until enough pass.
        query = f"({query} ORDER BY cost, id DESC OFFSET 0) AS hit WHERE EXISTS ({record} OFFSET 0)"
    rows = engine.sql(f"SELECT id, record_id, cost FROM {query} LIMIT %s", *params, *filters, candidates.DEPTH)
    return [(pk, record) for pk, record, _ in rows], [cost for _, _, cost in rows]


def best_per_record(hits: Hits, wanted: Wanted) -> list[int]:
    query, params = hits
    records, filters = wanted.listing()
    grouped = f"""
        SELECT id FROM (
            SELECT DISTINCT ON (record_id) id, cost FROM ({query} OFFSET 0) AS hit
            WHERE record_id IN ({records}) ORDER BY record_id, cost, id
        ) AS best ORDER BY cost, id DESC LIMIT %s
    """
    return [pk for (pk,) in engine.sql(grouped, *params, *filters, max(wanted.pool, wanted.records))]
