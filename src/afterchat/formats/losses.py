"""What a source no longer has of all that was imported from it."""

from collections.abc import Iterator

from afterchat.formats.backlog import Backlog
from afterchat.schemas.imports import ImportedLink, KnownRecord


def tasks(backlog: Backlog, known: list[KnownRecord], source: str) -> list[KnownRecord]:
    """Find the open tasks that the file lacks. It may have been filtered, so that alone does not close them."""
    present = {record.id for record in backlog.records}
    # One that could not be read this time is still there.
    present.update(one.id for one in backlog.skipped if one.id and "tombstone" not in one.reason)
    return [one for one in known if one.is_open and one.source == source and one.id not in present]


def removed_lines(backlog: Backlog, lost: list[KnownRecord]) -> list[KnownRecord]:
    """Choose the lost tasks whose list was read. Unlike an export, a list is never filtered."""
    if backlog.source not in ("todo", "spec-kit"):
        return []
    # A list's note has the list's name for its id.
    lists = {_list_of(record.id) if record.type == "task" else record.id for record in backlog.records}
    return [one for one in lost if _list_of(one.id) in lists]


def _list_of(source_id: str) -> str:
    return source_id.rpartition(":")[0]


def links(backlog: Backlog, known: list[KnownRecord]) -> Iterator[ImportedLink]:
    """Find the links that the source has removed. Only a file that has both ends can show that."""
    records = {record.id: record for record in backlog.records}
    present = {(link.id, link.relation, link.target) for link in backlog.links}
    present |= {(target, relation, start) for start, relation, target in present if relation == "related"}
    for one in known:
        for relation, target in one.links:
            can_tell = one.id in records and target in records and relation not in backlog.lacks
            if can_tell and (one.id, relation, target) not in present:
                place = records[one.id].model_dump(include={"id", "line", "file"})
                yield ImportedLink.parse(place | {"relation": relation, "target": target})
