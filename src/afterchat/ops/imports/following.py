"""Making a record follow its source, as a comparison has decided."""

from afterchat.domain.vocabulary import CLOSED_STATUSES
from afterchat.ops.core.access import Rights
from afterchat.ops.imports.comparing import Comparison
from afterchat.ops.records import checkboxes, links, merged_values, origins, revisions, task_guard, tasks, tiers
from afterchat.schemas.imports import ImportedRecord
from afterchat.store import splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Origin, Placement, Record
from afterchat.store.splices import State


def apply(write: Write, may: Rights, origin: Origin, found: Comparison, item: ImportedRecord | None) -> None:
    """Change the record, and its unsaved origin. With no item, the source no longer has the record."""
    if found.taken or found.unseen:
        _change(write, may, origin.record, found, item)
    held = {*found.clashes, *(["reason"] if "status" in found.clashes else [])}
    found.base.move_to({name: value for name, value in found.theirs.items() if name not in held})
    if found.is_set_aside:
        # That is no change of ours, so the source's next status replaces it without a clash.
        found.base.move_to({name: found.merged[name] for name in ("status", "reason")})
    origin.links = merged_values.without(origin.links, found.taken)
    origin.base = found.base.digests
    origin.clashes = {name: origins.digest(found.theirs[name]) for name in found.clashes} or None


def _change(write: Write, may: Rights, record: Record, found: Comparison, item: ImportedRecord | None) -> None:
    before = splices.state_of(record)
    written = record.written()
    was_resting = Record.objects.filter(tiers.is_resting(), pk=record.pk).exists()
    if found.unseen:
        # In a revision of their own, they can be read after a clash, and are the base of the next merge.
        _save(write, record, found.unseen)
    is_closed_now = "status" in found.taken and found.merged["status"] in CLOSED_STATUSES
    if is_closed_now:
        record.closed_at = item.closed_at if item else None
    _save(write, record, {name: found.merged[name] for name in (*found.taken, *found.unseen)})
    writer.index_again(record)
    # What looks like a ref in the source's words is the other tool's, so mentions are only ever lost.
    links.follow_mentions(may, record, f"{written}\n{record.written()}", record.written())
    if found.overrides_a_check:
        write.event("check_overridden", record.ref, status=record.status)
    if "status" in found.taken:
        task_guard.follow(write, record, before, is_deleted=False)
    is_history = was_resting and (not item or item.archived)
    if is_history or (is_closed_now and not record.runs.exists()):
        Placement.objects.filter(record=record).delete()
        tiers.put_to_rest(record)
    else:
        checkboxes.count(record)
    if "title" in found.taken:
        checkboxes.count_around(record)


def _save(write: Write, record: Record, fields: State) -> None:
    before = splices.state_of(record)
    for name, value in fields.items():
        if name == "acceptance":
            tasks.set_criteria(record, value)
        else:
            setattr(record, name, value)
    revisions.save(write, record, before, imported=True)
