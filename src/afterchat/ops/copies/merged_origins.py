"""Where a merged record came from. It keeps its source in another tool, so that importing that here doubles nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from afterchat.domain.field_merging import LISTS
from afterchat.ops.copies import on_disk
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE, Past
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import merged_values, origins
from afterchat.ops.records.merged_values import MergedValue
from afterchat.store import splices, tables
from afterchat.store.batches import batched
from afterchat.store.models import Origin, Project, Record

_KEPT = ("version", "comments", "links", "updated_at", "saved_at", "base")
# So that a source's name has room for a number.
_STEM_CHARS = 25


class Sources:
    """The export's sources, and their names here."""

    def __init__(self, copy: on_disk.Reader, into: str | None) -> None:
        self.into = into
        rows = {row["record_id"]: row for row in copy.rows("origin") if not row["source"].startswith(SOURCE)}
        self.names = self._names({row["uuid"]: rows[row["id"]] for row in copy.rows("record") if row["id"] in rows})
        # What was imported of a record that has been edited since. Here, its first revision has those edits.
        edited = {row["id"] for row in copy.rows("record") if row["id"] in rows and row["revision"] > 1}
        self.first_changes = {
            row["record_id"]: row["changes"]
            for row in (copy.rows("revision") if edited else ())
            if row["number"] == 1 and row["record_id"] in edited
        }

    def _key(self, row: Row) -> tuple[str, str]:
        return self.into or row["project_id"], row["source"]

    def _names(self, rows: dict[str, Row]) -> dict[tuple[str, str], str]:
        # Both stores may have a source called csv. It is the same one only if they share a record of it.
        shared: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for batch in batched(rows, 500):
            here = Origin.objects.filter(record__uuid__in=batch).exclude(source__startswith=SOURCE)
            for uuid, source in here.values_list("record__uuid", "source"):
                shared[self._key(rows[str(uuid)])][source] += 1
        names = {key: sources.most_common(1)[0][0] for key, sources in shared.items()}
        used = set(Origin.objects.values_list("project", "source").distinct()) if rows else set()
        # A source with no marks, as beads is, is always imported under its one name.
        marked = {self._key(row) for row in rows.values() if "." in row["version"]}
        for key in sorted({self._key(row) for row in rows.values()} - names.keys()):
            project, name = key
            if key in used and key in marked:
                stem = re.sub(r"-\d+$", "", name)[:_STEM_CHARS]
                name = next(one for one in lookup.numbered(stem) if (project, one) not in used)
            names[key] = name
            used.add((project, name))
        return names

    def columns(self, may: Rights, record: Record, row: Row) -> dict[str, Any]:
        """Give the columns with which a record's origin follows the source that it had there, if it can."""
        source = self.names.get(self._key(row)) if row else None
        if not source:
            return {}
        # A record that has moved still belongs to its source in the project that it was imported into.
        project = self._key(row)[0]
        if project != record.project_id and not (Project.objects.filter(key=project).exists() and may.writes(project)):
            return {}
        if Origin.objects.filter(project=project, source=source, source_id=row["source_id"]).exists():
            return {}
        theirs = Origin(**tables.values(Origin, row))
        changes = self.first_changes.get(row["record_id"])
        if theirs.base is None and changes:
            theirs.base = origins.digests(origins.plain_state(next(splices.replayed(record, [changes]))))
        return {"project_id": project, "source": source} | {name: getattr(theirs, name) for name in _KEPT}

    def give_back(self, may: Rights, record: Record, row: Row) -> None:
        """Let a record that went with an undone import or merge follow its source again, now that it is back."""
        has_source = Origin.objects.filter(record=record).exclude(source__startswith=SOURCE).exists()
        if not has_source and (columns := self.columns(may, record, row)):
            columns |= {"source_id": row["source_id"], "author": row["author"]}
            Origin.objects.update_or_create(record=record, defaults=columns)


def note_values_of_source(record: Record, theirs: Past, changed: Collection[str]) -> None:
    """Note which of the fields that a merge has changed now have a value that the other store had from the source."""
    state = origins.plain_state(splices.state_of(record))
    now = {name: origins.digest(state[name]) for name in changed if name in state and name not in LISTS}
    if not (now and theirs.origin):
        return
    taken = [one for one in _values_of_source(theirs) if now.get(one.name) == one.digest]
    if taken and (origin := Origin.objects.filter(record=record).exclude(source__startswith=SOURCE).first()):
        origin.links = merged_values.added_to(origin.links, taken)
        origin.save(update_fields=["links"])


def _values_of_source(past: Past) -> list[MergedValue]:
    origin = Origin(**tables.values(Origin, past.origin))
    time = origin.updated_at or origin.saved_at
    if not time:
        return []
    base = origin.base or origins.digests(origins.plain_state(next(past.states())))
    imported = [MergedValue(name, digest, time) for name, digest in base.items() if isinstance(digest, str)]
    return [*imported, *merged_values.among(origin.links)]
