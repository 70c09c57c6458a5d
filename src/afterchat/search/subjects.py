"""Whether two notes are on one subject, or say the same. docs/measurements.md has the hits and false alarms.

Meaning alone cannot tell: "Logs are kept for 90 days" is closer to "Backups are kept for 90 days" than to "Reduce log
retention to 30 days". So the titles must also agree in the words that are left without the choice that each makes.
This judges two notes by themselves. `comparison.py` finds more pairs, by how they stand among the others.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from afterchat.search import analysis, languages

if TYPE_CHECKING:
    from afterchat.search.meaning.model import Vector

Likeness = Literal["same_subject", "duplicate"]

# The titles' agreement and the closeness of meaning, added up.
_SAME_SUBJECT = 1.05
# Closeness, with the help of shared words.
_DUPLICATE, _HELP = 0.85, 0.3
# Where meaning is not known: the titles' agreement, and the share of all words.
_SAME_SUBJECT_BY_WORDS, _DUPLICATE_BY_WORDS = 0.65, 0.55
# The share of an older decision's subject that a newer one has, and the closeness of meaning, added up.
_TAKEN_UP = 1.35

_NUMBER = re.compile(r"(?<![\w.])v?(\d+(?:[.,]\d+)*)|\b(one|two|three|four|five|six|seven|eight|nine|ten|twelve)\b")
_VERSION = re.compile(r"\s[v>=]*\d+\.\d+")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|stop|drop)\b|n['\u2019]t\b", re.IGNORECASE)
# Neither a decision's serial number nor its reason says what it is about.
_SERIAL = re.compile(r"^\W*(?:(?:adr|decision|rfc)\W*\d+|\d+[.:)](?=\s))", re.IGNORECASE)
_REASON = re.compile(r"\s(?:because|since|so that|due to)\s|,\s(?:as|so|which)\s", re.IGNORECASE)
# English words that make a choice or measure it, whatever it is about.
_CHOOSING = """
    adopt adr allow always baseline bump change choose chose chosen decide decision default drop enough floor go
    instead keep kept later least longer lower lowest make max maximum min minimum migrate move must need never new
    newer newest now old older oldest only prefer raise reduce replace require rule set shall should stay stop store
    support switch target use version via
    one two three four five six seven eight nine ten twelve second minute hour day week month year time ms kb mb gb
