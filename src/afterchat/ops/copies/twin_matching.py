"""Which records of one source here and one source there are the same item. Nothing here reads or writes a store.

A wrong pair hides a task, so it is worse than a duplicate. Two sheets both have a row 1, two repositories both have a
TODO.md that says "Write tests", and a source's name and path differ between machines. So first the two sources must
agree in enough of their records. Only then is weaker evidence taken for the rest, and what is still unsure is a doubt.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import timedelta
from functools import lru_cache
from itertools import product

from afterchat.ops.copies.imported_items import Item
from afterchat.ops.imports import rewording
from afterchat.ops.records import origins

# Theirs, and ours.
Pair = tuple[Item, Item]
Keys = Callable[[Item], Iterable[Hashable]]

# Two sources may well share this many records.
_BY_CHANCE = 2
_MOST_COMPARED = 40_000
# A shorter text may be only the columns that a row has left over.
_TELLING_CHARS = 40
# A shorter note may be mostly its template.
_TELLING_WORDS = 30
_ISSUE = re.compile(r"(?:[^\s/]+/\S+)?(#\d+)")
_ISSUE_OF_A_REPOSITORY = re.compile(r"[^\s/]+/\S+#\d+")
# Every sheet and every list counts from 1, and so does Backlog.md.
_COUNTED = re.compile(r"(?:.*:|task-)?#?[\d.]+", re.I)
# As in the lists of spec-kit and Ralph: tasks.md:T001, prd.json:US-001.
_NUMBER_IN_A_LIST = re.compile(r".*:(?:[A-Z]+-?)?\d[\d.]*[a-z]?(?:~\w+)?")
_TRACKER_KEY = re.compile(r"[A-Z][A-Z0-9]+-\d+")
# The number that a file's name begins with, unless it is a year.
_DECISION = re.compile(r"(?:adr[-_ ]?)?\d+[-_ ](?!\d)", re.I)
_NO_ID = "row-"
_SHEET = "csv"
# A source of any other format is most often a file of its repository.
_FROM_ELSEWHERE = (_SHEET, "github", "trello")
# A sheet gives times in the zone of whoever saved it.
_BETWEEN_ZONES = timedelta(days=2)
_HEADING = re.compile(r"\A\s*#.*")


class Comparison:
    def __init__(self, theirs: list[Item], ours: list[Item], known: list[Pair], *, are_apart: bool) -> None:
        """Take the records that have no twin yet, and the pairs that are known.

        `are_apart` says that the two stores have bound the project to different repositories.
        """
        self.theirs, self.ours, self.known = theirs, ours, known
        self.found: dict[Item, Item] = {}
        self._taken: set[Item] = set()
        self._same_ids = [pair for pair in self._sharing(_ids) if _are_of_one_place(*pair)]
        is_renumbered = any(_has_another_number(*pair) for pair in self._sharing(_titles))
        self._take(pair for pair in self._same_ids if _is_certain(*pair))
        certain = dict(self.found)
        self._take(pair for pair in self._same_ids if _agree(*pair))
        self._take(pair for pair in self._sharing(_titles) if _may_have_another_id(*pair))
        self._take(pair for pair in self._sharing(_texts) if _is_renamed_note(*pair))
        has_exact_pairs = bool(self.found or known)
        if has_exact_pairs:
            self._take(self._reworded())
        self.is_same_source = bool(known) or (has_exact_pairs and self._agree_enough(are_apart))
        if self.is_same_source:
            # Once an item has another number, no number says which item it is.
            in_place = (pair for pair in self._same_ids if not (is_renumbered and _is_numbered(pair[0])))
            self._take(pair for pair in in_place if _is_changed_in_place(*pair))
        else:
            self.found, self._taken = certain, set(certain.values())
        self._take(self._purged())

    def _left(self) -> tuple[list[Item], list[Item]]:
        theirs = [one for one in self.theirs if one not in self.found and not one.is_purged]
        return theirs, [one for one in self.ours if one not in self._taken and not one.is_purged]

    def _take(self, pairs: Iterable[Pair]) -> None:
        for theirs, ours in list(pairs):
            are_free = theirs not in self.found and ours not in self._taken
            if are_free and theirs.type == ours.type and not _are_rows_of_different_days(theirs, ours):
                self.found[theirs] = ours
                self._taken.add(ours)

    def _sharing(self, keys: Keys) -> Iterator[Pair]:
        """Pair those that are left by a key that only one on each side has."""
        theirs, ours = (_index(side, keys) for side in self._left())
        pairs = ((its[0], ours[key][0]) for key, its in theirs.items() if len(its) == len(ours.get(key, ())) == 1)
        return (pair for pair in dict.fromkeys(pairs) if pair[0].type == pair[1].type)

    def _reworded(self) -> Iterator[Pair]:
        theirs, ours = (_by_words(side) for side in self._left())
        found = rewording.pairs(dict.fromkeys(theirs, ()), dict.fromkeys(ours, ()))
        return ((theirs[one], ours[other]) for one, other in found.items())

    def _agree_enough(self, are_apart: bool) -> bool:
        count = len(self.found)
        sides = (self.theirs, self.ours)
        smaller, larger = sorted(sum(not one.is_purged for one in side) for side in sides)
        if self._has_started_over():
            return False
        if are_apart:
            # Two repositories that were made from one template have files that agree in nearly everything.
            return self.theirs[0].source.startswith(_FROM_ELSEWHERE) and count > _BY_CHANCE and 2 * count > larger
        if 2 * count > (smaller if count > _BY_CHANCE else larger):
            return True
        first = next(iter(self.found))
        was_undone = first.was_undone or self.found[first].was_undone
        if count == smaller and (count > 1 or first.type == "note" or was_undone):
            return True
        # Two filtered exports of a tracker may share few records, and then they agree on all of those.
        has_no_rival = all(self.found.get(theirs) is ours for theirs, ours in self._same_ids)
        has_own_ids = first.type == "task" and not _has_words_for_id(first)
        return has_no_rival and has_own_ids and (count > _BY_CHANCE or not _COUNTED.fullmatch(first.id))

    def _has_started_over(self) -> bool:
        """Whether the later file is a new one after the same pattern, such as next week's sheet.

        It has much open that was closed in the earlier one, and each has items that the other lacks.
        """
        reopened = sum(_is_reopened(*pair) for pair in self.found.items())
        return reopened > _BY_CHANCE and all(self._left())

    def _purged(self) -> Iterator[Pair]:
        """Pair those of which one is purged. Only its id is left, and in some formats only a digest of that."""
        if not any(one.is_purged for one in (*self.theirs, *self.ours)):
            return
        # With nothing left to compare, the name of the source must do, or a purged text would come back.
        is_erased = all(one.is_purged for one in self.ours) and self.theirs[0].source == self.ours[0].source
        ours = {name: one for one in self.ours for name in (one.id, origins.purged_id(one.id))}
        for one in self.theirs:
            other = ours.get(one.id) or ours.get(origins.purged_id(one.id))
            is_one = self.is_same_source or is_erased or _is_unique_id(one)
            if is_one and other and (one.is_purged or other.is_purged):
                yield one, other

    def doubts(self) -> Iterator[Pair]:
        """Give the pairs that may be the same item, the likeliest first."""
        left = self._left()
        their_titles, our_titles = (_index(side, _titles) for side in left)
        for title, namesakes in their_titles.items():
            named_alike = zip(namesakes, our_titles.get(title, ()), strict=False)
            yield from (pair for pair in named_alike if not all(map(_is_unique_id, pair)))
        # Where many ids are shared and their records differ, the sources are plainly two.
        may_be_one = self.is_same_source or len(self._same_ids) <= _BY_CHANCE
        for theirs, ours in self._same_ids:
            if may_be_one or _have_like_titles(theirs, ours):
                yield theirs, ours
        yield from (pair for pair in self._sharing(_texts) if not any(map(_is_listed, pair)))
        unnamed = [[one for one in side if one.type == "note" or _has_words_for_id(one)] for side in left]
        if len(unnamed[0]) * len(unnamed[1]) <= _MOST_COMPARED:
            pairs = product(unnamed[0], unnamed[1])
            pairs_of_a_place = (pair for pair in pairs if _place(pair[0]) == _place(pair[1]))
            yield from (pair for pair in pairs_of_a_place if _have_like_titles(*pair))
        if self.is_same_source and not self.known:
            yield from self._in_one_gap()

    def _in_one_gap(self) -> Iterator[Pair]:
        """Pair what follows the same record in both sources, as a line does that was written anew."""
        theirs = _gaps(self.theirs, self.found)
        ours = _gaps(self.ours, {one: one for one in self._taken})
        for after, its in theirs.items():
            if len(its) == len(ours[after]):
                yield from zip(its, ours[after], strict=True)


def _gaps(items: list[Item], paired: dict[Item, Item]) -> dict[Item | None, list[Item]]:
    found: dict[Item | None, list[Item]] = defaultdict(list)
    after = None
    for item in items:
        if item in paired:
            after = paired[item]
        elif _has_words_for_id(item):
            found[after].append(item)
    return found


def _index(items: list[Item], keys: Keys) -> dict[Hashable, list[Item]]:
    found = defaultdict(list)
    for item in items:
        for key in keys(item):
            found[key].append(item)
    return found


def _by_words(items: list[Item]) -> dict[str, Item]:
    """Give the lines of lists by ids that are made of their words. A line with a number has none of its own."""
    found: dict[str, Item] = {}
    for item in filter(_is_listed, items):
        if _is_numbered(item):
            found |= {f"{_place(item)}:{'-'.join(sorted(_words(title)))}": item for title in sorted(item.titles)}
        else:
            found[item.id] = item
    return found


def _ids(item: Item) -> list[Hashable]:
    # An export may leave out an issue's repository, and an import may start at another folder above a file.
    if issue := _ISSUE.fullmatch(item.id):
        return [item.id.casefold(), ("issue", issue[1])]
    return [item.id, ("file", item.id.rpartition("/")[2])] if item.type == "note" else [item.id]


def _titles(item: Item) -> list[Hashable]:
    return [*sorted(item.titles)]


def _texts(item: Item) -> list[Hashable]:
    return [*sorted(text for text in _bodies(item) if len(text) >= _TELLING_CHARS)]


def _bodies(item: Item) -> set[str]:
    return {_HEADING.sub("", text).strip() for text in item.texts}


def _place(item: Item) -> str:
    return item.id.rpartition(":")[0]


def _is_listed(item: Item) -> bool:
    """Whether it is a line of a list, whose id begins with the list's file."""
    place = _place(item)
    return item.type == "task" and ("." in place or "todo" in place.lower())


