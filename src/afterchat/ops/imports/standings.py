"""Whether an imported decision holds. One that does not says so in its title, which every list and hook shows."""

from typing import NamedTuple

from afterchat.domain import limits
from afterchat.ops.records import revisions
from afterchat.schemas.imports import ImportedRecord, RecordOutline
from afterchat.store import splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Origin, Record

# A replaced decision needs none, since it is shown with its replacement.
_LABELS = {one: f"{one.title()}: " for one in ("proposed", "rejected", "deprecated", "superseded")}
_FACT = "standing"


class Applied(NamedTuple):
    """What the last import made of a note. It is kept beside the links that were made, and for the same reason."""

    standing: str = "accepted"
    # The last at which its title and body were the source's.
    revision: int = 1


def applied(origin: Origin) -> Applied:
    return next((Applied(*fact[1:]) for fact in origin.links if fact[0] == _FACT), Applied())


def remember(origin: Origin, now: Applied) -> None:
    origin.links = [*(fact for fact in origin.links if fact[0] != _FACT), [_FACT, *now]]


def title(plain: str, standing: str | None) -> str:
    label = _LABELS.get(standing or "", "")
    labelled = plain if plain.lower().startswith(label.lower()) else label + plain
    return labelled if len(labelled) <= limits.TITLE_CHARS else labelled[: limits.TITLE_CHARS - 1] + "…"


def kind(item: ImportedRecord) -> str:
    return "note" if item.standing in _LABELS else item.kind


def has_changed(origin: Origin, item: RecordOutline) -> bool:
    if not item.standing or origin.record.type != "note" or origin.record.deleted_at:
        return False
    was = applied(origin)
    # An earlier version did not take it for a decision.
    was_missed = origin.record.kind == "note" and origin.record.revision == 1 and _FACT not in _facts(origin)
    return item.standing != was.standing or was_missed


def _facts(origin: Origin) -> list[str]:
    return [fact[0] for fact in origin.links]


def is_edited(origin: Origin) -> bool:
    later = origin.record.revisions.filter(number__gt=applied(origin).revision)
    return any({"title", "body"} & set(fields) for fields in later.values_list("fields", flat=True))


def change(write: Write, origin: Origin, item: ImportedRecord) -> None:
    """Give the note its new standing, and the source's text too unless the note has been edited."""
    note: Record = origin.record
    was = applied(origin)
    keeps_text = is_edited(origin)
    before = splices.state_of(note)
    if keeps_text:
        note.title = title(note.title.removeprefix(_LABELS.get(was.standing, "")), item.standing)
        line = f"\n\nIts status in the source is now: {item.standing}."
        if len((note.body + line).encode()) <= limits.TEXT_BYTES:
            note.body += line
    else:
        note.title = title(item.title, item.standing)
        note.body = item.text
    # A kind that somebody chose stays, unless the note would then bind.
    is_imports_kind = note.revision == 1 or (was.standing in _LABELS and note.kind == "note")
    if is_imports_kind or (item.standing in _LABELS and note.kind == "decision"):
        note.kind = kind(item)
    if revisions.save(write, note, before):
        writer.index_again(note)
    remember(origin, Applied(item.standing or was.standing, was.revision if keeps_text else note.revision))
