"""What the store remembers of each imported record, and how a repeat finds it."""

import hashlib
import json
from collections.abc import Collection, Iterable
from datetime import datetime

from afterchat.domain.field_merging import LISTS
from afterchat.ops.records import merged_values
from afterchat.schemas.imports import Destination, RecordOutline
from afterchat.store import hashing, splices
from afterchat.store.batches import batched
from afterchat.store.models import Origin, Record
from afterchat.store.prepared import Prepared
from afterchat.store.splices import State

# In these formats an id may be a file's or an entity's name, which is as telling as a title. A merge keeps them.
_NAMED = ("markdown", "mcp-memory", "backlog-md", "afterchat", "todo", "spec-kit", "ralph")
_AT_ONCE = 400
# The version of a task that its source no longer has.
MISSING = "missing"
_FOLLOWING = ("version", "comments", "links", "updated_at", "saved_at", "base", "clashes")
_named = Prepared(
    lambda project, sources, ids: Origin.objects.filter(project=project, source__in=sources, source_id__in=ids)
)
_records = Prepared(lambda ids: Record.objects.filter(pk__in=ids))


def stamp(item: RecordOutline) -> str:
    """Join the item's version and marks, which share a column."""
    return ".".join([item.version, *item.marks])


def is_unchanged(origin: Origin, item: RecordOutline) -> bool:
    version = origin.version.partition(".")[0] if item.marks else origin.version
    return version in (item.version, "")


def digest(value: object) -> str:
    return hashing.digest("", value)[:16]


def digests(fields: State) -> dict[str, str | list[str]]:
    """Give a digest of each field, or of each of its elements if it is a list."""
    return {name: [digest(one) for one in value] if name in LISTS else digest(value) for name, value in fields.items()}


def plain_state(state: State) -> State:
    """Give a record's fields as a source has them: the criteria are their texts."""
    if "acceptance" not in state:
        return state
    return state | {"acceptance": [one["text"] for one in state["acceptance"]]}


def open_clashes(origin: Origin, record: Record) -> list[str]:
    """Name the fields that clashed in the last import, and that nobody has given the source's value since."""
    if not origin.clashes:
        return []
    state = plain_state(splices.state_of(record))
    return sorted(name for name, theirs in origin.clashes.items() if digest(state[name]) != theirs)


def keep_for_undo(origin: Origin, import_id: str) -> None:
    """Note the origin as it is, before an import first changes it."""
    earlier = origin.earlier or []
    if all(key != import_id for key, _ in earlier):
        values = {name: getattr(origin, name) for name in _FOLLOWING}
        origin.earlier = [*earlier, [import_id, json.loads(json.dumps(values, default=datetime.isoformat))]]


def put_back(origin: Origin, import_id: str) -> None:
    """Make the origin what it was before an import."""
    keys = [key for key, _ in origin.earlier or ()]
    if origin.earlier and import_id in keys:
        place = keys.index(import_id)
        Origin.objects.filter(pk=origin.pk).update(**origin.earlier[place][1], earlier=origin.earlier[:place] or None)


def purged_id(source_id: str) -> str:
    return f"purged-{hashlib.sha256(source_id.encode()).hexdigest()[:32]}"


def erase(record: Record) -> None:
    """Erase a record's origin, leaving enough for a repeated import not to bring it back."""
    for origin in Origin.objects.filter(record=record).exclude(source_id__startswith="purged-", version=""):
        source_id = purged_id(origin.source_id) if origin.source.startswith(_NAMED) else origin.source_id
        links = [fact for fact in origin.links if fact[0] != merged_values.FACT]
        Origin.objects.filter(pk=origin.pk).update(
            author="", version="", source_id=source_id, links=links, base=None, clashes=None, earlier=None
        )


def find(project: str, where: Destination, ids: Collection[str]) -> dict[str, Origin]:
    sources = [where.source, *where.overlaps]
    found: dict[str, Origin] = {}
    for batch in batched(sorted(ids), _AT_ONCE):
        names = {name: one for one in batch for name in (one, purged_id(one))}
        earlier = _named(project, sources, list(names))
        for origin in sorted(earlier, key=lambda one: sources.index(one.source)):
            found.setdefault(names[origin.source_id], origin)
    return found


def load_records(found: Iterable[Origin]) -> None:
    for batch in batched(found, _AT_ONCE):
        records = {record.pk: record for record in _records([origin.record_id for origin in batch])}
        for origin in batch:
            origin.record = records[origin.record_id]
