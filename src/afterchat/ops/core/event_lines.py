"""Events as a caller sees them. They hold no prose, so the words that matter are joined from the records."""

import re
from collections.abc import Sequence
from typing import Any

from django.db.models.functions import Substr

from afterchat.domain import events
from afterchat.ops.core import sound_events
from afterchat.ops.core.access import Rights
from afterchat.schemas.history import EventOut, GitOut
from afterchat.schemas.runs import NEXT
from afterchat.store.models import Entry, Event, FormerRef, Project, Record, Revision

_Titles = dict[str, tuple[int | None, str]]
_WORDS_CHARS = 500


def described(may: Rights, numbers: Sequence[int]) -> list[EventOut]:
    """Describe these events, oldest first. The damaged ones are left out, and the caller says so."""
    sound = sound_events.by_number(numbers).values()
    page = [event for event in sound if not events.fault(event.kind, event.facts)]
    page.sort(key=lambda event: event.number)
    titles = _titles(page)
    return [_described(may, event, titles) for event in page]


def _titles(page: Sequence[Event]) -> _Titles:
    named = {event.ref for event in page} | {event.target for event in page if "note_digest" in event.facts}
    named |= {
        event.facts["question"] for event in page if event.kind == "question_resolved" and "question" in event.facts
    }
    rows = [
        *Record.objects.filter(ref__in=named).values_list("ref", "pk", "title"),
        *FormerRef.objects.filter(ref__in=named).values_list("ref", "record", "record__title"),
        *((key, None, name) for key, name in Project.objects.filter(key__in=named).values_list("key", "name")),
    ]
    return {ref: (pk, title) for ref, pk, title in rows}


def _words(event: Event, titles: _Titles) -> tuple[str, str | None]:
    """Give the event's words, and for a handover its next action."""
    record, words = titles.get(event.target if "note_digest" in event.facts else event.ref, (None, ""))
    if "entry" in event.facts and event.kind != "purged":
        entry = Entry.objects.filter(record=record, number=event.facts["entry"])
        # A handover's next action stands at its end.
        text = "text" if event.kind == "handover" else Substr("text", 1, _WORDS_CHARS)
        words, next_action = gist(event.kind, entry.values_list(text, flat=True).first() or "")
        return words, next_action if event.kind == "handover" else None
    if "reason" in event.facts.get("fields", ()):
        revision = Revision.objects.filter(record=record, number=event.facts["revision"])
        changes = revision.values_list("changes", flat=True).first() or {}
        if reason := changes.get("reason"):
            return f"{words[:50]}: {reason[:_WORDS_CHARS]}", None
    return words, None


def gist(kind: str, text: str) -> tuple[str, str | None]:
    """Give the first line of the entry that an event of this kind records, and of its next action if it has one."""
    state, has_next, next_action = text.rpartition(NEXT)
    words = first_line(state if has_next else text)
    # A report begins with its outcome, which the facts have too.
    if kind in ("task_finished", "review"):
        words = words.partition(": ")[2]
    return words, first_line(next_action) if has_next else None


def first_line(text: str | None) -> str:
    # A line that is only a heading is joined to the next.
    return re.sub(r"^(\W*\w+:)\s+", r"\1 ", (text or "").strip()[:_WORDS_CHARS]).partition("\n")[0]


def strings_of(event: Event) -> dict[str, Any]:
    salted = event.strings.salted if hasattr(event, "strings") else {}
    return {name: value for name, (_, value) in salted.items()}


def git_of(may: Rights, event: Event) -> GitOut | None:
    # A branch's or a file's name tells of the repository's project, which need not be the event's.
    if not (event.git and may.reads(event.git["project"] or event.project)):
        return None
    strings = strings_of(event)
    dirty = event.git["changed_count"] > 0
    return GitOut(**event.git, branch=strings.get("branch"), dirty=dirty, changed=strings.get("changed", []))


def _is_own(may: Rights, event: Event) -> bool:
    """Whether a command's event is the caller's, and not that of an earlier person with the same name."""
    name = may.caller.actor
    if name not in (event.actor, event.facts["user"]):
        return False
    later = Event.objects.filter(kind="user_added", number__gt=event.number)
    return not later.filter(facts__user=may.person).exists()


def _question(may: Rights, event: Event, titles: _Titles) -> str | None:
    pk, title = titles.get(event.facts.get("question", ""), (None, ""))
    return title if pk and Record.objects.filter(may.visible(), pk=pk).exists() else None


def _described(may: Rights, event: Event, titles: _Titles) -> EventOut:
    strings = strings_of(event)
    words, next_action = _words(event, titles)
    if "command" in event.facts and (may.is_owner or _is_own(may, event)):
        words = ": ".join(filter(None, [strings.get("why"), strings.get("command")]))
    elif "command" in event.facts or event.kind.startswith("workspace_"):
        words = ""
    plain = ("number", "time", "actor", "as_owner", "kind", "ref", "facts", "hash", "previous_hash")
    return EventOut(
        **{name: getattr(event, name) for name in plain},
        client=strings.get("client", ""),
        target=event.target or None,
        git=git_of(may, event),
        scope=strings.get("scope", []),
        worktree=strings.get("worktree") or None,
        main=strings.get("main") or None,
        question=_question(may, event, titles),
        words=words,
        next_action=next_action,
    )
