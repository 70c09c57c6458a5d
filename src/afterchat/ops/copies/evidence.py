"""What two imported records have in common, as evidence that they are the same item of one source."""

import re
from collections.abc import Hashable
from datetime import timedelta
from functools import lru_cache
from itertools import product

from afterchat.ops.copies.imported_items import Item

# A shorter text may be only the columns that a row has left over.
_TELLING_CHARS = 40
# A shorter note may be mostly its template.
_TELLING_WORDS = 30
_ISSUE = re.compile(r"(?:[^\s/]+/\S+)?(#\d+)")
_ISSUE_OF_A_REPOSITORY = re.compile(r"[^\s/]+/\S+#\d+")
# Every sheet and every list counts from 1, and so does Backlog.md.
COUNTED = re.compile(r"(?:.*:|task-)?#?[\d.]+", re.I)
# As in the lists of spec-kit and Ralph: tasks.md:T001, prd.json:US-001.
_NUMBER_IN_A_LIST = re.compile(r".*:(?:[A-Z]+-?)?\d[\d.]*[a-z]?(?:~\w+)?")
_TRACKER_KEY = re.compile(r"[A-Z][A-Z0-9]+-\d+")
# The number that a file's name begins with, unless it is a year.
_DECISION = re.compile(r"(?:adr[-_ ]?)?\d+[-_ ](?!\d)", re.I)
_NO_ID = "row-"
_SHEET = "csv"
# A sheet gives times in the zone of whoever saved it.
_BETWEEN_ZONES = timedelta(days=2)
_HEADING = re.compile(r"\A\s*#.*")


def ids_of(item: Item) -> list[Hashable]:
    # An export may leave out an issue's repository, and an import may start at another folder above a file.
    if issue := _ISSUE.fullmatch(item.id):
        return [item.id.casefold(), ("issue", issue[1])]
    return [item.id, ("file", item.id.rpartition("/")[2])] if item.type == "note" else [item.id]


def titles_of(item: Item) -> list[Hashable]:
    return [*sorted(item.titles)]


def texts_of(item: Item) -> list[Hashable]:
    return [*sorted(text for text in _bodies(item) if len(text) >= _TELLING_CHARS)]


def _bodies(item: Item) -> set[str]:
    return {_HEADING.sub("", text).strip() for text in item.texts}


def place_of(item: Item) -> str:
    return item.id.rpartition(":")[0]


def is_listed(item: Item) -> bool:
    """Whether it is a line of a list, whose id begins with the list's file."""
    place = place_of(item)
    return item.type == "task" and ("." in place or "todo" in place.lower())


def has_words_for_id(item: Item) -> bool:
    return is_listed(item) or item.id.startswith(_NO_ID)


def is_numbered(item: Item) -> bool:
    """Whether its id is a number that the source may give anew, as a sheet does after a row is removed."""
    is_a_number = COUNTED.fullmatch(item.id) or _NUMBER_IN_A_LIST.fullmatch(item.id)
    return item.type == "task" and bool(is_a_number) and not _ISSUE.fullmatch(item.id)


def has_another_number(one: Item, other: Item) -> bool:
    return is_numbered(one) and is_numbered(other) and one.id != other.id and place_of(one) == place_of(other)


def is_reopened(one: Item, other: Item) -> bool:
    earlier, later = sorted((one, other), key=lambda item: item.saved)
    return 0 < earlier.saved < later.saved and earlier.is_closed_in_source and not later.is_closed_in_source


def are_rows_of_different_days(one: Item, other: Item) -> bool:
    """Whether two sheets say that they were made on different days, as a weekly task is, or KAN-1 of two Jira sites."""
    are_dated_rows = all(item.source.startswith(_SHEET) and item.has_birthday for item in (one, other))
    return are_dated_rows and abs(one.created_at - other.created_at) > _BETWEEN_ZONES


def is_unique_id(item: Item) -> bool:
    """Whether no other source in the world has its id."""
    return bool(_ISSUE_OF_A_REPOSITORY.fullmatch(item.id)) or item.source.startswith("trello")


def are_of_one_place(one: Item, other: Item) -> bool:
    """Whether their ids, which end alike, can name the same issue or file."""
    shorter, longer = sorted((one.id.casefold(), other.id.casefold()), key=len)
    return shorter == longer or shorter.startswith("#") or longer.endswith(f"/{shorter}")


def _have_one_moment(one: Item, other: Item) -> bool:
    # Many tasks are made on one day, and the time of a note may be only that of its file.
    time = one.created_at
    return one.type == "task" and time == other.created_at and any((time.hour, time.minute, time.second))


def is_certain(one: Item, other: Item) -> bool:
    if one.id.casefold() == other.id.casefold() and is_unique_id(one) and is_unique_id(other):
        return True
    is_counted = has_words_for_id(one) or COUNTED.fullmatch(one.id)
    return one.id == other.id and not is_counted and _have_one_moment(one, other)


def agree(one: Item, other: Item) -> bool:
    """Whether two with the same id have the same content too."""
    if one.type == "note":
        # Its title is mostly its file's name again.
        return one.version == other.version or _have_like_texts(one, other)
    if not one.titles.isdisjoint(other.titles):
        return True
    return _have_one_moment(one, other) and have_like_titles(one, other)


def may_have_another_id(one: Item, other: Item) -> bool:
    """Whether two with the same title may be one, though their ids differ."""
    if is_listed(one) and is_listed(other):
        # A list that has moved keeps its old ids, but a version covers the file's present path.
        return place_of(one) == place_of(other) or one.version == other.version
    # Two rows that each have an id of their own are two tasks, whatever their titles.
    is_a_row = one.id.startswith(_NO_ID) or other.id.startswith(_NO_ID)
    return is_a_row and one.source.partition("-")[0] == other.source.partition("-")[0]


def is_changed_in_place(one: Item, other: Item) -> bool:
    """Whether two with the same id in the same source are one. Two clones may each have given that id to a new task."""
    if one.type == "note" or _have_one_moment(one, other) or have_like_titles(one, other):
        return True
    if not is_listed(one) and not set(texts_of(one)).isdisjoint(texts_of(other)):
        return one.created_at == other.created_at or not (one.is_dated or other.is_dated)
    is_given_once = _TRACKER_KEY.fullmatch(one.id) or _ISSUE.fullmatch(one.id)
    was_made_apart = one.is_dated and other.is_dated and one.created_at != other.created_at
    return bool(is_given_once) and not one.id.startswith("TASK-") and not was_made_apart


def is_renamed_note(one: Item, other: Item) -> bool:
    """Whether two with the same text are one decision record, whose file is named after its number and title."""
    number, other_number = (_DECISION.match(item.id.rpartition("/")[2]) for item in (one, other))
    return bool(one.type == "note" and number and other_number and number[0] == other_number[0])


@lru_cache(maxsize=1_000)
def words_of(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def _share(one: str, other: str) -> float:
    """From 0 to 1: how many of their words both have."""
    return len(words_of(one) & words_of(other)) / (len(words_of(one) | words_of(other)) or 1)


def have_like_titles(one: Item, other: Item) -> bool:
    for title, other_title in product(one.titles, other.titles):
        shorter, longer = sorted((words_of(title), words_of(other_title)), key=len)
        if _share(title, other_title) > 0.5 or (len(shorter) > 1 and shorter <= longer):
            return True
    return False


def _have_like_texts(one: Item, other: Item) -> bool:
    for text, other_text in product(_bodies(one), _bodies(other)):
        is_long = len(words_of(text)) >= _TELLING_WORDS
        if (text and text == other_text) or (is_long and _share(text, other_text) >= 0.7):
            return True
    return False
