"""The blocks' index of words, on either database."""

from collections.abc import Collection, Sequence

from django.db import DatabaseError, transaction

from afterchat.store import engine
from afterchat.store.index import postgresql, sqlite
from afterchat.store.models import Block

TABLE = "store_block_words"


def exist() -> bool:
    return Block.objects.exists()


def add(new: Sequence[Block]) -> None:
    Block.objects.bulk_create(new)
    if new and engine.is_sqlite():
        sqlite.add(((block.pk, block.terms) for block in new), TABLE)


def remove_some(record: int, most: int) -> int:
    old = list(Block.objects.filter(record=record).values_list("pk", "terms")[:most])
    if old and engine.is_sqlite():
        sqlite.remove(old, TABLE)
    Block.objects.filter(pk__in=[pk for pk, _ in old]).delete()
    return len(old)


def rebuild() -> None:
    if engine.is_sqlite():
        # No phrase is ever asked of it, so it keeps no positions.
        sqlite.make_again(TABLE, "store_block", "detail=none")
    else:
        postgresql.make_again("store_block")


def is_level() -> bool:
    # One statement, so that a batch that another process commits meanwhile cannot make them differ.
    if engine.is_sqlite():
        rows = engine.sql(f"SELECT (SELECT count(*) FROM {TABLE}_docsize) = (SELECT count(*) FROM store_block)")
    else:
        rows = engine.sql("SELECT to_regclass(%s) IS NOT NULL", TABLE)
    return bool(rows[0][0])


def is_sound() -> bool:
    """Whether the index passes its check. Making it again holds the lock for long, so that is done only if not."""
    try:
        with transaction.atomic():
            if engine.is_sqlite():
                engine.sql(f"INSERT INTO {TABLE}({TABLE}) VALUES ('integrity-check')")
            return is_level()
    except DatabaseError:
        return False


def holding_any(terms: Collection[str]) -> set[int]:
    if engine.is_sqlite():
        rows = engine.sql(f"SELECT rowid FROM {TABLE} WHERE {TABLE} MATCH %s", sqlite.any_of(terms))
    else:
        # The planner takes the table for a small one, as its rows' long columns lie elsewhere, and would read them.
        engine.sql("SET enable_seqscan = off")
        rows = engine.sql("SELECT id FROM store_block WHERE words @@ %s::tsquery", postgresql.any_of(terms))
        engine.sql("RESET enable_seqscan")
    return {pk for (pk,) in rows}