def _has_words_for_id(item: Item) -> bool:
    return _is_listed(item) or item.id.startswith(_NO_ID)


def _is_numbered(item: Item) -> bool:
    """Whether its id is a number that the source may give anew, as a sheet does after a row is removed."""
    is_a_number = _COUNTED.fullmatch(item.id) or _NUMBER_IN_A_LIST.fullmatch(item.id)
    return item.type == "task" and bool(is_a_number) and not _ISSUE.fullmatch(item.id)


def _has_another_number(one: Item, other: Item) -> bool:
    return _is_numbered(one) and _is_numbered(other) and one.id != other.id and _place(one) == _place(other)


def _is_reopened(one: Item, other: Item) -> bool:
    earlier, later = sorted((one, other), key=lambda item: item.saved)
    return 0 < earlier.saved < later.saved and earlier.is_closed_in_source and not later.is_closed_in_source


def _are_rows_of_different_days(one: Item, other: Item) -> bool:
    """Whether two sheets say that they were made on different days, as a weekly task is, or KAN-1 of two Jira sites."""
    are_dated_rows = all(item.source.startswith(_SHEET) and item.has_birthday for item in (one, other))
    return are_dated_rows and abs(one.created_at - other.created_at) > _BETWEEN_ZONES


def _is_unique_id(item: Item) -> bool:
    """Whether no other source in the world has its id."""
    return bool(_ISSUE_OF_A_REPOSITORY.fullmatch(item.id)) or item.source.startswith("trello")


