"""A field that two stores have imported with different values, from two states of one source.

The later state counts as an edit of the earlier one. So it simply replaces a value that nobody has touched, and is
combined with what somebody has changed. The ids of these edits sort by the age of the state.
"""

from typing import Any, NamedTuple

from afterchat.domain import long_texts, versions
from afterchat.domain.versions import Change
from afterchat.ops.copies import pasts
from afterchat.ops.copies.pasts import Past
from afterchat.ops.records import origins

_IMPORT = f"{versions.DERIVED}source"
_TIME_DIGITS = 16


class _Imported(NamedTuple):
    """The first changes of a field's history, as far as only imports have made them."""

    past: Past
    changes: list[Change]
    value: Any
    # Those of these changes, and those of imports in the whole history.
    edits: frozenset[str]
    all_edits: frozenset[str]

    @property
    def latest(self) -> str:
        return max(self.edits, default=_edit_of(self.past))


def compare(ours: Past, theirs: Past, *, are_twins: bool) -> None:
    if theirs.record.purged_at or not (are_twins or _knows_of_imports(ours) or _knows_of_imports(theirs)):
        return
    for name in pasts.revised_fields(ours.record.type):
        here, there = _imported(ours, name), _imported(theirs, name)
        if not (here and there):
            if are_twins and here and _is_news_to(theirs, here, name):
                _note(here, name, here.edits | {here.latest})
            if are_twins and there and _is_news_to(ours, there, name):
                _note(there, name, there.edits | {there.latest})
        elif here.value == there.value:
            for one, other in ((here, there), (there, here)):
                _note(one, name, one.edits | other.edits | (other.all_edits & {one.latest}))
        elif are_twins or here.edits or there.edits:
            # An export may leave texts out, so an empty one replaces none.
            is_text = name in (*long_texts.NAMES, "acceptance")
            earlier, later = sorted((here, there), key=lambda one: (is_text and bool(one.value), one.latest))
            replaced = earlier.edits | {edit for edit in earlier.all_edits if edit < later.latest}
            _note(later, name, later.edits | replaced | {later.latest})


def _is_news_to(copy: Past, one: _Imported, name: str) -> bool:
    """Whether it is a later text than the one which was imported of an edited copy. That one has left only a digest."""
    base = copy.origin.get("base") or {}
    if name not in ("title", *long_texts.NAMES) or name not in base or not one.value:
        return False
    return base[name] != origins.digest(one.value) and one.latest > _edit_of(copy)


def _knows_of_imports(past: Past) -> bool:
    learned = (edit for step in past.steps for edits, _ in step["learned"].values() for edit in edits)
    return any(edit.startswith(_IMPORT) for edit in learned)


def _imported(past: Past, name: str) -> _Imported | None:
    """Give nothing for a copy that came with edits, since what was imported is then not known."""
    history = past.history(name)
    all_edits = frozenset(edit for edit in history.version.edits if edit.startswith(_IMPORT))
    start = history.within(all_edits)
    return _Imported(past, start.changes, start.value, start.version.edits, all_edits) if start else None


def _note(one: _Imported, name: str, edits: frozenset[str]) -> None:
    if edits:
        latest = max(edits)
        time = int(latest.removeprefix(_IMPORT)[:_TIME_DIGITS], 16)
        one.past.imported[name] = (len(one.changes), Change(edits, (time, latest), one.changes[-1].revision))


def _edit_of(past: Past) -> str:
    """Name the state that was first imported. As in importing again, the item's date counts, and else the file's."""
    origin = pasts.as_first_imported(past.origin)
    dated = origin.get("updated_at") or origin.get("saved_at")
    time = max(pasts.microseconds(dated), 0) if dated else past.first_written
    return f"{_IMPORT}{time:0{_TIME_DIGITS}x}.{past.first_written:x}"
