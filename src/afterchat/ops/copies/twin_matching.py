"""Which records of one source here and one source there are the same item. Nothing here reads or writes a store.

A wrong pair hides a task, so it is worse than a duplicate. Two sheets both have a row 1, two repositories both have a
TODO.md that says "Write tests", and a source's name and path differ between machines. So first the two sources must
agree in enough of their records. Only then is weaker evidence taken for the rest, and what is still unsure is a doubt.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import product

from afterchat.ops.copies import evidence
from afterchat.ops.copies.imported_items import Item
from afterchat.ops.imports import rewording
from afterchat.ops.records import origins

# Theirs, and ours.
Pair = tuple[Item, Item]
Keys = Callable[[Item], Iterable[Hashable]]

# Two sources may well share this many records.
_BY_CHANCE = 2
_MOST_COMPARED = 40_000
# A source of any other format is most often a file of its repository.
_FROM_ELSEWHERE = ("csv", "github", "trello")


class Comparison:
    def __init__(self, theirs: list[Item], ours: list[Item], known: list[Pair], *, are_apart: bool) -> None:
        """Take the records that have no twin yet, and the pairs that are known.

        `are_apart` says that the two stores have bound the project to different repositories.
        """
        self.theirs, self.ours, self.known = theirs, ours, known
        self.found: dict[Item, Item] = {}
        self._taken: set[Item] = set()
        self._same_ids = [pair for pair in self._sharing(evidence.ids_of) if evidence.are_of_one_place(*pair)]
        is_renumbered = any(evidence.has_another_number(*pair) for pair in self._sharing(evidence.titles_of))
        self._take(pair for pair in self._same_ids if evidence.is_certain(*pair))
        certain = dict(self.found)
        self._take(pair for pair in self._same_ids if evidence.agree(*pair))
        self._take(pair for pair in self._sharing(evidence.titles_of) if evidence.may_have_another_id(*pair))
        self._take(pair for pair in self._sharing(evidence.texts_of) if evidence.is_renamed_note(*pair))
        has_exact_pairs = bool(self.found or known)
        if has_exact_pairs:
            self._take(self._reworded())
        self.is_same_source = bool(known) or (has_exact_pairs and self._agree_enough(are_apart))
        if self.is_same_source:
            # Once an item has another number, no number says which item it is.
            in_place = (pair for pair in self._same_ids if not (is_renumbered and evidence.is_numbered(pair[0])))
            self._take(pair for pair in in_place if evidence.is_changed_in_place(*pair))
        else:
            self.found, self._taken = certain, set(certain.values())
        self._take(self._purged())

    def _left(self) -> tuple[list[Item], list[Item]]:
        theirs = [one for one in self.theirs if one not in self.found and not one.is_purged]
        return theirs, [one for one in self.ours if one not in self._taken and not one.is_purged]

    def _take(self, pairs: Iterable[Pair]) -> None:
        for theirs, ours in list(pairs):
            are_free = theirs not in self.found and ours not in self._taken
            if are_free and theirs.type == ours.type and not evidence.are_rows_of_different_days(theirs, ours):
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
        has_own_ids = first.type == "task" and not evidence.has_words_for_id(first)
        return has_no_rival and has_own_ids and (count > _BY_CHANCE or not evidence.COUNTED.fullmatch(first.id))

    def _has_started_over(self) -> bool:
        """Whether the later file is a new one after the same pattern, such as next week's sheet.

        It has much open that was closed in the earlier one, and each has items that the other lacks.
        """
        reopened = sum(evidence.is_reopened(*pair) for pair in self.found.items())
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
            is_one = self.is_same_source or is_erased or evidence.is_unique_id(one)
            if is_one and other and (one.is_purged or other.is_purged):
                yield one, other

    def doubts(self) -> Iterator[Pair]:
        """Give the pairs that may be the same item, the likeliest first."""
        left = self._left()
        their_titles, our_titles = (_index(side, evidence.titles_of) for side in left)
        for title, namesakes in their_titles.items():
            named_alike = zip(namesakes, our_titles.get(title, ()), strict=False)
            yield from (pair for pair in named_alike if not all(map(evidence.is_unique_id, pair)))
        # Where many ids are shared and their records differ, the sources are plainly two.
        may_be_one = self.is_same_source or len(self._same_ids) <= _BY_CHANCE
        for theirs, ours in self._same_ids:
            if may_be_one or evidence.have_like_titles(theirs, ours):
                yield theirs, ours
        yield from (pair for pair in self._sharing(evidence.texts_of) if not any(map(evidence.is_listed, pair)))
        unnamed = [[one for one in side if one.type == "note" or evidence.has_words_for_id(one)] for side in left]
        if len(unnamed[0]) * len(unnamed[1]) <= _MOST_COMPARED:
            pairs = product(unnamed[0], unnamed[1])
            pairs_of_a_place = (pair for pair in pairs if evidence.place_of(pair[0]) == evidence.place_of(pair[1]))
            yield from (pair for pair in pairs_of_a_place if evidence.have_like_titles(*pair))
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
        elif evidence.has_words_for_id(item):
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
    for item in filter(evidence.is_listed, items):
        if evidence.is_numbered(item):
            found |= {
                f"{evidence.place_of(item)}:{'-'.join(sorted(evidence.words_of(title)))}": item
                for title in sorted(item.titles)
            }
        else:
            found[item.id] = item
    return found