def _are_of_one_place(one: Item, other: Item) -> bool:
    """Whether their ids, which end alike, can name the same issue or file."""
    shorter, longer = sorted((one.id.casefold(), other.id.casefold()), key=len)
    return shorter == longer or shorter.startswith("#") or longer.endswith(f"/{shorter}")


def _have_one_moment(one: Item, other: Item) -> bool:
    # Many tasks are made on one day, and the time of a note may be only that of its file.
    time = one.created_at
    return one.type == "task" and time == other.created_at and any((time.hour, time.minute, time.second))


def _is_certain(one: Item, other: Item) -> bool:
    if one.id.casefold() == other.id.casefold() and _is_unique_id(one) and _is_unique_id(other):
        return True
    is_counted = _has_words_for_id(one) or _COUNTED.fullmatch(one.id)
    return one.id == other.id and not is_counted and _have_one_moment(one, other)


def _agree(one: Item, other: Item) -> bool:
    """Whether two with the same id have the same content too."""
    if one.type == "note":
        # Its title is mostly its file's name again.
        return one.version == other.version or _have_like_texts(one, other)
    if not one.titles.isdisjoint(other.titles):
        return True
    return _have_one_moment(one, other) and _have_like_titles(one, other)


def _may_have_another_id(one: Item, other: Item) -> bool:
    """Whether two with the same title may be one, though their ids differ."""
    if _is_listed(one) and _is_listed(other):
        # A list that has moved keeps its old ids, but a version covers the file's present path.
        return _place(one) == _place(other) or one.version == other.version
    # Two rows that each have an id of their own are two tasks, whatever their titles.
    is_a_row = one.id.startswith(_NO_ID) or other.id.startswith(_NO_ID)
    return is_a_row and one.source.partition("-")[0] == other.source.partition("-")[0]


