"""Choosing the part of a passage to show: the sentence that matched, and what follows it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from afterchat.search import analysis, languages

WIDTH = 180
_LEAD = 40
# A full stop ends no sentence after a list's number, or before a small letter, as in "e.g. this".
_SENTENCE_END = re.compile(r"""(?<!^\d)(?<!^\d\d)[.!?।؟]["'”’»)*_]*[ \t]+(?![a-z])|[。！？]|\n""", re.MULTILINE)
# Prose is often wrapped by hand, in the middle of a sentence.
_SHORTEST_WRAPPED_LINE = 60

# One of the query's words, as all the terms that stand for it.
Word = frozenset[str]
Weights = Mapping[Word, float]


class Sentence(NamedTuple):
    start: int
    end: int
    # The query's words that it has, each with its offset in the passage.
    matches: list[tuple[int, Word]]

    @property
    def words(self) -> set[Word]:
        return {word for _, word in self.matches}


class Snippet(NamedTuple):
    text: str
    # The sentence in it that matched, if one did.
    match: str | None = None


def sentences(passage: str, language: str, weights: Weights, *, by_line: bool = False) -> list[Sentence]:
    """Cut a passage into sentences. With `by_line`, as for a log or code, none goes on in the next line."""
    ends = [one.end() for one in _SENTENCE_END.finditer(passage) if by_line or not _is_wrapped(passage, one.start())]
    matches = _matches(passage, language, weights)
    found = []
    for start, end in zip([0, *ends], [*ends, len(passage)], strict=True):
        if passage[start:end].strip():
            found.append(Sentence(start, end, [(at, word) for at, word in matches if start <= at < end]))
    return found


def _is_wrapped(passage: str, at: int) -> bool:
    if passage[at] != "\n":
        return False
    line = passage[passage.rfind("\n", 0, at) + 1 : at].rstrip()
    is_unfinished = len(line) >= _SHORTEST_WRAPPED_LINE and line[-1] not in ".!?:|"
    return is_unfinished and passage[at:].lstrip("\n ")[:1].islower()


def words_in(text: str, language: str, weights: Weights) -> set[Word]:
    return {word for _, word in _matches(text, language, weights)}


def weight_of(words: set[Word], weights: Weights) -> float:
    # In the query's order, so that equal sets have exactly equal sums.
    return sum(weight for word, weight in weights.items() if word in words)


def best_by_words(found: list[Sentence], weights: Weights) -> Sentence | None:
    """Choose the sentence with the most of the query's weight. Of equals, that whose words stand closest together."""

    def fit(sentence: Sentence) -> tuple[float, int]:
        places = {word: at for at, word in sentence.matches}.values()
        return weight_of(sentence.words, weights), min(places) - max(places)

    return max((one for one in found if one.matches), key=fit, default=None)


def by_words(passage: str, language: str, weights: Weights) -> Snippet:
    return snippet(passage, best_by_words(sentences(passage, language, weights), weights), weights)


def snippet(passage: str, sentence: Sentence | None, weights: Weights) -> Snippet:
    """Show a passage on one line, from this sentence on. A short passage is shown whole."""
    whole = _on_one_line(passage)
    if sentence is None:
        return Snippet(_shortened(whole))
    start = _start_in(passage, sentence, weights)
    match = _shortened(_on_one_line(passage[start : sentence.end]), ending="")
    if len(whole) <= WIDTH:
        return Snippet(whole, match)
    rest = _shortened(_on_one_line(passage[start:]), at_least=len(match))
    return Snippet(f"…{rest}" if passage[:start].strip() else rest, match)


def _start_in(passage: str, sentence: Sentence, weights: Weights) -> int:
    """Say where to begin. Of a sentence that is too long, the stretch with the most of the query's weight is shown."""
    if len(_on_one_line(passage[sentence.start : sentence.end])) <= WIDTH:
        return sentence.start

    def weight_from(first: int) -> float:
        return weight_of({word for at, word in sentence.matches if 0 <= at - first < WIDTH - 2 * _LEAD}, weights)

    start = max((at for at, _ in sentence.matches), key=weight_from, default=sentence.start) - _LEAD
    if start <= sentence.start:
        return sentence.start
    return passage.find(" ", start, start + _LEAD // 2) + 1 or start


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _shortened(text: str, ending: str = "…", at_least: int = 0) -> str:
    if len(text) <= WIDTH:
        return text
    between_words = text.rfind(" ", max(WIDTH - _LEAD // 2, at_least), WIDTH + 1)
    return text[: between_words if between_words > 0 else WIDTH] + ending


def _matches(text: str, language: str, weights: Weights) -> list[tuple[int, Word]]:
    word_of = {term: word for word in weights for term in word}
    # A word has the beginning of its stem in it, which spares analysing most words.
    likely = re.compile("|".join(re.escape(term[:3]) for term in word_of) or "$^")
    found = []
    for one in re.finditer(r"\S+", text):
        run = one[0]
        if len(run) >= _LEAD or likely.search(analysis.fold(run)):
            # A passage of Chinese is one run, and would be kept for nothing.
            forms = (_forms if len(run) < _LEAD else _forms.__wrapped__)(run, language)
            found += [(one.start() + at, word_of[form]) for at, form in forms if form in word_of]
    return found


@lru_cache(maxsize=20_000)
def _forms(run: str, language: str) -> list[tuple[int, str]]:
    """The terms in a run of text without spaces, each with where it stands."""
    stemmers = {
        script: language if languages.can_stem(language, script) else default
        for script, default in languages.DEFAULTS.items()
    }
    return [(at, form) for at, word in analysis.spans(run) for form in analysis.forms(word, stemmers)]
