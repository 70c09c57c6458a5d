"""Finding a commit by its hash, and describing commits."""

from collections.abc import Collection, Sequence
from typing import Any

from afterchat.domain import commits, refs
from afterchat.errors import NotFound
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.schemas.commits import CommitOut, NamedTask
from afterchat.store.models import Commit, CommitIndex, CommitPath, Record
from afterchat.store.prepared import Prepared

_MOST_NAMED = 20
_MOST_CHOICES = 10
_sizes = Prepared(lambda projects: CommitIndex.objects.filter(project__in=projects).values_list("project", "commits"))


def starting_with(may: Rights, start: str, projects: Collection[str] | None = None) -> list[Commit]:
    """Find the commits whose hash begins so. Those of the folder's project hide the others."""
    if not commits.is_hash(start):
        return []
    start = start.lower()
    # A range uses the index on both databases.
    found = Commit.objects.filter(hash__gte=start, hash__lt=f"{start}g").order_by("hash", "project")
    readable = [one for one in found if may.reads(one.project) and (projects is None or one.project in projects)]
    preferred = [one for one in readable if one.project == may.folder_project] or readable
    # Forks have the same commit.
    return list({one.hash: one for one in reversed(preferred)}.values())


def one(may: Rights, start: str) -> Commit:
    found = starting_with(may, start)
    if len(found) > 1:
        choices = ", ".join(commit.hash[: len(start) + 5] for commit in found[:_MOST_CHOICES])
        raise NotFound(f"Several commits begin with {start}: {choices}. Give more of the hash.")
    if not found:
        raise NotFound(
            f"No commit {start} is in the index, which has those on the branches of a project's checkouts. "
            "Find the right hash or ref by searching."
        )
    return found[0]


def named_tasks(may: Rights, commit: Commit) -> list[Record]:
    """Find the live tasks that its message names."""
    named = dict.fromkeys(ref.upper() for ref in refs.MENTION.findall(commit.message))
    found = (lookup.find(may, ref) for ref in list(named)[:_MOST_NAMED])
    return list(dict.fromkeys(task for task in found if task and task.type == "task" and not task.deleted_at))


def items(may: Rights, found: Sequence[Commit]) -> list[dict[str, Any]]:
    """Give each commit's fields of `CommitItem`."""
    sizes = dict(_sizes({commit.project for commit in found}))
    return [
        {
            "ref": commits.short(commit.hash, sizes.get(commit.project, 0)),
            "project": commit.project,
            "hash": commit.hash,
            "title": commit.subject,
            "author": commit.author,
            "time": commit.time,
            "tasks": [NamedTask(ref=one.ref, title=one.title, status=one.status) for one in named_tasks(may, commit)],
        }
        for commit in found
    ]


def whole(may: Rights, commit: Commit) -> CommitOut:
    paths = dict(CommitPath.objects.filter(commit=commit).order_by("pk").values_list("path", "renamed_from"))
    return CommitOut(
        **items(may, [commit])[0],
        body=commit.body,
        paths=list(paths),
        renamed_from={path: earlier for path, earlier in paths.items() if earlier},
        path_count=commit.path_count,
        purged=not commit.message and commit.hash in CommitIndex.objects.get(project=commit.project).purged,
    )
