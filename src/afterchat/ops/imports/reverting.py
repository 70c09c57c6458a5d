"""Telling an older export by its content. Its file's time may be fresh, because it was copied or downloaded again."""

from collections.abc import Mapping

from django.db.models import QuerySet

from afterchat.schemas.imports import RecordOutline
from afterchat.store.models import Origin

# A file of any other format is edited in place, so what it says now is the latest: an unticked line, for one.
FORMATS = ("csv", "github", "trello")


def find(items: Mapping[str, RecordOutline], origins: QuerySet[Origin]) -> tuple[list[str], bool]:
    """Find the ids whose version a later import has replaced. Also give whether the file has nothing new besides."""
    reverted = []
    known = set()
    for source_id, stamp, updated_at, earlier in origins.values_list("source_id", "version", "updated_at", "earlier"):
        item = items.get(source_id)
        if not item:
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
    return reverted, bool(reverted) and len(known) == len(items)


def _version(stamp: str) -> str:
    return stamp.partition(".")[0]
