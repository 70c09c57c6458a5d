"""Telling an older export by its content. Its file's time may be fresh, because it was copied or downloaded again."""

from collections.abc import Mapping

from django.db.models import QuerySet

from afterchat.ops.imports import sheet_rows
from afterchat.schemas.imports import RecordOutline
from afterchat.store.models import Origin

# A file of any other format is edited in place, so what it says now is the latest: an unticked line, for one.
FORMATS = ("csv", "github", "trello")


def find(items: Mapping[str, RecordOutline], origins: QuerySet[Origin]) -> tuple[list[str], bool]:
    """Find the ids whose version a later import has replaced. Also give whether the file is an older export."""
    reverted = []
    known = set()
    lacks_rows = False
    for source_id, stamp, updated_at, earlier in origins.values_list("source_id", "version", "updated_at", "earlier"):
        item = items.get(source_id)
        if not item:
            lacks_rows = True
            continue
        if item.updated_at and updated_at and item.updated_at != updated_at:
            # Its own date decides about it.
            if item.updated_at < updated_at:
                known.add(source_id)
        elif item.version == _version(stamp):
            known.add(source_id)
        elif any(item.version == _version(row["version"]) for _, row in earlier or ()):
            known.add(source_id)
            reverted.append(source_id)
    has_nothing_new = len(known) == len(items)
    # A sheet without ids is as a rule kept by hand. If it has every row, somebody has changed a cell back.
    is_edited = not (lacks_rows or any(map(sheet_rows.has_id, items)))
    return reverted, bool(reverted) and has_nothing_new and not is_edited


def _version(stamp: str) -> str:
    return stamp.partition(".")[0]
