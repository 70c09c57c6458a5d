"""Searching a huge text by words.

As passages, 500 MB of log would be 600,000 rows and several times its own size. A block is some eighty passages, of
which only the set of terms is kept; the passage is found in it again when it is asked for.
"""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise

from afterchat.search import analysis, chunks, languages

SIZE = 64 * 1024
# A block's terms and passages run on into the next, so that a sentence that lies across the cut is in one.
OVERLAP = 300
_LANGUAGE_SAMPLE = 2000
_IDENTIFIER = re.compile(r"[0-9a-z]*[0-9][0-9a-z]*").fullmatch


def pairs(words: list[str]) -> set[str]:
    """The pairs of neighbouring words, less numbers and ids. A log's blocks share all words, but not sentences."""
    return {f"{analysis.fold(one)}#{analysis.fold(other)}" for one, other in set(pairwise(filter(str.isalpha, words)))}


def share_of_pairs(wanted: set[str], terms: str) -> float:
    """How many of a query's pairs a passage has, by its terms."""
    return len(wanted & pairs(analysis.in_order(terms))) / len(wanted) if wanted else 0


def analyse(text: str) -> tuple[set[str], str]:
    """A block's terms, and its language."""
    written = analysis.words(text)
    distinct = set(written)
    # Ids are most of a log's distinct words, and have no other forms.
    terms = set(filter(_IDENTIFIER, distinct))
    others = distinct - terms
    language_of = languages.detect(word.lower() for word in sorted(others)[:: len(others) // _LANGUAGE_SAMPLE + 1])
    for word in others:
        terms.update(analysis.forms(word, language_of))
    return terms | pairs(written), next(iter(language_of.values()), "")


def pattern(literal: str) -> re.Pattern[str]:
    """A pattern that finds the literal in a text in folded case."""
    return re.compile(r"\s+".join(map(re.escape, literal.casefold().split())))


def likeliest(
    text: str, weights: Mapping[frozenset[str], float], patterns: Collection[re.Pattern[str]], most: int
) -> list[tuple[int, int]]:
    """The spans of the passages that are worth analysing."""
    # A stem may end in a letter that its word lacks, as happi does. A number must stand whole: 12 is in every line.
    probes = [(re.compile("|".join(map(_probe, group))), weight) for group, weight in weights.items()]

    def likelihood(span: tuple[int, int]) -> tuple[int, float]:
        plain = chunks.passage(text, *span).indexed.casefold()
        folded = plain if plain.isascii() else analysis.fold.__wrapped__(plain.replace(" ", "\n"))
        found = sum(weight for probe, weight in probes if probe.search(folded))
        return sum(bool(one.search(plain)) for one in patterns), found

    return sorted(chunks.spans(text), key=likelihood, reverse=True)[:most]


def _probe(term: str) -> str:
    if "#" in term[:-1]:
        return r"\W+(?:\w*\d\w*\W+){0,3}".join(map(re.escape, term.split("#")))
    if term.isdigit():
        return rf"{term}(?<!\d{term})(?!\d)"
    return re.escape(term[:-1] if len(term) > 4 and term.isalpha() else term)
