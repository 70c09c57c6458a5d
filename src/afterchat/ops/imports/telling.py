"""A comparison in words, for the report."""

from itertools import zip_longest

from afterchat.domain import long_texts
from afterchat.ops.imports.comparing import Comparison
from afterchat.ops.records import origins
from afterchat.store.models import Record
from afterchat.text.differences import shared_ends

_SHOWN_CHARS = 80
_SINGLE_WORDS = ("status", "priority", "kind", "assignee", "not_before")


def changes(record: Record, found: Comparison) -> str:
    named = [name for name in found.taken if name != "reason" or "status" not in found.taken]
    said = [f"{name} is now {found.merged[name] or 'empty'}" for name in named if name in _SINGLE_WORDS]
    if others := [name for name in named if name not in _SINGLE_WORDS]:
        said.append(f"new {', '.join(others)}")
    return f"{record.ref}: {'; '.join(said)}"


def clash(record: Record, found: Comparison, name: str) -> str:
    ours, theirs = found.merged[name], found.theirs[name]
    if name in long_texts.NAMES:
        # One that no revision has yet is about to be stored in the next.
        revision = found.base.revisions.get((name, origins.digest(theirs)), record.revision + 1)
        here, there = _first_difference(ours, theirs)
        where = f"Revision {revision} has the source's whole text"
        return f"{record.ref}: {name} has {here!r} here and {there!r} in the source. {where}"
    why = f", and {found.clashes[name]}" if found.clashes[name] else ""
    return f"{record.ref}: {name} is {ours!r} here and {theirs!r} in the source{why}"


def _first_difference(ours: str, theirs: str) -> tuple[str, str]:
    lines = zip_longest(ours.split("\n"), theirs.split("\n"), fillvalue="")
    here, there = next((pair for pair in lines if pair[0] != pair[1]), ("", ""))
    start = max(shared_ends(here, there)[0] - _SHOWN_CHARS // 2, 0)
    return _excerpt(here, start), _excerpt(there, start)


def _excerpt(line: str, start: int) -> str:
    end = start + _SHOWN_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if len(line) > end else "")
