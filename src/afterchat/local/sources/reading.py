"""From a source's path to what was read there."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from afterchat.errors import Refused
from afterchat.formats import recognition
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options
from afterchat.local import git
from afterchat.local.sources import behind, tool_settings
from afterchat.local.sources.disk import content_of, is_note, modified, repository_of, shown
from afterchat.local.sources.walk import Walk


@dataclass(frozen=True)
class Source:
    """A file, or a folder of Markdown files, that is read as one."""

    path: Path
    # What it is, in a person's words.
    kind: str = ""
    # Of a folder: the names of the files to read, if not all, and the paths that belong to other sources.
    only: frozenset[str] = frozenset()
    without: frozenset[Path] = frozenset()
    # Only its name suggests it, so it is no source unless its content agrees.
    is_a_guess: bool = False
    # Why it cannot be read, and what to do.
    obstacle: str = ""
    notice: str = ""


def read(source: Source | Path, options: Options) -> Backlog:
    source = source if isinstance(source, Source) else Source(source)
    if source.obstacle:
        raise Refused(source.obstacle)
    path = source.path
    try:
        where = Path(os.path.realpath(path))
        if path.is_dir():
            options = replace(_at(where, options), folders=_folders(where, is_chosen=bool(source.only)))
            backlog = Walk(where, source.only, source.without).read(options)
        else:
            options = located(where, options, name=path.name)
            outdated = behind.among([where], where)
            saved_at = outdated.time_of(where, modified(path.stat()))
            backlog = recognition.read(content_of(path), str(path), options, saved_at)
            backlog.saved_at = saved_at
            backlog.repository = repository_of(where)
            backlog.notices += outdated.notices()
    except OSError as error:
        raise Refused(f"{shown(error.filename or path)} cannot be read: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise Refused(f"{shown(path)} does not fit in memory. Nothing was imported. Import it in parts.") from None
    backlog.path = where
    if source.notice:
        backlog.notices.append(source.notice)
    return backlog


def located(file: Path, options: Options, name: str = "") -> Options:
    """Tell a reader where a file is. `name` is that of the link by which it was reached, if any."""
    # A note belongs with its folder, whether it is imported alone or with the rest.
    location = file.parent if is_note(name or file.name) else file
    is_top_folder = repository_of(file.parent) == file.parent
    return replace(_at(location, options), folders=_folders(file.parent), is_top_folder=is_top_folder)


def _at(location: Path, options: Options) -> Options:
    top = repository_of(location)
    git_dir = top and git.common_dir(top)
    shared = location
    # A submodule's folder and a bare repository have other names.
    if top and git_dir and git_dir.name == ".git":
        shared = git_dir.parent / location.relative_to(top)
    return replace(options, location=str(location), shared_location=str(shared))


def _folders(folder: Path, *, is_chosen: bool = False) -> tuple[str, ...]:
    """Name the folder, and those between it and the top of its repository. One that holds only ADRs is also `adr`."""
    top = repository_of(folder) or folder
    names = folder.relative_to(top).parts or (folder.name,)
    is_configured = folder in tool_settings.decision_folders(top) and not has_other_documents(folder, top)
    return (*names, "adr") if is_chosen or is_configured else names


def has_other_documents(folder: Path, top: Path) -> bool:
    """Whether a folder that is set up for ADRs is also where a project keeps its other Markdown files."""
    return folder == top or folder.name.lower() in ("doc", "docs")
