"""How a log says that a decision does not hold, where it has no line `Status:`."""

import re
from collections.abc import Iterable

from afterchat.formats import adr_words
from afterchat.formats.list_items import plain
from afterchat.formats.log_entries import DATE, KEY

# A sentence that says only that the entry no longer holds.
REPLACED = re.compile(
    r"(?:^[-\s]*|[.;—–→] |~~ |\()[*_]*(?:(?:now |later )?(super[sc]eded(?: by [^.;()*]+|(?=[*_]*(?:[.,)]|$| on | \d))))"
    r"|since (replaced|reversed|reverted|super[sc]eded)(?=[.,)]| by ))",
    re.I,
)
_LABEL = re.compile(r"[(\[]([^()\[\]]+)[)\]]|\s[—–·-] ((?:super[sc]eded|deprecated|rejected)\b[^—–()]*)$", re.I)
_SUPERSEDED = re.compile(r"super[sc]eded(?! (?!by\b|on\b|in\b|see\b)[a-z])", re.I)
# A field of a heading such as "D-7 · Use Go · 2024-01-05 · proposed: ask the team".
_FIELD = re.compile(r" [·|] (\w+)(?::[^·|]*)?(?= [·|] |$)")
_SIGN = re.compile(rf"\s[—–-] ([{''.join(adr_words.SIGNS)}])\ufe0f?(?= \(|$)")
_STRUCK = re.compile(r"~~([^~]+)~~")
_BRACKETS = re.compile(r"\([^()]*\)")
_UNDECIDED = re.compile(r"\b(?:unresolved|outstanding|to be (?:made|decided|taken)|to (?:make|decide)|needed)\b", re.I)
_GROUP_WORDS = {"decisions", "questions", "ideas", "alternatives", "adrs", "options", "points", "issues", "items"}
_GROUP_WORDS |= {"and", "or", "still"}


def replaced_in(texts: Iterable[str]) -> str:
    """Find the status in a sentence such as "Superseded by D-7"."""
    for text in texts:
        if found := REPLACED.search(text):
            return found[1] or found[2]
    return ""


def off_title(title: str) -> tuple[str, str]:
    """Give a title without a label such as "(superseded by D-7)", and the status that the label gives."""
    for label in _LABEL.finditer(title):
        before = title[: label.start()]
        after = title[label.end() :]
        said = plain(label[1] or label[2]).strip("*_ ")
        words = adr_words.words_of(said)
        is_status = len(words) == 1 and adr_words.standing(words) not in (None, "accepted")
        # In "Remove the (deprecated) routes" it is a word of the title.
        is_apart = not _has_words(before) or not re.match(r"\s*\w", after)
        if (is_status and is_apart) or _SUPERSEDED.match(said):
            return before + after, said
    for field in _FIELD.finditer(title):
        if _has_words(title[: field.start()]) and adr_words.standing([field[1].lower()]):
            return title[: field.start()] + title[field.end() :], _unless_accepted(field[1])
    if sign := _SIGN.search(title):
        return title[: sign.start()] + title[sign.end() :], _unless_accepted(adr_words.SIGNS[sign[1]])
    if is_struck(title):
        return title, "superseded"
    # What is struck out of a title that holds would read as a part of it.
    return _STRUCK.sub("", title), ""


def _unless_accepted(status: str) -> str:
    """A heading keeps its "accepted" when a line below it comes to say that the decision is superseded."""
    return "" if adr_words.standing([status.lower()]) == "accepted" else status


def is_struck(title: str) -> bool:
    """Whether the decision is struck out. In "~~Weekly~~ Daily backups" only a word is corrected."""
    struck = _STRUCK.search(title)
    if not struck:
        return title.startswith("~~") or title.endswith("~~")
    is_whole = " " in struck[1] and not _has_words(title[: struck.start()])
    return is_whole or not re.match(r"\s*\w", title[struck.end() :])


def of_group(heading: str) -> str:
    """Give the status of all that is under a heading such as "Rejected ideas" or "Open questions"."""
    words = adr_words.words_of(_UNDECIDED.sub("undecided", _BRACKETS.sub("", heading)))
    standings = [adr_words.standing([word]) for word in words if word not in _GROUP_WORDS]
    # "Open source" is a topic, and "Active and superseded" has both kinds.
    if not standings or None in standings or "accepted" in standings:
        return ""
    return standings[0] or ""


def _has_words(opening: str) -> bool:
    """Whether the opening of a title has more than an id, a number or a date."""
    key = KEY.match(opening)
    return bool(adr_words.words_of(DATE.sub("", opening[key.end() if key else 0 :])))
