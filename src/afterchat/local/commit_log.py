"""Reading commits from git. It is asked in ways that the user's settings for `git log` do not change."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterchat.domain import limits
from afterchat.local import git
from afterchat.warm.sides import in_callers_process

# A partial clone would fetch every object that it lacks. An older git knows only the second variable.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# With every ref excluded, --all leaves the worktrees' heads. A stash or a tag would keep what was rewritten.
_ALL_TIPS = ("--ignore-missing", "--exclude=refs/*", "--all", "--branches", "--remotes", "--")
_FIELDS = ("%H", "%P", "%at", "%ct", "%an", "%B")
# Without the files' contents, only a rename that changed nothing can be told.
_WAYS_TO_FIND_RENAMES = (("-M", "-l200"), ("-M100%",))
_PATHS_IN_A_BATCH = 5000


class Logged(NamedTuple):
    hash: str
    parents: list[str]
    time: int
    committed_at: int
    author: str
    message: str
    # Each with the path that it was renamed from, or with an empty one.
    paths: dict[str, str]
    path_count: int


def ask(folder: Path, *arguments: str, given: Iterable[str] = (), timeout: float) -> bytes:
    stdin = "".join(f"{line}\n" for line in given).encode()
    return git.raw_output(
        folder, "--no-replace-objects", *arguments, stdin=stdin, timeout=timeout, environment=_NO_FETCHING
    )


def tips(folder: Path, timeout: float) -> dict[str, int]:
    """Give the heads of all branches, remote branches and worktrees, each with its time, the latest first."""
    listed = ask(folder, "rev-list", "--timestamp", "--no-walk", *_ALL_TIPS, timeout=timeout)
    pairs = (line.split() for line in listed.decode().splitlines()[: limits.COMMIT_TIPS])
    return {commit: int(time) for time, commit in pairs}


def count(folder: Path, timeout: float) -> int:
    return int(ask(folder, "rev-list", "--count", *_ALL_TIPS, timeout=timeout))


def newest(folder: Path, starts: Sequence[str], most: int, timeout: float) -> list[str]:
    """List the newest commits that these reach. Git stops after so many, however long the history is."""
    arguments = ("rev-list", "--ignore-missing", f"--max-count={most}", "--stdin", "--")
    return ask(folder, *arguments, given=starts, timeout=timeout).decode().split()


def existing(folder: Path, commits: Sequence[str], timeout: float) -> list[str]:
    if not commits:
        return []
    arguments = ("rev-list", "--ignore-missing", "--no-walk", "--stdin", "--")
    return ask(folder, *arguments, given=commits, timeout=timeout).decode().split()


@in_callers_process
def shallow(folder: Path) -> set[str]:
    """Give the commits at which a shallow clone's history is cut off."""
    if git_dir := git.common_dir(folder):
        with suppress(OSError):
            return set((git_dir / "shallow").read_text(errors="replace").split())
    return set()


@in_callers_process
def is_gone(folder: Path) -> bool:
    """Whether the folder is known not to exist. One that may not be looked at may still be there."""
    try:
        folder.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


@in_callers_process
def read(
    folder: Path, commits: Sequence[str], message_chars: int, timeout: float, *, is_in_a_hurry: bool = False
) -> list[Logged]:
    """Read these commits, or only the first ones if they change very many files. A merge has no paths.

    In a hurry, no files' contents are compared.
    """
    ways = _WAYS_TO_FIND_RENAMES[1:] if is_in_a_hurry else _WAYS_TO_FIND_RENAMES
    found = []
    paths = 0
    for one in _parse(_diffs(folder, commits, ways, timeout), message_chars) if commits else ():
        found.append(one)
        paths += len(one.paths)
        if paths >= _PATHS_IN_A_BATCH:
            break
    return found


def _diffs(folder: Path, commits: Sequence[str], ways: Sequence[Sequence[str]], timeout: float) -> bytes:
    form = ("--stdin", "-z", "--encoding=UTF-8", "--format=" + "".join(f"%x00{field}" for field in _FIELDS))
    diff = ("diff-tree", "-r", "--root", "--always", "--name-status")
    for renames in ways:
        try:
            return ask(folder, *diff, *form, *renames, given=commits, timeout=timeout)
        except git.NoAnswer:
            raise
        except git.Failed:
            continue
    # A clone without trees has only the messages.
    return ask(folder, "log", "--no-walk=unsorted", "--no-show-signature", *form, given=commits, timeout=timeout)


def _parse(output: bytes, message_chars: int) -> Iterator[Logged]:
    """Each commit is an empty field, its own fields, and then for each file a status with one or two paths."""
    fields = output.split(b"\0")
    at = 0
    while at + len(_FIELDS) < len(fields):
        own = [field.decode(errors="replace") for field in fields[at + 1 : at + 1 + len(_FIELDS)]]
        commit, parents, time, committed_at, author, message = own
        at += 1 + len(_FIELDS)
        paths: dict[str, str] = {}
        count = 0
        while at < len(fields) and (status := fields[at].strip()):
            is_rename = status.startswith(b"R")
            earlier = _path(fields[at + 1]) if is_rename else ""
            at += 3 if is_rename else 2
            count += 1
            if len(paths) < limits.COMMIT_PATHS and (path := _path(fields[at - 1])):
                paths[path] = earlier
        yield Logged(
            commit,
            parents.split(),
            _seconds(time),
            _seconds(committed_at),
            author,
            message[:message_chars],
            paths,
            count,
        )


def _path(name: bytes) -> str:
    path = name.decode(errors="backslashreplace")
    return path if len(path) <= limits.COMMIT_PATH_CHARS else ""


def _seconds(text: str) -> int:
    # Git prints nothing for a date that it cannot read.
    return int(text) if text.isdecimal() else 0
