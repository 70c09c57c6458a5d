"""What lies behind a file or a folder: the notes about it, the tasks that changed it, and its commits."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q

from afterchat.domain import scopes
from afterchat.domain.commits import split_lines
from afterchat.ops.core.access import Rights
from afterchat.ops.records import commits as described
from afterchat.ops.search import commits, imported_from
from afterchat.search import analysis
from afterchat.store.index.commits import paths, rows, words
from afterchat.store.models import Commit, Delivery, Placement
from afterchat.store.models.records import RecordQuerySet

TOP = "."
_READ_FOR_TASKS = 100
_READ_FOR_A_NAME = 200


@dataclass
class Behind:
    # Its path, and then its earlier ones.
    names: list[str] = field(default_factory=list)
    # Whether a commit, an import or a note has this very path, so that it is no mere word with a dot or a slash.
    is_known: bool = False
    # The records that were imported from it.
    imported: list[int] = field(default_factory=list)
    # The notes whose paths cover it, the most exact first.
    notes: list[int] = field(default_factory=list)
    # The tasks whose finished work changed it, and then those that its commits name.
    tasks: list[int] = field(default_factory=list)
    # The newest first.
    commits: list[int] = field(default_factory=list)


def path_in(may: Rights, query: str) -> str | None:
    """Give the path that a query may be, from the checkout's top."""
    text = split_lines(query.strip("\"'`"))[0].replace("\\", "/")
    if len(text.split()) != 1 or not ("/" in text or "." in text.rstrip(".")):
        return None
    if checkout := may.caller.checkout:
        text = text.removeprefix(checkout.worktree.replace("\\", "/") + "/")
    with suppress(ValueError):
        path = scopes.normalised(text)
        return None if path == "." else path
    return None


def find(may: Rights, project: str | None, within: RecordQuerySet, path: str, since: datetime | None = None) -> Behind:
    found = Behind([path])
    is_known = False
    indexes = commits.indexes(may, project)
    for index in indexes:
        if path == TOP:
            found.commits += (
                Commit.objects.filter(project=index.project)
                .order_by("-committed_at", "-pk")
                .values_list("pk", flat=True)
            )
        elif whole := _whole_path(index.project, path):
            names = paths.names(index.project, whole)
            found.names = [*(found.names if is_known else []), *(name.path for name in names)]
            found.commits += paths.commits_at(index.project, names, since)
            is_known = True
    found.names = list(dict.fromkeys(found.names))
    # "node.js" may be no file, and a note about *.js is then not about it.
    found.notes = _notes(within, found.names, with_patterns=is_known or "/" in path or path == TOP)
    found.imported = imported_from.records(within, [index.project for index in indexes], found.names)
    is_named = "/" in path and bool(found.notes) and bool(_notes(within, found.names, with_patterns=False))
    found.is_known = is_known or is_named or bool(found.imported)
    named = [
        task.pk
        for commit in commits.in_order(found.commits[:_READ_FOR_TASKS])
        for task in described.named_tasks(may, commit)
    ]
    allowed = set(within.filter(pk__in=set(named)).values_list("pk", flat=True))
    found.tasks = list(dict.fromkeys([*_tasks(may, within, found.names), *filter(allowed.__contains__, named)]))
    return found


def _whole_path(project: str, path: str) -> str | None:
    """Give the path if a commit has changed it, or else the only file whose path ends with it."""
    if paths.is_known(project, path):
        return path
    groups = {frozenset([analysis.fold(word)]) for word in analysis.words(path)}
    changed = rows.paths_of(commits.in_order(words.with_all(project, groups, None, _READ_FOR_A_NAME)))
    endings = {one for its_paths in changed.values() for one in its_paths if one.endswith(f"/{path}")}
    # A file that has moved is still one file.
    earlier = {name.path for one in endings for name in paths.names(project, one)[1:]} if len(endings) < 10 else set()
    present = endings - earlier
    return present.pop() if len(present) == 1 else None


def _notes(within: RecordQuerySet, names: list[str], *, with_patterns: bool) -> list[int]:
    about_code = Placement.objects.filter(written_at__isnull=False, record__in=within.values("pk"))
    ranked = []
    for note, patterns, written_at in about_code.values_list("record", "paths", "written_at"):
        matching = [one for one in patterns if one in names or (with_patterns and _meets(one, names))]
        if matching:
            ranked.append((any(one in names for one in matching), max(map(len, matching)), written_at, note))
    return [note for *_, note in sorted(ranked, reverse=True)]


def _meets(pattern: str, names: list[str]) -> bool:
    """Whether a note's pattern covers one of these, or lies inside one that is a folder."""
    return TOP in names or any(scopes.covers([pattern], name) or pattern.startswith(f"{name}/") for name in names)


def _tasks(may: Rights, within: RecordQuerySet, names: list[str]) -> list[int]:
    finished = Delivery.objects.filter(may.visible(), task__in=within.values("pk"))
    if TOP in names:
        return [task for task, changed in finished.order_by("-event").values_list("task", "paths") if changed]
    endings = [posixpath.basename(name) for name in names]
    # This only spares reading the others. JSON may write any other character as an escape.
    if all(one.isascii() and '"' not in one for one in endings):
        finished = finished.filter(Q(*(Q(paths__icontains=one) for one in endings), _connector=Q.OR))
    folders = tuple(f"{name}/" for name in names)
    changes = finished.order_by("-event").values_list("task", "paths")
    return [task for task, changed in changes if any(f"{one}/".startswith(folders) for one in changed)]
