"""Where a merged record came from. It keeps its source in another tool, so that importing that here doubles nothing."""

from typing import Any

from afterchat.ops.copies import on_disk
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE
from afterchat.ops.records import origins
from afterchat.store import splices, tables
from afterchat.store.batches import batched
from afterchat.store.models import Origin, Record

_KEPT = ("version", "comments", "links", "updated_at", "saved_at", "base")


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
        used = set(Origin.objects.values_list("project", "source").distinct()) if rows else set()
        names = {self._key(row): row["source"] for row in rows.values() if self._key(row) not in used}
        for batch in batched(rows, 500):
            shared = Origin.objects.filter(record__uuid__in=batch).exclude(source__startswith=SOURCE)
            for uuid, source in shared.values_list("record__uuid", "source"):
                names[self._key(rows[str(uuid)])] = source
        return names

    def columns(self, record: Record, row: Row) -> dict[str, Any]:
        """Give the columns with which a new record's origin follows the source that it had there, if it can."""
        source = self.names.get(self._key(row)) if row else None
        if not source or self._key(row)[0] != record.project_id:
            return {}
        if Origin.objects.filter(project=record.project_id, source=source, source_id=row["source_id"]).exists():
            return {}
        theirs = Origin(**tables.values(Origin, row))
        changes = self.first_changes.get(row["record_id"])
        if theirs.base is None and changes:
            theirs.base = origins.digests(origins.plain_state(next(splices.replayed(record, [changes]))))
        return {"source": source} | {name: getattr(theirs, name) for name in _KEPT}
