"""Finding a list's item again after its words have changed. Such an item has no id but `file:its-words`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

FORMATS = ("todo", "spec-kit", "ralph")
_FILLER = frozenset(["a", "an", "the", "to", "of", "for", "in", "on", "and", "our", "some", "all", "is", "be"])
_NEGATIONS = frozenset(["not", "no", "never", "don", "without", "remove", "revert", "undo", "test", "tests"])
# In a title this long, one other word leaves the task the same.
_LONG_WORDS = 7
_MOST_PAIRS = 250_000

Marks = Mapping[str, Collection[str]]


def pairs(new: Marks, gone: Marks) -> dict[str, str]:
    """Give each new id the id that has gone and that it is a rewording of. A wrong pair would hide a task."""
    by_file = defaultdict(list)
    for old in gone:
        by_file[old.rpartition(":")[0]].append((old, _words(old)))
    if len(new) * len(gone) > _MOST_PAIRS:
        return {}
    scored = []
    for one in new:
        words = _words(one)
        for old, old_words in by_file[one.rpartition(":")[0]] if ":" in one else ():
            if likeness := _likeness(words, old_words):
                scored.append((-likeness, -len(set(new[one]) & set(gone[old])), one, old))
    found: dict[str, str] = {}
    for *_, one, old in sorted(scored):
        if one not in found and old not in found.values():
            found[one] = old
    return found


def _words(source_id: str) -> frozenset[str]:
    words = frozenset(source_id.rpartition(":")[2].partition("~")[0].split("-"))
    return words - _FILLER or words


def _likeness(one: frozenset[str], other: frozenset[str]) -> float:
    """From 0, for another task, to 1. Words may be added, left out or respelled, but hardly replaced."""
    shorter, longer = sorted((one, other), key=len)
    if 2 * len(shorter) < len(longer) or (one ^ other) & _NEGATIONS:
        return 0
    missing = shorter - longer
    if len(missing) > 2:
        return 0
    replaced = [word for word in missing if not any(_is_respelled(word, new) for new in longer - shorter)]
    if replaced and (len(replaced) > 1 or len(shorter) < _LONG_WORDS or not replaced[0].isalpha()):
        return 0
    if len(shorter) == 1 and len(longer) > 1:
        return 0
    return (len(shorter) - len(replaced) - len(missing) / 10) / len(longer)


def _is_respelled(one: str, other: str) -> bool:
    # "Install" and "uninstall" are alike, but begin differently.
    is_alike = one.isalpha() and other.isalpha() and one[0] == other[0]
    return is_alike and SequenceMatcher(None, one, other).ratio() >= 0.8
