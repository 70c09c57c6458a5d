"""The commits that changed a file or a folder, under its present name and its earlier ones."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

from afterchat.store import engine
from afterchat.store.models import CommitPath

_MOST_NAMES = 20


class Name(NamedTuple):
    path: str
    # When it was renamed. A later commit of that path is about another file.
    until: datetime | None = None


def at(project: str, name: Name) -> QuerySet[CommitPath]:
    folder = f"{name.path}/"
    # SQLite's LIKE ignores case and uses no index, and PostgreSQL's order of texts ignores punctuation.
    inside = Q(path__gte=folder, path__lt=f"{name.path}0") if engine.is_sqlite() else Q(path__startswith=folder)
    found = CommitPath.objects.filter(Q(path=name.path) | inside, project=project)
    return found.filter(commit__committed_at__lte=name.until) if name.until else found


def is_known(project: str, path: str) -> bool:
    return at(project, Name(path)).exists()


def names(project: str, path: str) -> list[Name]:
    """Give a file's path, and the paths that it was renamed from."""
    found = [Name(path)]
    for name in found:
        renames = at(project, name).filter(path=name.path).exclude(renamed_from="")
        for earlier, when in renames.order_by("-commit__committed_at").values_list(
            "renamed_from", "commit__committed_at"
        ):
            if len(found) < _MOST_NAMES and all(earlier != one.path for one in found):
                found.append(Name(earlier, when))
    return found


def commits_at(project: str, names: list[Name], since: datetime | None = None) -> list[int]:
    """List the commits that changed any of these, the newest first."""
    found: set[tuple[datetime, int]] = set()
    for name in names:
        rows = at(project, name).filter(commit__time__gte=since) if since else at(project, name)
        found.update(rows.values_list("commit__committed_at", "commit").distinct())
    return [commit for _, commit in sorted(found, reverse=True)]