"""
_CHOOSING_ROOTS = frozenset(analysis.root(word, "english") for word in _CHOOSING.split())


class Words(NamedTuple):
    stems: frozenset[str]
    # Those that have a capital within a sentence, as the products have that a decision chooses between.
    names: frozenset[str]
    numbers: frozenset[str]


@lru_cache(maxsize=4096)
def _words_of(text: str) -> Words:
    written = analysis.words(text)
    language_of = languages.detect(word.lower() for word in written)
    stop_words = set[str]().union(*(languages.STOP_WORDS.get(language, ()) for language in language_of.values()))
    stems, names = set(), set()
    for place, word in enumerate(written):
        if word[0].isdigit() or word.lower() in stop_words:
            continue
        stem = analysis.root(word, language_of.get(languages.script_of(word[0]), ""))
        if stem in _CHOOSING_ROOTS:
            continue
        stems.add(stem)
        within_the_sentence = word if place else word[1:]
        if within_the_sentence != within_the_sentence.lower():
            names.add(stem)
    numbers = (digits or numeral for digits, numeral in _NUMBER.findall(text.lower()))
    return Words(frozenset(stems), frozenset(names), frozenset(numbers))


@lru_cache(maxsize=8192)
def subject_of(title: str) -> Words:
    """Give the words of a title that say what it is about."""
    return _words_of(_REASON.split(_SERIAL.sub("", title), maxsplit=1)[0])


@dataclass
class Note:
    id: int
    title: str
    # The start of its body.
    text: str
    # Whether it settles something, so that another on its subject may contradict it.
    decides: bool
    vector: "Vector | None" = None
    # What a cosine of 0 with its vector comes to as closeness.
    zero: float = 0
    is_from_modernbert: bool = False
    # Its first passage as the index has it, which saves analysing it again.
    indexed: analysis.Analysed | None = None

    @cached_property
    def passage(self) -> analysis.Analysed:
        return self.indexed or analysis.analyse(self.text, self.title)

    @cached_property
    def terms(self) -> set[str]:
        return set(self.passage.terms)

    @cached_property
    def subject(self) -> Words:
        return subject_of(self.title)

    @cached_property
    def words(self) -> Words:
        return _words_of(f"{_SERIAL.sub('', self.title)}\n{self.text}")


def closeness(one: Note, other: Note) -> float | None:
    if one.vector is None or other.vector is None:
        return None
    zero = (one.zero + other.zero) / 2
    return zero + float(one.vector @ other.vector) * (1 - zero)


def likeness(one: Note, other: Note) -> tuple[Likeness, float] | None:
    """Say how two notes are alike, if they are, and how strongly. Strengths serve only to sort pairs."""
    close = closeness(one, other)
    both_decide = one.decides and other.decides
    if close is not None and not both_decide and close + _HELP < _DUPLICATE:
        return None
    shared = _shared_words(one.words, other.words)
    agreement = _agreement(one, other) if both_decide else 0
    if close is None:
        is_duplicate = shared >= _DUPLICATE_BY_WORDS
        is_same_subject = agreement >= _SAME_SUBJECT_BY_WORDS
    else:
        is_duplicate = close + _HELP * shared >= _DUPLICATE
        is_same_subject = close + agreement >= _SAME_SUBJECT
    strength = agreement + (shared if close is None else close)
    if is_duplicate and not differ_in_a_value(one, other):
        return "duplicate", strength
    return ("same_subject", strength) if is_same_subject else None


def takes_up(newer: Note, older: Note) -> bool:
    """Whether a decision that is like an older one repeats it, or speaks of all or nearly all of its subject.

    Closeness cannot tell that. "No runtime dependencies" is as close to "Minimum Python version is 3.9" as most
    reversals are to what they reverse, and in a small project nothing else is closer.
    """
    alike = likeness(older, newer)
    if alike and alike[0] == "duplicate":
        return True
    # Whatever builds on "Use PostgreSQL" has all of that subject.
    if len(older.subject.stems) < (1 if older.subject.numbers else 2):
        return False
    covered = _covered(older, newer)
    close = closeness(older, newer)
    return covered == 1 if close is None else covered + close >= _TAKEN_UP


def one_names_the_other(one: Note, other: Note) -> bool:
    """Whether a word of one's subject is in the other, outside its subject. A reason often names what is replaced."""
    return any(
        not named.subject.stems.isdisjoint(naming.words.stems - naming.subject.stems)
        for named, naming in ((one, other), (other, one))
    )


def _shared_words(one: Words, other: Words) -> float:
    # As if each had one more word, which is not shared: two of three words are no evidence, but twenty of thirty are.
    return len(one.stems & other.stems) / ((len(one.stems) + len(other.stems)) / 2 + 1)


def _agreement(one: Note, other: Note) -> float:
    if one.subject.stems.isdisjoint(other.subject.stems):
        return 0
    agreement = math.sqrt(_covered(one, other) * _covered(other, one))
    # Two versions of one thing are a conflict, however much else the titles say.
    if one.subject.numbers != other.subject.numbers and _versioned(one.title) & _versioned(other.title):
        return max(agreement, _SAME_SUBJECT_BY_WORDS)
    return agreement


@lru_cache(maxsize=8192)
def _versioned(title: str) -> frozenset[str]:
    """Find what the title gives a version of: the last telling word before each number such as 3.11."""
    found: set[str] = set()
    for version in _VERSION.finditer(title):
        before = (_words_of(word).stems for word in reversed(title[: version.start()].split()))
        found |= next(filter(None, before), set())
    return frozenset(found)


def _covered(one: Note, other: Note) -> float:
    """The share of one title's subject that the other note has. To give a figure at all counts as one more word."""
    lacks_a_figure = bool(one.subject.numbers) and not other.subject.numbers
    return len(one.subject.stems & other.words.stems) / (len(one.subject.stems) + lacks_a_figure)


def differ_in_a_value(one: Note, other: Note) -> bool:
    """Whether each has a figure or a name of its own, or one denies the other. Such notes are close in every way."""
    if one.words.numbers - other.words.numbers and other.words.numbers - one.words.numbers:
        return True
    is_one_claim = one.subject.stems <= other.subject.stems or other.subject.stems <= one.subject.stems
    if is_one_claim and bool(_NEGATION.search(one.title)) != bool(_NEGATION.search(other.title)):
        return True
    return bool(one.subject.names - other.subject.stems and other.subject.names - one.subject.stems)
