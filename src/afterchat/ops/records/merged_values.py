"""The values that a record's source gave to another store, and that a merge has brought here.

Nobody has edited such a value, so the next import may replace it without a clash. It does not become the import's base,
because this machine's file may still be the older one, and the merge may be undone.
"""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

# They are kept among the facts in an origin's `links`, which exports pass on.
FACT = "merged"


class MergedValue(NamedTuple):
    name: str
    digest: str
    # When the source had it: the item's own date, or else that of the file.
    time: datetime


def among(facts: list[list[str]]) -> list[MergedValue]:
    return [MergedValue(fact[1], fact[2], datetime.fromisoformat(fact[3])) for fact in facts if fact[0] == FACT]


def without(facts: list[list[str]], names: Collection[str]) -> list[list[str]]:
    return [fact for fact in facts if fact[0] != FACT or fact[1] not in names]


def added_to(facts: list[list[str]], values: list[MergedValue]) -> list[list[str]]:
    others = without(facts, {one.name for one in values})
    return [*others, *([FACT, one.name, one.digest, one.time.isoformat()] for one in values)]
