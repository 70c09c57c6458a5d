"""Storing, changing and removing commits. Call these inside `writing`, and then save the index's row."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from afterchat.store import engine
from afterchat.store.index.commits import words
from afterchat.store.models import Commit, CommitIndex, CommitParent, CommitPath, CommitVector


class New(NamedTuple):
    commit: Commit
    parents: list[str]
    # Each path that it changed, with the earlier name of one that it renamed.
    paths: dict[str, str]


def add(index: CommitIndex, new: Sequence[New]) -> None:
    """Store commits that have been analysed."""
    if not new:
        return
    commits = Commit.objects.bulk_create(one.commit for one in new)
    words.add(commits)
    CommitParent.objects.bulk_create(
        CommitParent(commit_id=one.commit.pk, project=index.project, hash=parent)
        for one in new
        for parent in one.parents
    )
    CommitPath.objects.bulk_create(
        CommitPath(commit_id=one.commit.pk, project=index.project, path=path, renamed_from=earlier)
        for one in new
        for path, earlier in one.paths.items()
    )
    _count(index, commits, 1)


def remove(index: CommitIndex, ids: Collection[int]) -> None:
    if not ids:
        return
    doomed = Commit.objects.filter(pk__in=engine.ids(ids))
    old = list(doomed.only("terms", "length", "language"))
    words.remove(old)
    doomed.only("pk").delete()
    _count(index, old, -1)
    mark_vectors_changed(index)


def rewrite(index: CommitIndex, commit: Commit, paths: Sequence[str]) -> None:
    """Save a commit with its terms made again. If its message has changed, its vectors go."""
    old = Commit.objects.filter(pk=commit.pk).first()
    words.analyse(commit, paths)
    if not old or (old.message, old.terms) == (commit.message, commit.terms):
        return
    words.remove([old])
    _count(index, [old], -1)
    commit.save()
    words.add([commit])
    _count(index, [commit], 1)
    if old.message != commit.message:
        CommitVector.objects.filter(commit=commit).delete()
        mark_vectors_changed(index)


def paths_of(commits: Collection[Commit]) -> defaultdict[int, list[str]]:
    found = defaultdict(list)
    rows = CommitPath.objects.filter(commit__in=engine.ids(one.pk for one in commits))
    for commit, path in rows.order_by("pk").values_list("commit", "path"):
        found[commit].append(path)
    return found


def mark_vectors_changed(index: CommitIndex) -> None:
    index.stamp = uuid.uuid4().hex


def _count(index: CommitIndex, commits: Sequence[Commit], sign: int) -> None:
    index.commits += sign * len(commits)
    index.words += sign * sum(commit.length for commit in commits)
    index.languages = sorted({*index.languages, *(commit.language for commit in commits)})
    index.embedded = []
