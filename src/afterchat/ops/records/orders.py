"""Who has written a task's orders: all of it that a builder is told to act on. It is read from the ledger.

Claims, decisions, questions, priority, tags, dates and links other than to a parent or a blocker are not orders.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from django.utils import timezone

from afterchat.domain import long_texts
from afterchat.domain.vocabulary import FINISHED_STATUSES, OPEN_STATUSES
from afterchat.ops.core import sound_events
from afterchat.ops.core.access import Rights
from afterchat.store import engine
from afterchat.store.batches import batched
from afterchat.store.models import Event, FormerRef, Link, Record

TEXTS = ("title", *long_texts.names_of("task"), "acceptance")
FIELDS = (*TEXTS, "assignee", "scope")
_REFS_AT_ONCE = 500
_DAMAGED = "damaged"
# A task in one of these is not to be run, so taking it out is an order.
_AT_REST = {"backlog": "moved out of the backlog", "dropped": "reopened", "done": "reopened"}
_PLAIN_DEEDS = {"restored": "restored", "moved": "moved from another project"}
# A runbook prints all of these, and a dispatcher goes on from the code that a handover or a finish has left.
_ENTRY_DEEDS = {
    "commented": "commented on",
    "instructions": "given instructions",
    **dict.fromkeys(("checkpoint", "task_finished"), "worked on"),
    "handover": "handed over",
    "review": "reviewed",
}
_LINK_DEEDS = {
    ("linked", "parent"): "given a parent",
    ("unlinked", "parent"): "taken from its parent",
    # A blocker's code is merged into the task's worktree.
    ("linked", "blocked_by"): "given a blocker",
    ("unlinked", "blocked_by"): "freed of a blocker",
}


class Change(NamedTuple):
    """An event that gave or changed a task's orders."""

    number: int
    actor: str
    time: datetime
    deed: str
    # Where its words are: in a revision or an entry of the task, or in a note. `at` is the number, or the note's id.
    place: Literal["revision", "entry", "note", ""] = ""
    at: int = 0
    is_imported: bool = False
    # Whether it is among the orders of the task's subtasks too.
    reaches_subtasks: bool = True

    @property
    def words(self) -> str:
        return f"{self.deed} by {self.actor}"


@dataclass
class Past:
    ref: str
    parent: int | None
    changes: list[Change] = field(default_factory=list)
    releases: list[Event] = field(default_factory=list)
    # The event that gave it its parent.
    linked_at: int = 0
    # The agents to which a dispatcher has given a role on it, and those of them that were to write its subtasks.
    roles: set[str] = field(default_factory=set)
    planners: set[str] = field(default_factory=set)


def pasts(may: Rights, tasks: Collection[int]) -> dict[int, Past]:
    """Read the pasts of these tasks and of their ancestors, as far as the caller may."""
    parents = dict(engine.links_from(tasks, "parent"))
    above = Record.objects.live().filter(may.visible(), pk__in=engine.ids(parents.values()))
    family = {*tasks, *above.values_list("pk", flat=True)}
    refs = _refs_of(family)
    found = {pk: Past(its[0], parents.get(pk)) for pk, its in refs.items()}
    for pk, events in _events_of(refs, "ref").items():
        _read_task(found[pk], events)
    for pk, change in _of_answers(may, refs):
        found[pk].changes.append(change)
    for past in found.values():
        past.changes.sort()
    return found


def _refs_of(records: Collection[int]) -> dict[int, list[str]]:
    """Give each record's ref, and after it those that it had before."""
    refs = {pk: [ref] for pk, ref in Record.objects.filter(pk__in=engine.ids(records)).values_list("pk", "ref")}
    for pk, ref in FormerRef.objects.filter(record__in=engine.ids(records)).values_list("record", "ref"):
        refs[pk].append(ref)
    return refs


def _events_of(refs: dict[int, list[str]], end: str) -> dict[int, list[Event]]:
    record_of = {ref: pk for pk, its in refs.items() for ref in its}
    events: list[Event] = []
    for batch in batched(sorted(record_of), _REFS_AT_ONCE):
        named = dict(Event.objects.filter(**{f"{end}__in": batch}).values_list("number", end))
        sound = sound_events.by_number(named)
        events += [sound.get(number) or _stand_in(number, {end: ref}) for number, ref in named.items()]
    found = defaultdict(list)
    for event in sorted(events, key=lambda one: one.number):
        found[record_of[getattr(event, end)]].append(event)
    return found


def _stand_in(number: int, refs: dict[str, str]) -> Event:
    """Stand in for a damaged event. It may have been an order, and nobody who is trusted vouches for it."""
    return Event(number=number, kind=_DAMAGED, actor="an unknown author", time=timezone.now(), facts={}, **refs)


