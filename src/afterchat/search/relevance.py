"""Whether any of the closest passages is about a text, or only the nearest by chance."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple, TypeVar

K = TypeVar("K")


class Fit(NamedTuple):
    """How a passage fits a text, on scales that do not depend on where it was found."""

    # Its BM25 score as a share of the text's weight.
    words: float
    # From 0 for unrelated text to 1 for the same. None without a vector.
    closeness: float | None
    # How well its tokens match. None if the model's are not matched.
    tokens: float | None = None


def standing_out(fits: Mapping[K, Fit]) -> list[K]:
    """Give those that fit far better than the others, best first. Usually that is none."""
    scores = {key: (fit.closeness or 0) + 0.3 * fit.words for key, fit in fits.items()}
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    usual = fmean([scores[key] for key in order[3:12]] or [0.2])
    return [key for key in order[:3] if scores[key] - usual > 0.2]
