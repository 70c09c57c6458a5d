"""Which commits the index lacks, and which it should no longer have. Both follow from parents and clones' tips.

A commit is held by a clone that has it as a tip, or by a stored child. So clones need not agree with one another, and a
report that is cut short or comes twice leaves nothing wrong.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from afterchat.store.index.commits import rows
from afterchat.store.models import Clone, Commit, CommitIndex, CommitParent
from afterchat.store.prepared import Prepared

# So that writers never wait long. The rest stay loose, for the next call.
_REMOVED_AT_ONCE = 500
_stored = Prepared(lambda hashes: Commit.objects.filter(hash__in=hashes).values_list("project", "hash", "pk"))
_commit = Prepared(
    lambda project, name: Commit.objects.filter(project=project, hash=name).values_list("pk", "committed_at")
)
_children = Prepared(
    lambda project, name: CommitParent.objects.filter(project=project, hash=name).values_list("commit")
)
_parents = Prepared(lambda pk: CommitParent.objects.filter(commit=pk).values_list("hash"))


def stored(project: str, hashes: Collection[str]) -> dict[str, int]:
    """Give the id of each of these that is stored."""
    # With the project in the query, SQLite may read all of its commits.
    return {name: pk for its_project, name, pk in _stored(hashes) if its_project == project}


def settle(index: CommitIndex, named: Mapping[str, int], let_go: Collection[str]) -> bool:
    """Bring the gaps up to date, and remove what nothing holds. Returns whether more can be removed at once.

    `named` has the new tips and parents, each with the latest time that it can have. `let_go` may be held no longer.
    """
    tips = {
        tip
        for its_tips in Clone.objects.filter(project=index.project).values_list("tips", flat=True)
        for tip in its_tips
    }
    gaps = index.gaps | dict(named)
    present = stored(index.project, list(gaps))
    index.gaps = _still_held(index, {name: time for name, time in gaps.items() if name not in present}, tips)
    removed, is_cut_short = _remove_loose(index, [*index.loose, *let_go], tips)
    if removed:
        before = len(index.gaps)
        index.gaps = _still_held(index, index.gaps, tips)
        index.shallow = sorted(stored(index.project, index.shallow))
        # A gap that has gone may have kept others waiting.
        is_cut_short = is_cut_short or (len(index.gaps) < before and bool(index.loose))
    return is_cut_short


def may_remove(index: CommitIndex) -> bool:
    """Whether there are loose commits that wait for no gap."""
    return bool(index.loose) and not index.gaps


def _still_held(index: CommitIndex, gaps: Mapping[str, int], tips: set[str]) -> dict[str, int]:
    return {name: time for name, time in gaps.items() if name in tips or _children(index.project, name)}


def _remove_loose(index: CommitIndex, loose: list[str], tips: set[str]) -> tuple[bool, bool]:
    """Remove the commits that nothing holds. Returns whether there were any, and whether it stopped early."""
    doomed: set[int] = set()
    waiting = set()
    while loose and len(doomed) < _REMOVED_AT_ONCE:
        name = loose.pop()
        found = None if name in tips else _commit.first(index.project, name)
        if not found or found[0] in doomed or not doomed.issuperset(_children.flat(index.project, name)):
            continue
        pk, committed_at = found
        if _may_lie_behind_a_gap(index, committed_at):
            waiting.add(name)
        else:
            doomed.add(pk)
            loose += _parents.flat(pk)
    rows.remove(index, doomed)
    index.loose = sorted({*waiting, *loose})
    return bool(doomed), bool(loose)


def _may_lie_behind_a_gap(index: CommitIndex, committed_at: datetime) -> bool:
    """After a long pull, the old tip has no child until all that is new has been read.

    With a wrong clock, a commit may go that should have stayed. It is then a gap itself, and is read again.
    """
    return any(committed_at.timestamp() <= latest for latest in index.gaps.values())