def _read_task(past: Past, events: Sequence[Event]) -> None:
    status = ""
    for event in events:
        if event.kind == "task_released":
            past.releases.append(event)
        if event.kind == "linked" and event.facts["relation"] == "parent":
            past.linked_at = event.number
        if event.kind in ("task_dispatched", "harness_step") and {"night", "agent"} <= event.facts.keys():
            past.roles.add(event.facts["agent"])
            if event.facts.get("step") == "plan":
                past.planners.add(event.facts["agent"])
        past.changes += _changes(event, status)
        status = event.facts.get("status", status)


def _changes(event: Event, status_before: str) -> Iterator[Change]:
    facts = event.facts
    made = (event.number, event.actor, event.time)
    is_imported = "imported" in facts
    edited = set(facts.get("fields", ()))
    if event.kind == _DAMAGED:
        yield Change(*made, f"changed in damaged event {event.number}")
    elif event.kind == "task_created":
        yield Change(*made, "imported" if is_imported else "written", "revision", 1, is_imported)
    elif event.kind == "task_updated" and edited.intersection(FIELDS):
        is_of_text = bool(edited.intersection(TEXTS))
        deed = "edited in an import" if is_imported else "edited"
        yield Change(*made, deed, "revision", facts["revision"], is_imported, reaches_subtasks=is_of_text)
    elif event.kind in _ENTRY_DEEDS and "entry" in facts:
        deed = "given an imported comment" if is_imported else _ENTRY_DEEDS[event.kind]
        yield Change(*made, deed, "entry", facts["entry"], is_imported, reaches_subtasks=False)
    elif event.kind in _PLAIN_DEEDS:
        yield Change(*made, _PLAIN_DEEDS[event.kind], is_imported=is_imported)
    elif (event.kind, facts.get("relation")) in _LINK_DEEDS:
        yield Change(*made, _LINK_DEEDS[event.kind, facts["relation"]], is_imported=is_imported)
    status = facts.get("status")
    if status_before in _AT_REST and status in OPEN_STATUSES and status != "backlog":
        yield Change(*made, _AT_REST[status_before], is_imported=is_imported)
    # Like a finish, this names a commit to go on from.
    if event.kind == "task_updated" and status in FINISHED_STATUSES and status_before not in FINISHED_STATUSES:
        yield Change(*made, "closed", reaches_subtasks=False)


def _of_answers(may: Rights, tasks: dict[int, list[str]]) -> Iterator[tuple[int, Change]]:
    """Yield the changes to the tasks' answered questions, and to the answers. A runbook prints both."""
    tasks_of = defaultdict(set)
    for ours, theirs in (("source", "target"), ("target", "source")):
        links = Link.objects.filter(**{f"{ours}__in": engine.ids(tasks), f"{theirs}__kind": "question"})
        for task, question in links.filter(may.visible(f"{theirs}__project")).values_list(ours, theirs):
            tasks_of[question].add(task)
    replacements = defaultdict(list)
    for older, newer in engine.links_from(list(tasks_of), "supersedes", backwards=True):
        replacements[older].append(newer)
    if not replacements:
        return
    notes = {*replacements, *(newer for found in replacements.values() for newer in found)}
    live = Record.objects.live().filter(may.visible(), pk__in=engine.ids(notes))
    kinds = dict(live.values_list("pk", "kind"))
    refs = _refs_of(kinds)
    own, logged = _events_of(refs, "ref"), _events_of(refs, "target")
    for question, asked_on in tasks_of.items():
        chain = [question]
        for note in chain:
            chain += [newer for newer in replacements.get(note, ()) if newer not in chain]
        changes: list[Change] = []
        for note in chain if len(chain) > 1 else ():
            events = [*own.get(note, ()), *(one for one in logged.get(note, ()) if "note_digest" in one.facts)]
            changes += _of_a_note(note, events, is_question=kinds.get(note) == "question")
        links_made = [one for one in (*own.get(question, ()), *logged.get(question, ())) if one.kind == "linked"]
        for task in asked_on:
            # An answer reaches a task only once its question is linked to it, which may be after a release.
            joined = max((one.number for one in links_made if {one.ref, one.target} & {*tasks[task]}), default=0)
            yield from ((task, change._replace(number=max(change.number, joined))) for change in changes)


def _of_a_note(note: int, events: Sequence[Event], *, is_question: bool) -> Iterator[Change]:
    for event in events:
        is_edit = event.kind == "note_updated" and event.facts["fields"] != ["tags"]
        is_made = event.kind in ("note_created", "restored") or "note_digest" in event.facts
        is_linked = event.kind == "linked" and event.facts["relation"] == "supersedes"
        made = (event.number, event.actor, event.time)
        if event.kind == _DAMAGED:
            yield Change(*made, f"answered in damaged event {event.number}", "note", note)
        # Anyone may ask. But a question that is reworded gives its answer another meaning.
        elif is_question and is_edit:
            yield Change(*made, "given a reworded question", "note", note)
        elif not is_question and "imported" in event.facts:
            yield Change(*made, "given an imported answer", "note", note, is_imported=True)
        elif not is_question and (is_edit or is_made or is_linked):
            yield Change(*made, "answered", "note", note)
