"""Choosing the part of a passage to show."""

import re
from collections.abc import Mapping
from functools import lru_cache

from afterchat.search import analysis, languages

WIDTH = 180
_LEAD = 40


def snippet(passage: str, language: str, weights: Mapping[frozenset[str], float]) -> str:
    """The stretch with the most of the query's weight in it, on one line."""
    text = " ".join(passage.split())
    if len(text) <= WIDTH:
        return text
    group_of = {term: group for group in weights for term in group}
    # A word has the beginning of its stem in it, which spares analysing most words.
    likely = re.compile("|".join(re.escape(term[:3]) for term in group_of) or "$^")
    matches, offset = [], 0
    for run in text.split(" "):
        if len(run) >= _LEAD or likely.search(analysis.fold(run)):
            # A passage of Chinese is one run, and would be kept for nothing.
            forms = (_forms if len(run) < _LEAD else _forms.__wrapped__)(run, language)
            matches += [(offset + at, group_of[form]) for form, at in forms.items() if form in group_of]
        offset += len(run) + 1

    def weight_from(first: int) -> float:
        return sum(weights[group] for group in {group for at, group in matches if 0 <= at - first < WIDTH - 2 * _LEAD})

    start = max((at for at, _ in matches), key=weight_from, default=0)
    start = max(0, min(start - _LEAD, len(text) - WIDTH))
    end = start + WIDTH
    if start:
        start = text.find(" ", start, start + _LEAD // 2) + 1 or start
    if end < len(text):
        end = max(text.rfind(" ", end - _LEAD // 2, end), 0) or end
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"


@lru_cache(maxsize=20_000)
def _forms(run: str, language: str) -> dict[str, int]:
    """The terms in a run of text without spaces, each with where it stands."""
    stemmers = {
        script: language if languages.can_stem(language, script) else default
        for script, default in languages.DEFAULTS.items()
    }
    return {form: at for at, word in analysis.spans(run) for form in analysis.forms(word, stemmers)}
