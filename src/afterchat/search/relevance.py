"""Whether any of the closest passages is about a text, or only the nearest by chance.

Something is always nearest, so this decides whether a hook speaks, and which heading a search gets. A passage stands
out if it beats the usual score, the mean of those that follow the best few, by a margin. The usual score is held
between two bounds, so that a store of three notes needs a real match too, and twenty notes on one subject do not hide
one another. The constants were chosen with the default model.
"""

import math
from collections.abc import Container, Mapping
from statistics import fmean
from typing import Literal, NamedTuple, TypeVar

K = TypeVar("K")
# What may be said of a search's hits. Where it is unsure, the answer is often among them, and often not.
Verdict = Literal["good", "unsure", "weak"]

# So many may stand out, from those that follow them up to the last that is compared.
MOST, COMPARED = 3, 12
_BY_WORDS = 0.3
# A text of fewer telling words has all of them in some passage by chance.
_ENOUGH_WORDS = 8
# What a project's passages score for being of one project, and what they exceed only by being about the text too.
_LEAST_USUAL, _MOST_USUAL = 0.35, 0.55
# A rule or a decision is worded more generally than the requests that it bears on, and costs more if it is missed.
_LEAST_USUAL_FOR_A_RULE = 0.27
# The more passages there are, the further the nearest stands out by chance.
_MARGIN_FOR_TEN_TIMES, _LEAST_MARGIN, _MOST_MARGIN = 0.085, 0.18, 0.28
_WITHOUT_A_VECTOR = 0.25
_MOST_OF_THE_WORDS = 2 / 3
# Hardly any answer scores less, however it is worded.
_LEAST_FOR_AN_ANSWER = 0.2
# About two sentences. A question may only hint at its subject, but a text of this length describes it.
_WORDS_OF_A_DESCRIPTION = 20


class Fit(NamedTuple):
    """How a passage fits a text, on scales that do not depend on where it was found."""

    # Its BM25 score as a share of the text's weight.
    words: float
    # From 0 for unrelated text to 1 for the same. None without a vector.
    closeness: float | None


def standing_out(fits: Mapping[K, Fit], words: int, passages: int, rules: Container[K] = ()) -> list[K]:
    """Give those that fit far better than the others, best first. Usually that is none.

    The text has so many telling `words`, and was compared with so many `passages`.
    """
    scores = {key: _score(fit, words) for key, fit in fits.items()}
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    others = [scores[key] for key in order[MOST:COMPARED]]
    margin = _margin(passages)

    def bar(key: K) -> float:
        least = _LEAST_USUAL_FOR_A_RULE if key in rules else _LEAST_USUAL
        return _between(least, fmean(others or [0]), _MOST_USUAL) + margin

    return [key for key in order[:MOST] if scores[key] > bar(key)]


def verdict(fits: Mapping[K, Fit], words: int, passages: int) -> Verdict:
    """Judge a search. Many answers do not stand out, so it takes more than that to call the hits weak."""
    # Whoever asks for some words is also answered by a passage that has them.
    if standing_out(fits, words, passages) or any(fit.words >= _MOST_OF_THE_WORDS for fit in fits.values()):
        return "good"
    scores = sorted((_score(fit, words) for fit in fits.values()), reverse=True)
    if not scores or scores[0] < _LEAST_FOR_AN_ANSWER:
        return "weak"
    lead = scores[0] - fmean(scores[MOST:COMPARED] or [0])
    if words >= _WORDS_OF_A_DESCRIPTION and lead <= _margin(passages):
        return "weak"
    return "unsure"


def _margin(passages: int) -> float:
    return _between(_LEAST_MARGIN, _MARGIN_FOR_TEN_TIMES * math.log10(max(passages, 1)), _MOST_MARGIN)


def _score(fit: Fit, words: int) -> float:
    shared = min(fit.words, 1) * min(words / _ENOUGH_WORDS, 1)
    return _WITHOUT_A_VECTOR + shared if fit.closeness is None else fit.closeness + _BY_WORDS * shared


def _between(least: float, value: float, most: float) -> float:
    return min(max(value, least), most)
