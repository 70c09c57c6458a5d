"""The three-way merge of one record's fields, for a source that is imported again and for another store's export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from afterchat.domain import long_texts
from afterchat.text import three_way

Fields = Mapping[str, Any]
# Lists of strings, which are merged by element. `acceptance` is the criteria's texts.
LISTS = ("tags", "scope", "acceptance")


@dataclass
class Outcome:
    # All of our fields, with the other side's changes in them.
    merged: dict[str, Any]
    # The names of the fields that differ from ours now, and of those in which a change of ours stays.
    taken: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    # Those that both changed in different ways. A long text has both versions of each such line. Another stays ours.
    clashes: list[str] = field(default_factory=list)


def merge(base: Fields, ours: Fields, theirs: Fields) -> Outcome:
    """Take what only they changed, and keep what only we changed. A field that `base` lacks clashes if it differs."""
    outcome = Outcome(dict(ours))
    for name in ours:
        if name not in theirs or ours[name] == theirs[name]:
            continue
        value, clashes = _one(name, base, ours, theirs)
        outcome.merged[name] = value
        if value != ours[name]:
            outcome.taken.append(name)
        if clashes:
            outcome.clashes.append(name)
        elif value != theirs[name]:
            outcome.kept.append(name)
    return outcome


def _one(name: str, base: Fields, ours: Fields, theirs: Fields) -> tuple[Any, bool]:
    if name == "reason" and "status" in ours and "status" in theirs and ours["status"] != theirs["status"]:
        # A reason explains its status, so it comes from the side whose status stands.
        status, _ = _one("status", base, ours, theirs)
        return (ours if status == ours["status"] else theirs)[name], False
    if name in base and ours[name] == base[name]:
        return theirs[name], False
    if name in base and theirs[name] == base[name]:
        return ours[name], False
    if name in LISTS:
        elements = by_element(base.get(name, []), ours[name], theirs[name])
        return (sorted(elements) if name == "tags" else elements), False
    if name in long_texts.NAMES:
        text = three_way.merge(base.get(name, ""), ours[name], theirs[name])
        return text.text, bool(text.clashes) or name not in base
    return ours[name], True


def by_element(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Give ours without what they removed, and then what they added."""
    removed = set(base) - set(theirs)
    known = {*base, *ours}
    return [one for one in ours if one not in removed] + [one for one in theirs if one not in known]
