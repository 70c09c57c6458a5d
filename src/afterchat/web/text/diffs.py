"""A diff as the rows of a page."""

from itertools import groupby
from operator import itemgetter

# A text can have a million lines. Past so many, each run of added or removed ones is one row.
_MOST_DIFF_ROWS = 5000


def diff_rows(diff: str) -> list[tuple[str, str]]:
    kinds = {"@": "field", "+": "added", "-": "removed"}
    rows = ((kinds.get(line[0], "same"), line[3 if line[0] == "@" else 1 :]) for line in diff.split("\n") if line)
    if diff.count("\n") < _MOST_DIFF_ROWS:
        return list(rows)
    return [(kind, "\n".join(text for _, text in run)) for kind, run in groupby(rows, key=itemgetter(0))]
