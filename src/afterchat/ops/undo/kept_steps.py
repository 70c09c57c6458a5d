"""The steps that reverse an agent's word that a note is to be kept."""

from collections.abc import Iterator
from functools import partial

from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import keeping
from afterchat.ops.undo.agent_events import Past, Step
from afterchat.store.models import Event, Kept, Record


def of(may: Rights, note: Record, past: Past) -> Iterator[Step]:
    targets = dict.fromkeys(event.target for event in past.mine if event.kind in ("kept", "unkept"))
    for other in dict.fromkeys(lookup.find(may, target) if target else note for target in targets):
        if not other or other.purged_at:
            continue
        event, _ = past.last_word(partial(_is_between, {*note.all_refs()}, {*other.all_refs()}))
        is_kept = Kept.objects.filter(keeping.between(note, other)).exists()
        if not event or (event.kind == "kept") != is_kept:
            continue
        what = "without its files" if other == note else f"beside {other.ref}"
        if is_kept:
            yield Step(f"take back that it is kept {what}", partial(keeping.take_back, one=note, other=other))
        else:
            yield Step(f"keep it {what} again", partial(keeping.keep, notes=list(dict.fromkeys([note, other]))))


def _is_between(ones: set[str], others: set[str], event: Event) -> bool:
    if event.kind not in ("kept", "unkept"):
        return False
    target = event.target or event.ref
    return (event.ref in ones and target in others) or (event.ref in others and target in ones)
