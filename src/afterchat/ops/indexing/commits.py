"""Keeping the index of commits level with what checkouts report. `local/commit_sync.py` is the other side.

No event is written: git is the record of all this.
"""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from afterchat.content import leaks
from afterchat.domain import commits, limits
from afterchat.domain.caller import Caller
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.commits import CommitIndexOut, GetCommitIndex, IndexCommits, LocalClone, ReportedCommit
from afterchat.store import engine
from afterchat.store.index import writer
from afterchat.store.index.commits import graph, rows, words
from afterchat.store.index.memory import memory
from afterchat.store.ledger import writing
from afterchat.store.models import Clone, Commit, CommitIndex
from afterchat.store.prepared import Prepared

_PATIENCE_S = 0.5
# A clone in which nothing changes still says now and then that it is there.
_REPORT_AGAIN = timedelta(days=1)
_CUT = "\n[The rest of this message is only in git.]"
_index_of = Prepared(lambda project: CommitIndex.objects.filter(project=project))
_digest = Prepared(
    lambda project, key, since: Clone.objects.filter(project=project, key=key, seen_at__gte=since).values_list("digest")
)


def get_commit_index(caller: Caller, args: GetCommitIndex) -> CommitIndexOut:
    """What the index of commits lacks, for the project of the caller's checkout."""
    may = rights(caller)
    result = _state(may, args.clone)
    if result.project and args.among:
        present = graph.stored(result.project, args.among)
        result.unknown = [one for one in args.among if one not in present]
    if args.folders and not caller.server:
        local = Clone.objects.exclude(folder="").order_by("-seen_at").values("key", "project", "folder")
        result.clones = [LocalClone(**one) for one in local if may.writes(one["project"])]
    return result


def index_commits(caller: Caller, args: IndexCommits) -> CommitIndexOut:
    """Store a checkout's commits and tips, and remove the commits that no clone has any more."""
    may = rights(caller)
    if not may.folder_project:
        return CommitIndexOut(project=None)
    project = lookup.project_to_write(may, None).key
    if args.afresh:
        may.require_owner("rebuild the indexes", consent=False)
    new = [_prepared(project, one) for one in args.commits]
    has_more_to_remove = None
    with engine.unless_busy(_PATIENCE_S):
        with writing(caller):
            may = rights(caller)
            may.require_write(project)
            has_more = _store(may, project, args, new)
        has_more_to_remove = has_more
        memory().wrote |= bool(new)
    result = _state(may, args.clone)
    result.was_busy = has_more_to_remove is None
    result.has_more_to_remove = bool(has_more_to_remove)
    return result


def masked(message: str) -> str:
    """Mask a message's secrets, and cut it to its limit."""
    data = message.encode(errors="replace")
    spans = [*((leak.start, leak.end) for leak in leaks.find(data)), *leaks.passwords_in_output(data)]
    text = leaks.with_masks(data, spans, leaks.MASK.encode()).decode(errors="replace")
    if len(text) > limits.COMMIT_MESSAGE_CHARS:
        return text[: limits.COMMIT_MESSAGE_CHARS - len(_CUT)] + _CUT
    return text


def unsaved(project: str, reported: ReportedCommit) -> Commit:
    subject, body = commits.split_message(masked(reported.message))
    return Commit(
        project=project,
        hash=reported.hash,
        time=datetime.fromtimestamp(reported.time, UTC),
        committed_at=datetime.fromtimestamp(reported.committed_at, UTC),
        author=leaks.hidden(reported.author),
        subject=subject,
        body=body,
        path_count=max(reported.path_count, len(reported.paths)),
    )


def _prepared(project: str, reported: ReportedCommit) -> rows.New:
    """Do all that needs no lock."""
    commit = unsaved(project, reported)
    words.analyse(commit, list(reported.paths))
    return rows.New(commit, reported.parents, reported.paths)


def _state(may: Rights, clone: str) -> CommitIndexOut:
    if not (project := may.folder_project):
        return CommitIndexOut(project=None)
    index = _index_of.first(project) or CommitIndex()
    return CommitIndexOut(
        project=project,
        may_write=may.writes(project),
        commits=index.commits,
        digest="".join(_digest.flat(project, clone, timezone.now() - _REPORT_AGAIN)),
        gaps=sorted(index.gaps, key=index.gaps.__getitem__, reverse=True),
        shallow=index.shallow,
        has_more_to_remove=graph.may_remove(index),
    )


def _store(may: Rights, project: str, args: IndexCommits, new: list[rows.New]) -> bool:
    index = _index_of.first(project) or CommitIndex(project=project, version=writer.VERSION)
    let_go = _forget_clones(project, args)
    if args.digest:
        let_go |= _note_tips(may, project, args)
    added = _add(index, new, {one.hash for one in args.commits if one.is_shallow})
    parents = {parent: int(one.commit.committed_at.timestamp()) for one in added for parent in one.parents}
    # Another worktree may have reported newer tips meanwhile, which do not reach these.
    let_go |= {one.commit.hash for one in added} - set(parents)
    has_more_to_remove = graph.settle(index, parents | args.tips, let_go)
    index.save()
    return has_more_to_remove


def _forget_clones(project: str, args: IndexCommits) -> set[str]:
    """Forget the clones that are deleted or long unused, and give their tips."""
    if not (args.digest or args.gone or args.afresh):
        return set()
    clones = Clone.objects.filter(project=project)
    recent = clones.filter(seen_at__gte=timezone.now() - timedelta(days=limits.CLONE_DAYS)).exclude(key__in=args.gone)
    kept = [] if args.afresh else list(recent.order_by("-seen_at").values_list("pk", flat=True)[: limits.CLONES])
    forgotten = clones.exclude(pk__in=kept)
    tips = {tip for its_tips in forgotten.values_list("tips", flat=True) for tip in its_tips}
    forgotten.delete()
    return tips


def _note_tips(may: Rights, project: str, args: IndexCommits) -> set[str]:
    """Replace a clone's tips, and give those that it no longer has."""
    clone = Clone.objects.filter(project=project, key=args.clone).first() or Clone(project=project, key=args.clone)
    if not clone.pk:
        _leave_other_projects(may, args.clone)
    earlier = set(clone.tips)
    clone.tips = sorted(args.tips)
    clone.digest = args.digest
    clone.seen_at = timezone.now()
    if not may.caller.server:
        # `reindex` runs git there, so no other machine may name it.
        clone.folder = args.folder
    clone.save()
    return earlier - set(args.tips)


def _leave_other_projects(may: Rights, key: str) -> None:
    """Let go of a repository's commits in the project that it was bound to before."""
    for clone in Clone.objects.filter(key=key):
        if may.writes(clone.project):
            clone.delete()
            index = CommitIndex.objects.get(project=clone.project)
            graph.settle(index, {}, clone.tips)
            index.save()


def _add(index: CommitIndex, new: list[rows.New], shallow: Collection[str]) -> list[rows.New]:
    """Store those that are not stored yet, or only as a shallow clone had them."""
    by_hash = {one.commit.hash: one for one in new}
    present = graph.stored(index.project, list(by_hash))
    completed = {name for name in index.shallow if name in present and name not in shallow}
    rows.remove(index, [present[name] for name in completed])
    # The oldest first, so that ids order the commits of one second.
    added = [one for name, one in reversed(by_hash.items()) if name in completed or name not in present]
    for one in added:
        if one.commit.hash in index.purged:
            one.commit.subject = one.commit.body = ""
            words.analyse(one.commit, [])
    rows.add(index, added)
    index.shallow = sorted({*index.shallow, *(name for name in shallow if name not in present)} - completed)
    return added
