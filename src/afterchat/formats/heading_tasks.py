"""A task that is a heading, such as `### T003 [P] Pay by card`. It has no box, so its words say whether it is done."""

import re
from collections import defaultdict

from afterchat.formats import columns, words
from afterchat.formats.outline import Item

_ID = re.compile(r"\[?T\d{3}[\w.]*\]?")
_TICKS = "✅✔✓"
_FIRST_LABEL = re.compile(rf"[\s:—–-]*(\[[^\[\]]{{1,20}}\]|[{_TICKS}]\ufe0f?)(?!\()")
_LAST_LABEL = re.compile(
    rf"\s[—–\s-]{{0,3}}(\[[^\[\]]{{1,20}}\]|[{_TICKS}]\ufe0f?(?: ?[A-Z][\w/]*)?(?: \([^()]*\))?|DONE|COMPLETED?)$"
)
_FLAG = re.compile(r"\[(?:P|US-?\d+\w?)\]")
_STATUS_LINE = re.compile(r"^(?:[-*] )?\**status\**:\**[ \t]*(\S.*)", re.I | re.M)
_LABELLED = re.compile(r"\*\*([^*:]{1,30})(?::\*\*|\*\*:)")
_FIELDS = {"status", "priority", "problem", "why", "where", "context", "description", "effort", "files", "raised"}


def described_in(items: list[Item]) -> set[str]:
    """Find the headings whose bullets describe one task, as "**Why:** …" does, in a list that has no boxes."""
    if any(item.mark is not None for item in items):
        return set()
    labels = defaultdict(list)
    for item in items:
        if item.sections and not item.parent:
            label = _LABELLED.match(item.words)
            labels[item.sections].append(label[1].lower() if label else "")
    return {sections[-1] for sections, own in labels.items() if _are_fields(own) and not columns.status(sections[-1])}


def _are_fields(labels: list[str]) -> bool:
    given = [label for label in labels if label]
    is_each_once = len(set(given)) == len(given)
    return bool(_FIELDS.intersection(given)) and is_each_once and 2 * len(given) >= len(labels)


def without_status(heading: str) -> tuple[str, str | None]:
    """Take a label such as [DONE] or ✅ off a heading, and put its flags where a list has them."""
    own_id = _ID.match(heading)
    if not own_id:
        return heading, None
    title = heading[own_id.end() :]
    labels = []
    while first := _FIRST_LABEL.match(title):
        labels.append(first[1])
        title = title[first.end() :]
    while last := _LAST_LABEL.search(title, max(len(title) - 100, 0)):
        if not (_FLAG.fullmatch(last[1]) or _meaning(last[1])):
            break
        labels.append(last[1])
        title = title[: last.start()].rstrip()
    flags = [label for label in labels if _FLAG.fullmatch(label)]
    others = [label for label in labels if not (_FLAG.fullmatch(label) or _meaning(label))]
    status = next(filter(None, map(_meaning, labels)), None)
    return " ".join([own_id[0], *flags, *others, re.sub(r"^(?::|\s|[—–-] )+", "", title)]), status


def status_line(below: str) -> str:
    found = _STATUS_LINE.search(below)
    return found[1].strip("* ") if found else ""


def status_in(line: str) -> str | None:
    """Read a status such as "✅ Complete - all tests pass"."""
    first_clause = re.split(r"[.,;(]| [—–-] ", line)[0]
    status = words.status_named(first_clause) or columns.status(first_clause)
    if not status and line.startswith(tuple(_TICKS)):
        return "done"
    return "backlog" if status == "blocked" else status


def _meaning(label: str) -> str | None:
    if label in ("[x]", "[X]") or label[0] in _TICKS:
        return "done"
    # [QA] and [Testing] are topics.
    return columns.status(label)
