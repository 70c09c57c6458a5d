"""Finding the notes whose files are gone.

That a checkout lacks a file proves nothing: it may be on another branch, or not committed yet. A path is gone only if
the main branch had it, and has it no more.
"""

import posixpath
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from afterchat.local import code, git, main_branch, objects
from afterchat.schemas.base import Out
from afterchat.schemas.reading import Listing
from afterchat.schemas.tidy import AboutCode, GonePath, TidyFinding, Untidy

# Each costs a run of git.
_MOST_RENAMES_ASKED = 30
# A command line has a limit, which on Windows is 32 KB.
_PATHS_AT_ONCE = 50


def annotate(result: Out, folder: Path) -> None:
    """Add to a result's findings, if it has any, those that the caller's own checkout shows."""
    untidy = getattr(result, "tidy", result)
    if isinstance(untidy, Untidy):
        for about in [one for one in untidy.unchecked if one.is_this_repository]:
            add_findings(untidy, git.worktree(folder) or folder, about)
        if isinstance(result, Listing):
            result.total = untidy.total


def add_findings(result: Untidy, top: Path, about: AboutCode) -> None:
    """Look in a checkout of the notes' project. Where git cannot say, they stay unchecked."""
    try:
        gone = _gone(top, sorted({path for note in about.notes for path in note.paths}), about.main_branch)
    except objects.Unreadable:
        return
    result.unchecked.remove(about)
    found = []
    for note in about.notes:
        if its_own := [gone[path] for path in note.paths if path in gone]:
            now = (gone[path].moved_to if path in gone else path for path in note.paths)
            finding = TidyFinding(kind="files_gone", project=about.project, writable=about.writable, notes=[note])
            finding.gone = its_own
            finding.paths_now = list(dict.fromkeys(filter(None, now)))
            found.append(finding)
    result.total += len(found)
    result.findings += found[: max(result.limit - len(result.findings), 0)]


def _gone(top: Path, paths: list[str], main_name: str | None) -> dict[str, GonePath]:
    missing = _not_among(paths, _files_here(top))
    if not missing or not (head := objects.existing(top, ["HEAD"])):
        return {}
    main = main_branch.find(top, main_name)
    tips = main_branch.newest(top, main) or head
    in_main = [name for tip in tips for name in objects.files_at(top, tip)]
    removed = _not_among(missing, in_main)
    gone = {}
    # On the main branch itself, a file that was deleted counts at once. On another, only when that is merged.
    is_on_main = not main.refs or (objects.ask(top, "symbolic-ref", "HEAD") or "").strip() == main.local
    if is_on_main and len(removed) < len(missing):
        never_here = _not_among(missing, list(objects.files_at(top, "HEAD")))
        for path in set(missing) - set(removed) - set(never_here):
            gone[path] = GonePath(path=path, commit=None, moved_to=None)
    renames: dict[str, dict[str, str]] = {}
    for path, commit in _removals(top, removed, tips).items():
        if commit not in renames and len(renames) < _MOST_RENAMES_ASKED:
            renames[commit] = _renames(top, commit)
        moved_to = _moved_to(path, renames.get(commit, {}))
        is_there = moved_to is not None and code.covered(moved_to, in_main)
        gone[path] = GonePath(path=path, commit=commit, moved_to=moved_to if is_there else None)
    return gone


def _names(top: Path, *command: str) -> set[str]:
    return {git.printable(name) for name in objects.must(top, *command, "-z").split("\0") if name}


def _files_here(top: Path) -> list[str]:
    known = _names(top, "ls-files", "--cached", "--others", "--exclude-standard")
    return list(known - _names(top, "ls-files", "--deleted"))


def _not_among(paths: Sequence[str], names: list[str]) -> list[str]:
    """Give the paths that cover none of these files. Only a glob, or what is not there, is tried on each file."""
    there = set(names)
    folders = there
    while folders := {posixpath.dirname(name) for name in folders} - there:
        there |= folders
    return [path for path in paths if path not in there and not code.covered(path, names)]


def _removals(top: Path, paths: list[str], tips: list[str]) -> dict[str, str]:
    """Find the last commit that removed a file at each path. One that never had a file is left out."""
    found: dict[str, str] = {}
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = paths[start : start + _PATHS_AT_ONCE]
        for change in objects.log(top, "--diff-filter=D", *tips, "--", *set(map(code.start_of, some))):
            found.update((path, change.commit) for path in some if code.covered(path, change.files))
    return found


def _renames(top: Path, commit: str) -> dict[str, str]:
    asked = ("diff-tree", "-r", "-M", "--diff-filter=R", "--name-status", "--no-commit-id", "-z", commit)
    fields = [git.printable(field) for field in (objects.ask(top, *asked) or "").split("\0")]
    return dict(zip(fields[1::3], fields[2::3], strict=False))


def _moved_to(path: str, renames: dict[str, str]) -> str | None:
    """Give a file's new name, or the folder to which most of a folder's files went."""
    if path in renames:
        return renames[path]
    folders = Counter(
        new.removesuffix(old.removeprefix(path))
        for old, new in renames.items()
        if old.startswith(f"{path}/") and new.endswith(old.removeprefix(path))
    )
    return folders.most_common(1)[0][0] if folders else None
