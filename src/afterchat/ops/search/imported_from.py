"""The records that were imported from a file. An import knows its path only from the folder that was named."""

import posixpath

from afterchat.store.index.commits import paths
from afterchat.store.models import CommitPath, Origin
from afterchat.store.models.records import RecordQuerySet

_MARKDOWN = (".md", ".markdown", ".mdx")
_MOST_FILES = 100
_MOST_NEIGHBOURS = 50


def records(within: RecordQuerySet, projects: list[str], names: list[str]) -> list[int]:
    """Find those from a file under any of its names, or from the files in a folder."""
    files = [name for name in names if name.lower().endswith(_MARKDOWN)] or _files_in(projects, names[0])
    ids = {source_id for file in files for source_id in _ids_of(file)}
    origins = Origin.objects.filter(source_id__in=ids, record__in=within.values("pk")).order_by("pk")
    return [origin.record_id for origin in origins if any(_is_from(origin, file) for file in files)]


def _files_in(projects: list[str], folder: str) -> list[str]:
    inside = (paths.at(project, paths.Name(folder)).filter(path__endswith=".md") for project in projects)
    return [file for rows in inside for file in rows.values_list("path", flat=True).distinct()[:_MOST_FILES]]


def _ids_of(file: str) -> list[str]:
    steps = file.split("/")
    endings = ["/".join(steps[start:]) for start in range(len(steps))]
    # Backlog.md's files are named "task-12 - Title.md".
    numbered = steps[-1].partition(" - ")[0]
    return [*endings, numbered, numbered.upper()]


def _is_from(origin: Origin, file: str) -> bool:
    if origin.source_id not in _ids_of(file):
        return False
    if origin.source.startswith("backlog-md"):
        return True
    if not (origin.source.startswith("markdown") and f"/{file}".endswith(f"/{origin.source_id}")):
        return False
    # Many folders have a README.md. The one that was imported has the source's other files too.
    others = Origin.objects.filter(project=origin.project_id, source=origin.source).exclude(pk=origin.pk)
    top = file.removesuffix(origin.source_id)
    ids = others.order_by("pk").values_list("source_id", flat=True)[:_MOST_NEIGHBOURS]
    neighbours = [posixpath.join(top, source_id) for source_id in ids]
    committed = CommitPath.objects.filter(project=origin.project_id)
    if not neighbours or not committed.filter(path=file).exists():
        return True
    return committed.filter(path__in=neighbours).exists()
