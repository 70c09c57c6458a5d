"""The steps that reverse an agent's changes to one record. Making them writes nothing, so they are the preview too."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, cast

from django.db.models import Q

from afterchat.errors import Refused
from afterchat.ops import citations, links, lookup, records, revisions
from afterchat.ops.access import Rights
from afterchat.ops.undo import fields
from afterchat.ops.undo.past import Past, Window
from afterchat.ops.work import claims, guard
from afterchat.schemas.citations import place as place_in
from afterchat.schemas.vocabulary import Relation
from afterchat.store import splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Event, Link, Record
from afterchat.store.splices import State

_LINKING = ("linked", "unlinked")
_NOUNS = {"commented": "comment", "task_finished": "report"}


class Step(NamedTuple):
    words: str
    # None for what stays as it is.
    take: Callable[[Write], object] | None = None


def of(may: Rights, window: Window, record: Record, past: Past) -> Iterator[Step]:
    made_it = any(event.kind.endswith("_created") or "note_digest" in event.facts for event in past.mine)
    if made_it and not (why := _why_needed(window, record, past)):
        yield from _claim(record, past)
        # Its other links are hidden with it.
        yield from (step for step, is_return in _links(may, record, past) if is_return)
        if not record.deleted_at:
            yield Step("delete it, as the agent made it", partial(_delete, may, record))
        return
    if made_it:
        yield Step(f"the agent made it, but {why}")
    yield from _deletion(may, record, past)
    yield from _fields(may, record, past)
    yield from _claim(record, past)
    yield from (step for step, _ in _links(may, record, past))
    yield from _review(may, record, past)
    yield from _place(may, record, past)
    yield from _lasting(past)


def _why_needed(window: Window, record: Record, past: Past) -> str | None:
    if past.theirs:
        return "others have changed or linked it since"
    citing = Record.objects.live().brief().filter(pk__in=record.links_in.exclude(place="").values("source"))
    # Where only the agent has been at work, its citation goes before the file does.
    return "others cite it" if any(one.theirs or not one.mine for one in map(window.past, citing)) else None


def _delete(may: Rights, record: Record, write: Write) -> None:
    citations.require_uncited(may, record)
    records.set_deleted(write, record, True)


def _deletion(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, _ = past.last_word(lambda one: one.kind in ("deleted", "restored"))
    if event and event.kind == "deleted" and record.deleted_at:
        yield Step("restore it", lambda write: records.set_deleted(write, record, False))
    elif event and event.kind == "restored" and not record.deleted_at:
        if any(one.number > event.number for one in past.theirs):
            yield Step("the agent restored it, but others have changed it since")
        else:
            yield Step("delete it again", partial(_delete, may, record))


def _fields(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    now = splices.state_of(record)
    wanted, kept = fields.without(record, past)
    if changed := [name for name in now if wanted[name] != now[name]]:
        named = [f"{name} {wanted[name]}" if name in ("status", "priority", "kind") else name for name in changed]
        yield Step(f"put back {', '.join(named)}", partial(_set_fields, may, record, wanted))
    for name, revision in kept.items():
        yield Step(f"others have changed the same {name} since; revision {revision} has what it was before")


def _set_fields(may: Rights, record: Record, wanted: State, write: Write) -> None:
    before, written = splices.state_of(record), record.written()
    for name, value in wanted.items():
        setattr(record, name, value)
    revisions.save(write, record, before)
    writer.index_again(record)
    if record.type != "file":
        links.follow_mentions(may, record, written, record.written())
    if record.type == "task" and record.status != before["status"]:
        guard.follow(write, record, before, is_deleted=False)


def _claim(record: Record, past: Past) -> Iterator[Step]:
    started, _ = past.last_word(lambda one: one.kind == "task_started")
    if started and (run := claims.last_run(record)) and claims.is_live(run):
        yield Step("release its claim", lambda write: record.runs.filter(ending="").update(live_until=write.now))


def _links(may: Rights, record: Record, past: Past) -> list[tuple[Step, bool]]:
    """Each with whether it brings a link back. Those come last, since a link that goes may be in their way."""
    steps, refs = [], record.all_refs()
    for named, relation, where in dict.fromkeys(
        (one.target, one.facts["relation"], one.facts.get("range")) for one in past.mine if one.kind in _LINKING
    ):
        if not (other := lookup.find(may, named)) or other.purged_at:
            continue
        ends = {*refs, *other.all_refs()}
        event, _ = past.last_word(partial(_is_about, ends, relation, where))
        same = Q(source=record, target=other) | (Q(source=other, target=record) if relation == "related" else Q())
        place = _cited_place(refs, other, where) if relation == "cites" else ""
        existing = Link.objects.filter(same, relation=relation, place=place)
        words = f"its link {relation} {other.ref}{place}"
        if event and event.kind == "linked" and existing.exists():
            steps.append((Step(f"remove {words}", partial(links.remove, may=may, links=existing)), False))
        elif event and event.kind == "unlinked" and not existing.exists():
            steps.append((Step(f"put back {words}", partial(_link, may, record, relation, other, place)), True))
    return sorted(steps, key=lambda step: step[1])


def _is_about(ends: set[str], relation: str, where: str | None, event: Event) -> bool:
    is_alike = event.kind in _LINKING and (event.facts["relation"], event.facts.get("range")) == (relation, where)
    return is_alike and {event.ref, event.target} <= ends


def _cited_place(refs: list[str], file: Record, where: str | None) -> str:
    """The ledger holds no names, and only the event that made a citation has its member's number."""
    made = Event.objects.filter(ref__in=refs, target__in=file.all_refs(), kind="linked", facts__relation="cites")
    number = next((one.facts.get("member") for one in made.order_by("-number") if one.facts.get("range") == where), 0)
    member = file.file.parts.filter(number=number - 1).values_list("name", flat=True).first() if number else ""
    return place_in(member or "") + (f"#{where}" if where else "")


def _link(may: Rights, record: Record, relation: str, other: Record, place: str, write: Write) -> None:
    if relation == "cites":
        links.cite(write, record, citations.target(may, other.ref + place, live=False))
    elif relation == "parent" and record.links_out.filter(relation="parent").exists():
        raise Refused("It has been given another parent since.")
    else:
        links.add(write, may, record, cast(Relation, relation), other)


def _review(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, _ = past.last_word(lambda one: one.kind == "review_required")
    if event and event.facts["required"] and record.needs_review:
        yield Step("take back its demand for a review", lambda write: guard.set_review(write, may, record, False))


def _place(may: Rights, record: Record, past: Past) -> Iterator[Step]:
    event, is_overruled = past.last_word(lambda one: one.kind == "moved")
    if is_overruled:
        yield Step("the agent moved it, but others have moved it since")
    elif event and (key := event.target.partition("-")[0]) != record.project_id and may.reads(key):
        yield Step(
            f"move it back to {key}", lambda write: records.move(write, record, lookup.project_to_write(may, key))
        )


def _lasting(past: Past) -> Iterator[Step]:
    entries = Counter(_NOUNS.get(event.kind, event.kind) for event in past.mine if "entry" in event.facts)
    if entries:
        counted = ", ".join(f"{noun} ({count})" for noun, count in entries.items())
        yield Step(f"its timeline is never edited, and keeps: {counted}")
    if any(event.kind == "task_reordered" for event in past.mine):
        yield Step("its place in the queue, which has no history")
