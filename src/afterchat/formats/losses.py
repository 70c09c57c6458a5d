"""What a source no longer has of all that was imported from it."""

import re
from collections.abc import Iterator

from afterchat.formats import list_names
from afterchat.formats.backlog import Backlog
from afterchat.schemas.imports import ImportedLink, KnownRecord

LISTS = ("todo", "spec-kit")
_ITEM = re.compile(r"[\s>]*(?:[-*+•]|\d+[.)]|##+)\s|.*\[.\]")
_PHRASE_CHARS = 60


def absent(backlog: Backlog, known: list[KnownRecord], source: str) -> list[KnownRecord]:
    """Find the open tasks and current notes that the file lacks. It may have been filtered, so that proves nothing."""
    present = {record.id for record in backlog.records}
    # One that could not be read this time is still there.
    present.update(one.id for one in backlog.skipped if one.id and "tombstone" not in one.reason)
    in_force = (one for one in known if one.is_open or one.is_current_note)
    return [one for one in in_force if one.source == source and one.id not in present]


def removed_lines(backlog: Backlog, lost: list[KnownRecord]) -> list[KnownRecord]:
    """Choose the lost tasks whose list was read. Unlike an export, a list is never filtered."""
    if backlog.source not in LISTS:
        return []
    # A list's note has the list's name for its id.
    lists = {list_of(record.id) if record.type == "task" else record.id for record in backlog.records}
    return [one for one in lost if list_of(one.id) in lists]


def is_of_a_list(record: KnownRecord) -> bool:
    return record.source.startswith(LISTS)


def list_of(source_id: str) -> str:
    return source_id.rpartition(":")[0]


def listed_in(text: str, tasks: list[KnownRecord]) -> list[KnownRecord]:
    """Choose the tasks that have a bullet, a box or a heading in this text, however the rest would be read."""
    items: list[list[str]] = []
    is_in_an_item = False
    for line in text.splitlines():
        if _ITEM.match(line):
            items.append([line])
            is_in_an_item = not line.startswith("#")
        elif is_in_an_item and line.strip():
            # A title may be wrapped.
            items[-1].append(line)
        else:
            is_in_an_item = False
    words = "\n".join(f"-{list_names.joined_words(' '.join(lines))}-" for lines in items)
    return [one for one in tasks if any(phrase in words for phrase in _phrases(one))]


def _phrases(task: KnownRecord) -> Iterator[str]:
    """Give its words as its title has them now, and as its id has them from the first import."""
    first = task.id.rpartition(":")[2].partition("~")[0]
    for words in filter(None, (list_names.joined_words(task.title), first)):
        # A long title is cut, maybe within a word.
        yield f"-{words}-" if len(words) < _PHRASE_CHARS else f"-{words[:_PHRASE_CHARS]}"


def ids_by_title(backlog: Backlog, known: list[KnownRecord]) -> dict[str, str]:
    """Give a list's records the ids of an earlier list's, if most of the two have the same titles."""
    earlier = {one.title: one.id for one in known}
    ids = {one.id: earlier.pop(one.title) for one in backlog.records if one.title in earlier}
    if 2 * len(ids) <= max(len(known), len(backlog.records)):
        return {}
    # Its note has the path in its title.
    return {backlog.place: list_of(max(ids.values()))} | ids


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
