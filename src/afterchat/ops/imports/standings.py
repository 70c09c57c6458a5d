"""Whether an imported decision holds. One that does not says so in its title, which every list and hook shows."""

from typing import NamedTuple

from afterchat.domain import limits
from afterchat.schemas.imports import ImportedRecord, RecordOutline
from afterchat.store.models import Origin
from afterchat.store.splices import State

# A replaced decision needs none, since it is shown with its replacement.
_LABELS = {one: f"{one.title()}: " for one in ("proposed", "rejected", "deprecated", "superseded")}
_FACT = "standing"


class Applied(NamedTuple):
    """What the last import made of a note. It is kept beside the links that were made, and for the same reason."""

    standing: str = "accepted"
    # The last at which its title and body were the source's, for an origin that has no base.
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
    was_missed = _FACT not in _facts(origin) and origin.record.kind == "note" and origin.record.revision == 1
    return item.standing != was.standing or was_missed


def _facts(origin: Origin) -> list[str]:
    return [fact[0] for fact in origin.links]


def carry_over(origin: Origin, item: RecordOutline, base: State, ours: State, theirs: State) -> None:
    """Give the new standing to our fields and the base's, so that it holds whatever has been edited here."""
    was = applied(origin).standing
    for fields in (base, ours):
        fields["title"] = title(fields["title"].removeprefix(_LABELS.get(was, "")), item.standing)
    # A kind that somebody chose stays, unless the note would then bind.
    is_imports_kind = origin.record.revision == 1 or (was in _LABELS and ours["kind"] == "note")
    if is_imports_kind or (item.standing in _LABELS and ours["kind"] == "decision"):
        ours["kind"] = theirs["kind"]
