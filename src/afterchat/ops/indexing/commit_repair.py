"""Repairing the index of commits from what it holds itself. None of this needs a checkout."""

from collections import deque
from collections.abc import Callable, Collection, Iterator

from django.db.models import Count, Sum
from django.db.models.functions import Length

from afterchat.domain.commits import split_message
from afterchat.ops.indexing.repair import UPKEEP
from afterchat.store.batches import batched
from afterchat.store.index import writer
from afterchat.store.index.commits import graph, rows, words
from afterchat.store.ledger import writing
from afterchat.store.models import Commit, CommitIndex, CommitVector, Space
from afterchat.store.prepared import Prepared

_BATCH = 500
_upkeep = Prepared(lambda: CommitIndex.objects.only("version", "loose", "gaps"))


def upkeep() -> Iterator[None]:
    """Finish removals, and analyse the commits of an older format again. It yields between its transactions."""
    for index in _upkeep():
        while graph.may_remove(index):
            with writing(UPKEEP):
                index = CommitIndex.objects.get(pk=index.pk)
                graph.settle(index, {}, [])
                index.save()
            yield
        if index.version < writer.VERSION:
            yield from (None for _ in check_terms(index.project))
            with writing(UPKEEP):
                CommitIndex.objects.filter(pk=index.pk).update(version=writer.VERSION)


def check_terms(project: str) -> Iterator[int]:
    """Analyse every commit again, and store the terms that differ. It yields how many it has checked."""
    done = 0
    for commits in _batches(project):
        paths = rows.paths_of(commits)
        stored = {commit.pk: commit.terms for commit in commits}
        for commit in commits:
            words.analyse(commit, paths[commit.pk])
        _save(project, [commit for commit in commits if commit.terms != stored[commit.pk]])
        done += len(commits)
        yield done


def mask(project: str, hide: Callable[[str], str]) -> list[Commit]:
    """Mask the stored messages, and give the commits that had something to mask."""
    masked = []
    for commits in _batches(project):
        changed = [commit for commit in commits if hide(commit.message) != commit.message]
        for commit in changed:
            commit.subject, commit.body = split_message(hide(commit.message))
        _save(project, changed)
        masked += changed
    if masked:
        # Only this purge knew what to mask, so a checkout must not report those messages again.
        with writing(UPKEEP):
            _never_again(project, [commit.hash for commit in masked]).save()
    return masked


def erase(project: str, hashes: Collection[str]) -> None:
    """Erase these commits' messages for good, inside `writing`. They need not be stored yet."""
    index = _never_again(project, hashes)
    for batch in batched(sorted(hashes), _BATCH):
        for commit in Commit.objects.filter(project=project, hash__in=batch):
            commit.subject = commit.body = ""
            rows.rewrite(index, commit, [])
    index.save()
    words.forget_removed()


def _never_again(project: str, hashes: Collection[str]) -> CommitIndex:
    index = CommitIndex.objects.filter(project=project).first() or CommitIndex(project=project, version=writer.VERSION)
    index.purged = sorted({*index.purged, *hashes})
    return index


def _batches(project: str) -> Iterator[list[Commit]]:
    ids = list(Commit.objects.filter(project=project).order_by("pk").values_list("pk", flat=True))
    return (list(Commit.objects.filter(pk__in=batch)) for batch in batched(ids, _BATCH))


def _save(project: str, commits: list[Commit]) -> None:
    paths = rows.paths_of(commits) if commits else {}
    left = deque(commits)
    while left:
        with writing(UPKEEP) as write:
            index = CommitIndex.objects.get(project=project)
            for commit in write.share_of(left):
                # It may have been purged since it was read.
                if not Commit.objects.filter(pk=commit.pk, subject="", body="").exists():
                    rows.rewrite(index, commit, paths[commit.pk])
            index.save()


def check_words() -> None:
    """Make the index of words again if it is damaged, and put the totals right."""
    with writing(UPKEEP):
        if not words.is_sound():
            words.rebuild()
        for index in CommitIndex.objects.all():
            totals = Commit.objects.filter(project=index.project).aggregate(
                commits=Count("pk"), words=Sum("length", default=0)
            )
            CommitIndex.objects.filter(pk=index.pk).update(**totals)


def check_vectors(space: Space) -> None:
    """Have vectors made again that are lost or malformed, or that an endpoint rejected."""
    from afterchat.search.meaning.matrix import says_nothing

    sized = CommitVector.objects.filter(space=space).annotate(size=Length("packed"))
    stored = sized.values_list("pk", "size", "packed").iterator()
    wrong = [pk for pk, size, packed in stored if size != space.row_bytes or says_nothing(bytes(packed))]
    with writing(UPKEEP):
        for batch in batched(wrong, _BATCH):
            CommitVector.objects.filter(pk__in=batch).delete()
        CommitIndex.objects.update(embedded=[])
