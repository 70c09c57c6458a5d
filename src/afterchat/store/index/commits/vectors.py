"""The vectors of a project's newest commits: which are missing, storing them, and all of them in memory."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from django.db.models import Exists, OuterRef, QuerySet

from afterchat.domain import limits
from afterchat.store.index.commits import rows
from afterchat.store.index.memory import memory
from afterchat.store.models import Commit, CommitIndex, CommitVector, Space
from afterchat.store.prepared import Prepared

if TYPE_CHECKING:
    from afterchat.search.meaning.matrix import Matrix

_NEWEST_FIRST = ("-committed_at", "-pk")
_signs = Prepared(
    lambda ids, space: CommitVector.objects.filter(commit__in=ids, space=space).values_list("commit", "signs")
)


def may_be_behind(index: CommitIndex, space: Space | None) -> bool:
    return bool(index.commits) and not (space and space.pk in index.embedded)


def _newest(project: str) -> QuerySet[Commit, Any]:
    return Commit.objects.filter(project=project).order_by(*_NEWEST_FIRST).values("pk")[: limits.COMMITS_BY_MEANING]


def missing(project: str, space: Space) -> QuerySet[Commit]:
    """Select the commits that should have a vector and have none, the newest first."""
    has_one = Exists(CommitVector.objects.filter(space=space, commit=OuterRef("pk")))
    return Commit.objects.filter(~has_one, pk__in=_newest(project)).order_by(*_NEWEST_FIRST)


def save(project: str, space: Space, made: Mapping[Commit, tuple[bytes, bytes]]) -> None:
    """Store vectors with their signs, inside `writing`. A commit may have gone, or been purged, meanwhile."""
    index = CommitIndex.objects.get(project=project)
    now = {one.pk: one.message for one in Commit.objects.filter(pk__in=[commit.pk for commit in made])}
    new = [
        CommitVector(space=space, commit=commit, packed=packed, signs=signs)
        for commit, (packed, signs) in made.items()
        if now.get(commit.pk) == commit.message
    ]
    CommitVector.objects.bulk_create(new, ignore_conflicts=True)
    if not missing(project, space).exists():
        index.embedded = sorted({*index.embedded, space.pk})
        if index.commits > limits.COMMITS_BY_MEANING:
            CommitVector.objects.filter(space=space, commit__project=project).exclude(
                commit__in=_newest(project)
            ).delete()
    rows.mark_vectors_changed(index)
    index.save()


def signs_of(space: Space, commits: Collection[int]) -> dict[int, bytes]:
    return {commit: bytes(signs) for commit, signs in _signs(commits, space.pk)}


def matrix(index: CommitIndex, space: Space) -> "Matrix":
    """Give the project's vectors. They are few enough to be read again whenever any has changed."""
    from afterchat.search.meaning.matrix import Matrix

    kept = memory().commit_vectors
    identity = (space.pk, space.key, index.stamp)
    if (found := kept.get(index.project)) and found[0] == identity:
        return found[1]
    loaded = Matrix(space.dimensions)
    stored = CommitVector.objects.filter(space=space, commit__in=_newest(index.project))
    sound = [row for row in stored.values_list("commit", "packed") if len(row[1]) == space.row_bytes]
    loaded.extend([commit for commit, _ in sound], [bytes(packed) for _, packed in sound])
    kept[index.project] = identity, loaded
    return loaded