def _is_changed_in_place(one: Item, other: Item) -> bool:
    """Whether two with the same id in the same source are one. Two clones may each have given that id to a new task."""
    if one.type == "note" or _have_one_moment(one, other) or _have_like_titles(one, other):
        return True
    if not _is_listed(one) and not set(_texts(one)).isdisjoint(_texts(other)):
        return one.created_at == other.created_at or not (one.is_dated or other.is_dated)
    is_given_once = _TRACKER_KEY.fullmatch(one.id) or _ISSUE.fullmatch(one.id)
    was_made_apart = one.is_dated and other.is_dated and one.created_at != other.created_at
    return bool(is_given_once) and not one.id.startswith("TASK-") and not was_made_apart


def _is_renamed_note(one: Item, other: Item) -> bool:
    """Whether two with the same text are one decision record, whose file is named after its number and title."""
    number, other_number = (_DECISION.match(item.id.rpartition("/")[2]) for item in (one, other))
    return bool(one.type == "note" and number and other_number and number[0] == other_number[0])


@lru_cache(maxsize=1_000)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def _share(one: str, other: str) -> float:
    """From 0 to 1: how many of their words both have."""
    return len(_words(one) & _words(other)) / (len(_words(one) | _words(other)) or 1)


def _have_like_titles(one: Item, other: Item) -> bool:
    for title, other_title in product(one.titles, other.titles):
        shorter, longer = sorted((_words(title), _words(other_title)), key=len)
        if _share(title, other_title) > 0.5 or (len(shorter) > 1 and shorter <= longer):
            return True
    return False


def _have_like_texts(one: Item, other: Item) -> bool:
    for text, other_text in product(_bodies(one), _bodies(other)):
        is_long = len(_words(text)) >= _TELLING_WORDS
        if (text and text == other_text) or (is_long and _share(text, other_text) >= 0.7):
            return True
    return False
