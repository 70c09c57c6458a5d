"""The records that merges have left out, most because they were deleted there.

Merged texts may name one, by a ref that was set aside for it. When such a text goes on to another store, that store
must know which record is meant. And an older export must not bring a record that a later one had as deleted.
"""

from copy import deepcopy
from datetime import datetime
from typing import Any

from afterchat.ops.copies import on_disk
from afterchat.ops.copies.pasts import Past
from afterchat.store.models import FormerRef, Record, Setting
from afterchat.store.models.records import records_named

_SETTING = "merge-left-out"
# By UUID: its `refs`, the ids of its `edits` up to its deletion, and the time at which it was `deleted`, if that
# has left it with no source.
Noted = dict[str, dict[str, list[str]]]


def in_export(copy: on_disk.Reader) -> Noted:
    return next((row["value"] for row in copy.rows("setting") if row["name"] == _SETTING), {})


class LeftOut:
    def __init__(self) -> None:
        stored: Any = Setting.objects.filter(name=_SETTING).values_list("value", flat=True).first()
        self.noted: Noted = stored or {}
        self._saved = deepcopy(self.noted)

    def ref_of(self, uuid: str) -> str | None:
        return self.noted[uuid]["refs"][0] if uuid in self.noted else None

    def set_aside(self, their_refs: dict[str, str]) -> dict[str, str]:
        """Give each ref that is set aside here, with an export's ref for the same record. `their_refs` is by UUID."""
        return {ref: their_refs.get(uuid, "") for uuid, noted in self.noted.items() for ref in noted["refs"]}

    def note(self, uuid: str, ref: str, edits: set[str]) -> None:
        known = self.noted.setdefault(uuid, {"refs": [], "edits": []})
        known["refs"] = list(dict.fromkeys([*known["refs"], ref]))
        known["edits"] = sorted({*known["edits"], *edits})

    def note_without_source(self, uuid: str, deleted_at: str) -> None:
        self.noted[uuid]["deleted"] = [deleted_at]

    def deleted_without_source(self) -> dict[str, datetime]:
        times = {uuid: one["deleted"][0] for uuid, one in self.noted.items() if "deleted" in one}
        return {uuid: datetime.fromisoformat(time) for uuid, time in times.items()}

    def was_deleted_later(self, uuid: str, theirs: Past) -> bool:
        return uuid in self.noted and all_edits(theirs) < set(self.noted[uuid]["edits"])

    def welcome(self, record: Record) -> None:
        """Let the refs that were set aside for a record lead to it, now that it has come."""
        refs = self.noted.pop(str(record.uuid), {"refs": []})["refs"]
        taken = records_named(refs)
        FormerRef.objects.bulk_create(FormerRef(ref=ref, record=record) for ref in refs if ref not in taken)

    @property
    def has_changed(self) -> bool:
        return self.noted != self._saved

    def save(self) -> None:
        Setting.objects.update_or_create(name=_SETTING, defaults={"value": self.noted})


def all_edits(past: Past) -> set[str]:
    return past.work() | past.history("deleted").version.edits
