"""The notes whose paths cover a file. It is asked whenever a chat touches one, so the paths are kept in memory."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from afterchat.domain import scopes
from afterchat.domain.vocabulary import RULE_KINDS
from afterchat.ops.recall import renames
from afterchat.store.models import Event, Placement, Record
from afterchat.store.prepared import Prepared

_BINDING_KINDS = (*RULE_KINDS, "decision")
_last_naming = Prepared(lambda: Event.objects.filter(kind="paths_named").order_by("-number").values_list("hash")[:1])
_kinds = Prepared(
    lambda ids: Record.objects.filter(pk__in=ids, deleted_at=None).values_list("pk", "project", "kind"),
)


def notes_on(project: str, files: Sequence[str]) -> dict[int, str]:
    """Find the project's notes on these files, through renames, each with its file. The most exact come first.

    Some may be replaced.
    """
    if not (last := _last_naming.flat()):
        return {}
    by_start = _paths_by_start(last[0])
    moves = renames.of(project, last[0])
    matches = [
        (len(start), pk, file)
        for file in files
        for name in moves.names(file)
        for start in _starts_of(name.path)
        for pk, path in by_start.get(start, ())
        if scopes.covers([path], name.path) and (path != name.path or moves.means(name, pk))
    ]
    # The project is asked for afresh, since a note can move.
    kinds = {pk: kind for pk, key, kind in _kinds({pk for _, pk, _ in matches}) if key == project}
    ranked = [(exactness, kinds[pk] in _BINDING_KINDS, pk, file) for exactness, pk, file in matches if pk in kinds]
    found: dict[int, str] = {}
    for _, _, pk, file in sorted(ranked, reverse=True):
        found.setdefault(pk, file)
    return found


@lru_cache(maxsize=1)
def _paths_by_start(last_naming: str) -> dict[str, list[tuple[int, str]]]:
    """Group all notes' paths by what precedes any wildcard. Each change to them is an event, with a new hash."""
    found = defaultdict(list)
    for pk, paths in Placement.objects.exclude(written_at=None).exclude(paths=[]).values_list("pk", "paths"):
        for path in paths:
            fixed, *wild = re.split(r"[*?\[]", path)
            start = fixed.rpartition("/")[0] if wild else fixed
            found["" if start == "." else start].append((pk, path))
    return found


def _starts_of(file: str) -> Iterator[str]:
    while file:
        yield file
        file = file.rpartition("/")[0]
    yield ""
