"""Records that two stores have each imported from the same source. They have two UUIDs, and are one record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterchat.domain import refs
from afterchat.ops.copies import on_disk
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.pasts import SOURCE
from afterchat.ops.records import origins
from afterchat.store.batches import batched
from afterchat.store.models import Origin, Record, Revision

_AT_ONCE = 400


class _Imported(NamedTuple):
    uuid: str
    project: str
    type: str
    source: str
    source_id: str
    # As it was imported. Two sheets both have a row 1, so an id alone proves nothing.
    first_title: str
    is_purged: bool

    def is_twin_of(self, theirs: "_Imported") -> bool:
        if (self.project, self.type) != (theirs.project, theirs.type):
            return False
        if self.is_purged:
            return self.source == theirs.source
        return self.first_title == theirs.first_title


class WithOurUuids(on_disk.Reader):
    """An export in which each twin has the UUID of the record here."""

    def __init__(self, copy: on_disk.Reader, into: str | None) -> None:
        # It may be a folder, a zip or a database, so all reading is left to it.
        self.copy = copy
        self.path, self.manifest, self.paths = copy.path, copy.manifest, copy.paths
        self.ours = _pairs(copy, into)

    def pieces(self, name: str) -> Iterator[bytes]:
        return self.copy.pieces(name)

    def has_table(self, table: str) -> bool:
        return self.copy.has_table(table)

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        for row in self.copy.rows(table, columns):
            if table == "record":
                row["uuid"] = self.ours.get(row["uuid"], row["uuid"])
            elif table == "mergestep":
                row["learned"] = {self._key(key): value for key, value in row["learned"].items()}
            yield row

    def _key(self, key: str) -> str:
        # A link's key has the UUID of its target.
        return " ".join(self.ours.get(word, word) for word in key.split(" "))


def _pairs(copy: on_disk.Reader, into: str | None) -> dict[str, str]:
    """Give our UUID for each of the export's that has a twin here."""
    records = {row["id"]: (row["uuid"], row["type"], row["purged_at"]) for row in copy.rows("record")}
    taken = {uuid for uuid, _, _ in records.values()}
    pairs = {}
    for batch in batched(_imported_there(copy, records, into), _AT_ONCE):
        known = Record.objects.filter(uuid__in=[one.uuid for one in batch]).values_list("uuid", flat=True)
        shared = {str(uuid) for uuid in known}
        strangers = [one for one in batch if one.uuid not in shared]
        here = _imported_here(strangers)
        for theirs in strangers:
            candidates = [*here[theirs.source_id], *here[origins.purged_id(theirs.source_id)]]
            found = [one for one in candidates if one.uuid not in taken and one.is_twin_of(theirs)]
            if found:
                pairs[theirs.uuid] = found[0].uuid
                taken.add(found[0].uuid)
    return pairs


def _imported_there(
    copy: on_disk.Reader, records: dict[int, tuple[str, str, str | None]], into: str | None
) -> Iterator[_Imported]:
    rows = [row for row in copy.rows("origin") if _is_from_another_tool(row["source"], row["source_id"])]
    if not rows:
        return
    titles = {row["record_id"]: row["changes"].get("title") for row in copy.rows("revision") if row["number"] == 1}
    for row in rows:
        uuid, record_type, purged_at = records[row["record_id"]]
        if not purged_at:
            project = into or row["project_id"]
            title = titles[row["record_id"]]
            yield _Imported(uuid, project, record_type, row["source"], row["source_id"], title, is_purged=False)


def _imported_here(theirs: list[_Imported]) -> dict[str, list[_Imported]]:
    """Find the records here that have these ids in some source."""
    ids = {name for one in theirs for name in (one.source_id, origins.purged_id(one.source_id))}
    rows = list(Origin.objects.filter(source_id__in=ids).select_related("record").order_by("pk"))
    first = Revision.objects.filter(record__origin__source_id__in=ids, number=1)
    titles = {pk: changes.get("title") for pk, changes in first.values_list("record", "changes")}
    found = defaultdict(list)
    for origin in rows:
        record = origin.record
        if _is_from_another_tool(origin.source, origin.source_id):
            one = _Imported(
                uuid=str(record.uuid),
                project=origin.project_id,
                type=record.type,
                source=origin.source,
                source_id=origin.source_id,
                first_title=titles.get(record.pk, ""),
                is_purged=bool(record.purged_at),
            )
            found[origin.source_id].append(one)
    return found


def _is_from_another_tool(source: str, source_id: str) -> bool:
    # A merged record keeps the id that it had in another tool, and else has its old ref for an id.
    return not (source.startswith(SOURCE) and refs.parse(source_id))
