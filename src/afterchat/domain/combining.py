"""What comes of two values of a field that two stores have changed apart. Of a text, neither side's words are lost."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from afterchat.domain import field_merging, long_texts
from afterchat.domain.versions import Base, Combine
from afterchat.text import three_way
from afterchat.text.differences import hunks

_BETWEEN_TITLES = " | "


def for_field(name: str) -> Combine:
    if name in long_texts.NAMES:
        return _text
    special: dict[str, Combine] = {"title": _title, "status": _status, "deleted": _deleted}
    return special.get(name, partial(_plain, name))


def _plain(name: str, base: Base | None, later: Any, earlier: Any) -> tuple[Any, bool]:
    outcome = field_merging.merge({name: base.value} if base else {}, {name: later}, {name: earlier})
    return outcome.merged[name], bool(outcome.clashes)


def _deleted(base: Base | None, later: bool, earlier: bool) -> tuple[bool, bool]:
    return False, True


def _title(base: Base | None, later: str, earlier: str) -> tuple[str, bool]:
    title, has_clash = _plain("title", base, later, earlier)
    if not has_clash:
        return title, False
    before, one, other = (text.split(_BETWEEN_TITLES) for text in (base.value if base else "", later, earlier))
    return _BETWEEN_TITLES.join(field_merging.by_element(before, one, other)) or title, True


def _status(base: Base | None, later: tuple[str, str], earlier: tuple[str, str]) -> tuple[tuple[str, str], bool]:
    """Combine two statuses, each with its reason."""
    if base and base.value in (later, earlier):
        return (earlier if base.value == later else later), False
    if later[0] == earlier[0]:
        reason, has_clash = _text(base and Base(base.value[1], base.is_exact), later[1], earlier[1])
        return (later[0], reason), has_clash
    stands, yields = (earlier, later) if base and base.value[0] == later[0] else (later, earlier)
    lines = stands[1].splitlines()
    lines += [f"It was also {yields[0]}: {line}" for line in yields[1].splitlines() if line not in stands[1]]
    return (stands[0], "\n".join(lines)), True


def _text(base: Base | None, later: str, earlier: str) -> tuple[str, bool]:
    merged = three_way.merge(base.value if base else _shared_lines(later, earlier), later, earlier)
    if base and base.is_exact:
        return merged.text, bool(merged.clashes)
    # A line that both have from a third store looks as if each had added it.
    allowed = Counter(later.split("\n")) | Counter(earlier.split("\n"))
    return "\n".join(_no_more_than(allowed, merged.text.split("\n"))), bool(merged.clashes) or not base


def _shared_lines(one: str, other: str) -> str:
    lines = one.split("\n")
    for start, end, _ in reversed(hunks(lines, other.split("\n"))):
        del lines[start:end]
    return "\n".join(lines)


def _no_more_than(allowed: Counter[str], lines: list[str]) -> Iterable[str]:
    seen: Counter[str] = Counter()
    for line in lines:
        seen[line] += 1
        if seen[line] <= max(allowed[line], 1) or not any(map(str.isalnum, line)):
            yield line
