"""The commits' index of words, on either database. The database only proposes commits, and Python scores them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from django.db import DatabaseError, connection, transaction

from afterchat.domain import commits
from afterchat.search import analysis
from afterchat.store import engine
from afterchat.store.index import postgresql, sqlite
from afterchat.store.models import Commit

TABLE = "store_commit_words"
# A word that more commits have is not counted to its end, and proposes commits only together with the others.
COMMON = 5000
# With more, a commit that touches everything would match everything.
_PATHS_AMONG_WORDS = 12
Group = frozenset[str]


def analyse(commit: Commit, paths: Sequence[str]) -> None:
    """Set a commit's terms, length and language."""
    text = "\n".join([commits.without_signatures(commit.body), *paths[:_PATHS_AMONG_WORDS]])
    analysed = analysis.analyse(text, commit.subject)
    commit.terms = " ".join(_of_project(commit.project, analysed.terms))
    commit.length = analysed.length
    commit.language = analysed.language[:16]


def plain_terms(commit: Commit) -> str:
    """Give its terms as a chunk has them."""
    return f" {commit.terms}".replace(f" {_prefix(commit.project)}", " ").lstrip()


def _prefix(project: str) -> str:
    return f"{project.lower()}#"


def _of_project(project: str, terms: Iterable[str]) -> list[str]:
    prefix = _prefix(project)
    return [prefix + term for term in terms]


def add(new: Iterable[Commit]) -> None:
    if engine.is_sqlite():
        sqlite.add(((commit.pk, commit.terms) for commit in new), TABLE)


def remove(old: Iterable[Commit]) -> None:
    if engine.is_sqlite():
        sqlite.remove(((commit.pk, commit.terms) for commit in old), TABLE)


def rebuild() -> None:
    if engine.is_sqlite():
        # Phrases are checked in Python, so it keeps no positions.
        sqlite.make_again(TABLE, "store_commit", "detail=none")
    else:
        postgresql.make_again("store_commit")


def forget_removed() -> None:
    """Erase the words of what was removed, which FTS5 keeps, marked as gone."""
    if engine.is_sqlite():
        rebuild()


def is_sound() -> bool:
    try:
        with transaction.atomic():
            if not engine.is_sqlite():
                return bool(engine.sql("SELECT to_regclass(%s) IS NOT NULL", TABLE)[0][0])
            engine.sql(f"INSERT INTO {TABLE}({TABLE}) VALUES ('integrity-check')")
            counts = f"SELECT (SELECT count(*) FROM {TABLE}_docsize) = (SELECT count(*) FROM store_commit)"
            return bool(engine.sql(counts)[0][0])
    except DatabaseError:
        return False


def _matching() -> str:
    if engine.is_sqlite():
        return f"SELECT rowid AS id FROM {TABLE} WHERE {TABLE} MATCH %s"
    return "SELECT id FROM store_commit WHERE words @@ %s::tsquery"


def _expression(project: str, groups: Iterable[Group]) -> str:
    """Ask for a term of each group."""
    each = [_of_project(project, sorted(group)) for group in groups]
    if engine.is_sqlite():
        return " AND ".join(map(sqlite.any_of, each))
    return " & ".join(f"({postgresql.any_of(terms)})" for terms in each)


def _rows(query: str, *params: object) -> list[tuple[int, ...]]:
    if engine.is_sqlite():
        return engine.sql(query, *params)
    # For a LIMIT, the planner would rather read every row, in the hope of early matches.
    engine.sql("SET enable_seqscan = off")
    rows = engine.sql(query, *params)
    engine.sql("RESET enable_seqscan")
    return rows


def holders(project: str, groups: Sequence[Group]) -> dict[Group, int]:
    """Count the commits that have each word, in any of its forms, up to `COMMON`."""
    if not groups:
        return {}
    count = f"(SELECT count(*) FROM ({_matching()} LIMIT {COMMON}) AS found)"
    expressions = [_expression(project, [group]) for group in groups]
    [counts] = _rows(f"SELECT {', '.join([count] * len(groups))}", *expressions)
    return dict(zip(groups, counts, strict=True))


def with_any(project: str, weights: Mapping[Group, float], since: datetime | None, most: int) -> list[int]:
    """Propose the commits whose words weigh the most. Among equals, the shortest come first."""
    if not weights:
        return []
    each = [f"SELECT id, {weight:.4f} AS weight FROM ({_matching()}) AS found" for weight in weights.values()]
    summed = f"SELECT id, sum(weight) AS weight FROM ({' UNION ALL '.join(each)}) AS matches GROUP BY id"
    expressions = [_expression(project, [group]) for group in weights]
    return _best(summed, expressions, "hit.weight DESC, one.length, one.committed_at DESC", since, most)


def with_all(project: str, groups: Collection[Group], since: datetime | None, most: int) -> list[int]:
    """Propose the newest commits that have all the words."""
    if not groups:
        return []
    return _best(_matching(), [_expression(project, groups)], "one.committed_at DESC", since, most)


def _best(hits: str, params: Sequence[object], order: str, since: datetime | None, most: int) -> list[int]:
    query = f"SELECT one.id FROM ({hits}) AS hit CROSS JOIN store_commit AS one WHERE one.id = hit.id"
    if since:
        query += " AND one.time >= %s"
        params = [*params, connection.ops.adapt_datetimefield_value(since)]
    return [row[0] for row in _rows(f"{query} ORDER BY {order}, one.id DESC LIMIT %s", *params, most)]
