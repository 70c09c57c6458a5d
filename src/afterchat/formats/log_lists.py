"""The decisions in a log's bullets and paragraphs, and under the headings `Decision` that Roo Code repeats."""

import re
import textwrap
from functools import lru_cache
from itertools import groupby

from afterchat.formats import adr_words, log_status
from afterchat.formats.list_items import shortened
from afterchat.formats.log_entries import DATE, DECISIONS_HEADING, HEADING, KEY, REASONS, Line, LogEntry, date_in

_BULLET = re.compile(r" ?(?:[-*+]|\d{1,3}[.)])\s+(?=\S)")
_RULE = re.compile(r"(?:[-*_] *){3,}")
_STAMP = rf"{DATE.pattern}(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:[AP]M|UTC|Z)\b|[-+]\d\d:?\d\d)?)?"
# The date that opens an entry, with what is said of it in brackets.
_DATED = re.compile(rf"(?P<open>[*_~`\[(]*){_STAMP}[*_`\])]*(?P<aside> \([^()]*\))?[*_]*[\s:|·—–-]*")
_DATE_ASIDE = re.compile(rf"\s*[(\[]{_STAMP}[)\]]")
_ENDS_WITH_DATE = re.compile(rf"[(\[]{_STAMP}[)\]]\W*$")
_REASON = re.compile(rf"\W*(?:{REASONS})\W{{0,2}}:", re.I)
_FIELD = re.compile(
    rf"\W*(?:{adr_words.STATUS}|{adr_words.DATE}|{adr_words.CONTEXT}|{adr_words.DECISION}|{REASONS})\W{{0,2}}(?::|$)",
    re.I,
)
_DECISION_LABEL = re.compile(rf"[*_]*(?:{adr_words.DECISION})[*_]*[:：][*_]*\s*", re.I)
_DECISION_HEADING = re.compile(rf"\W*(?:{adr_words.DECISION})(?: \(\w+\))?\W*", re.I)
_PART_HEADING = re.compile(
    rf"\W*(?:{REASONS}|{adr_words.STATUS}|{adr_words.DATE}|consequences|alternatives.*)\W*", re.I
)
_ABOUT_THE_LOG = re.compile(r"change ?log|revision|\bupdates?\b|follow.?up|next steps|to.?do|contents", re.I)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)\.(?=[*_~]* +[*_(]*[A-ZА-Я]|$)|。")
_BOLD = re.compile(r"\*\*([^*]{12,})(?<!:)\*\*(?!:)")
_OPENING_STATUS = re.compile(r"[*_]*(rejected|proposed|super[sc]eded|deprecated)[*_]*:[*_]* ", re.I)


def under_decision_headings(lines: list[Line], source: list[str], taken: set[int]) -> list[LogEntry]:
    """Read each heading `Decision` that has one decision, with the sections that explain it."""
    headings = [number for number, line in enumerate(lines) if _is_decision_heading(line) and number not in taken]
    entries = []
    for start in headings:
        end = start + 1
        while end < len(lines) and end not in taken and not _ends_decision(lines[end], lines[start]):
            end += 1
        own_end = next((number for number in range(start + 1, end) if HEADING.match(lines[number].text)), end)
        filled = [number for number in range(start + 1, own_end) if re.search(r"\w", lines[number].text)]
        if not filled or sum(_opens_entry(lines, number) for number in filled) > 1:
            continue
        entry = _entry(lines, source, filled[0], end)
        entry.start = start
        entry.above = lines[start].above[1:]
        entries.append(entry)
    # With one such heading and no date, the whole file is about that decision.
    return entries if len(headings) > 1 else [entry for entry in entries if entry.date]


def _is_decision_heading(line: Line) -> bool:
    return bool(HEADING.match(line.text) and _DECISION_HEADING.fullmatch(line.above[0]))


def _ends_decision(line: Line, heading: Line) -> bool:
    if not HEADING.match(line.text):
        return bool(_RULE.fullmatch(line.text))
    is_below = len(line.above) > len(heading.above)
    return _is_decision_heading(line) or not (is_below or _PART_HEADING.fullmatch(line.above[0]))


def in_lists(lines: list[Line], source: list[str], taken: set[int]) -> list[LogEntry]:
    """Read the bullets and paragraphs that have a date, an id or a reason."""
    free = [number for number, line in enumerate(lines) if number not in taken and _may_list_decisions(line)]
    starts = {number for number in free if _opens_entry(lines, number)}
    if any(map(_is_decision_heading, lines)):
        # Roo Code notes its own edits in lines that begin with a bare time.
        starts = {number for number in starts if not DATE.match(lines[number].text)}
    lists = _lists(lines, free)
    for bullets in lists:
        if 2 * len(starts.intersection(bullets)) > len(bullets):
            starts.update(number for number in bullets if not _FIELD.match(lines[number].text))
    if not (starts or taken):
        starts = {number for bullets in lists if _is_bare_list(lines, bullets) for number in bullets}
    ends = starts | taken
    return [_entry(lines, source, start, _end(lines, start, ends)) for start in sorted(starts)]


def _may_list_decisions(line: Line) -> bool:
    return line.may_decide and _may_head_list("".join(line.above[:1]), is_bullet=bool(_BULLET.match(line.text)))


# Every line under a heading asks.
@lru_cache(maxsize=4)
def _may_head_list(heading: str, *, is_bullet: bool) -> bool:
    explains = is_bullet and _PART_HEADING.fullmatch(heading)
    return not explains and not _ABOUT_THE_LOG.search(heading)


def _opens_entry(lines: list[Line], number: int) -> bool:
    text = lines[number].text
    bullet = _BULLET.match(text)
    words = text[bullet.end() :] if bullet else text
    if not words.strip() or words.startswith((" ", "\t", "#", "|", ">", "[ ]")) or "Log of updates made" in words:
        return False
    if dated := _DATED.match(words):
        return bool(re.search(r"\w", words[dated.end() :]))
    if bullet:
        # A link is a line of an index.
        is_link = re.match(r"\W*\[[^\[\]]*\]\(", words) or re.search(r"\.md\)\W*$", words)
        return not is_link and bool(KEY.match(words) or _ENDS_WITH_DATE.search(words))
    opens_paragraph = number == 0 or not lines[number - 1].text
    has_reason = number + 1 < len(lines) and _REASON.match(lines[number + 1].text)
    return bool(opens_paragraph and has_reason and (_DECISION_LABEL.match(words) or not _FIELD.match(words)))


def _lists(lines: list[Line], free: list[int]) -> list[list[int]]:
    """Group the outer bullets into lists, which a heading or a paragraph ends."""
    outer = [number for number in free if re.match(r" ?\S", lines[number].text)]
    groups = groupby(outer, lambda number: bool(_BULLET.match(lines[number].text)))
    return [list(numbers) for is_bullet, numbers in groups if is_bullet]


def _is_bare_list(lines: list[Line], bullets: list[int]) -> bool:
    """Whether it stands right under a heading such as Decisions. After a paragraph, it may say how to keep the log."""
    before = next((lines[number].text for number in range(bullets[0] - 1, -1, -1) if lines[number].text), "")
    heading = HEADING.match(before)
    has_others = any(_FIELD.match(lines[one].text) or re.search(r"\[.\]|\]\(", lines[one].text) for one in bullets)
    return bool(heading and DECISIONS_HEADING.fullmatch(heading[2]) and len(bullets) > 1 and not has_others)


def _end(lines: list[Line], start: int, ends: set[int]) -> int:
    is_bullet = _BULLET.match(lines[start].text)
    for number in range(start + 1, len(lines)):
        text = lines[number].text
        if number in ends or HEADING.match(text) or _RULE.fullmatch(text):
            return number
        is_outer = re.match(r" ?\S", text) and (_BULLET.match(text) or not lines[number - 1].text)
        if is_bullet and is_outer and not _FIELD.match(text):
            return number
    return len(lines)


def _entry(lines: list[Line], source: list[str], start: int, end: int) -> LogEntry:
    words = _first_paragraph(lines[start:end])
    date = ""
    label = ""
    if dated := _DATED.match(words):
        date = date_in(dated[0])
        label = dated["aside"] or ""
        # Emphasis that opens before the date may close after the title.
        unclosed = "".join(mark for mark in ("~~", "**") if dated[0].count(mark) == 1)
        words = unclosed + words[dated.end() :]
    elif aside := _DATE_ASIDE.search(words):
        date = date_in(aside[0])
        words = words[: aside.start()] + words[aside.end() :]
    if opening := _DECISION_LABEL.match(words):
        words = words[opening.end() :]
    status, words = _without_status(words)
    if not status and adr_words.standing(adr_words.words_of(label)):
        status = label.strip(" ()")
    if not status and _BULLET.match(lines[start].text):
        # In the middle of an inner bullet, it is said of something else.
        remarks = [line.text for line in lines[start + 1 : end]]
        remarks = [one for one in remarks if log_status.REPLACED.match(one) or not _BULLET.match(one.lstrip())]
        status = log_status.replaced_in(remarks)
    first = _BULLET.sub("", source[start], count=1) if _BULLET.match(source[start]) else source[start]
    below = textwrap.dedent("\n".join(source[start + 1 : end]))
    return LogEntry(start, end, _title(words), f"{first}\n{below}".strip(), lines[start].above, date, status)


def _first_paragraph(lines: list[Line]) -> str:
    bullet = _BULLET.match(lines[0].text)
    found = [lines[0].text[bullet.end() if bullet else 0 :].strip()]
    for line in lines[1:10]:
        words = line.text.strip()
        if not words or words.startswith(("#", "**")) or _BULLET.match(words) or _FIELD.match(words):
            break
        found.append(words)
    return " ".join(found)


def _without_status(words: str) -> tuple[str, str]:
    if closing := log_status.REPLACED.search(words):
        return log_status.replaced_in([words]), words[: closing.start()].rstrip("*_ ") or words
    # Further on, "Rejected:" names the other options.
    if opening := _OPENING_STATUS.match(words):
        return opening[1], words[opening.end() :]
    is_struck = words.startswith("~~") and log_status.is_struck(words)
    return ("superseded" if is_struck else ""), words


def _title(words: str) -> str:
    """Take the bold words that open it, or else its first sentence."""
    if bold := _BOLD.match(words):
        return shortened(bold[1].rstrip(".: "))
    key = KEY.match(words)
    end = _SENTENCE_END.search(words, key.end() + 2 if key else 0)
    sentence = words[: end.start()] if end else words
    is_bracketed = sentence.startswith("[") and sentence.find("]") == len(sentence) - 1
    return shortened(sentence[1:-1] if is_bracketed else sentence) or words
