"""Keeping a credential's file out of `git add`, whoever runs it, through the repository's own `info/exclude`.

A workspace's commands may have written all of the repository, so no link is followed, and git may start no program.
"""

import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from afterchat.content.git import ignore_line

_GIT_S = 10
_CHECK = ("git", "-c", "core.fsmonitor=", "-c", "safe.directory=*", "check-ignore", "--quiet", "--")
# Workspaces in two worktrees of a repository share one file.
_lock = threading.Lock()


def _entry(workspace: str, path: Path, top: Path) -> bytes:
    label = f"# A credential of the Afterchat workspace {workspace}\n"
    return label.encode() + ignore_line(path.relative_to(top).as_posix())


def _is_plain_file(path: Path) -> bool:
    return os.path.realpath(path) == str(path) and path.is_file()


def _git_folder(top: Path) -> Path | None:
    """The git folder that all the worktrees share, if `top` is a checkout."""
    folder = top / ".git"
    with suppress(OSError, ValueError):
        if _is_plain_file(folder):
            folder = top / folder.read_text().removeprefix("gitdir:").strip()
        folder = Path(os.path.realpath(folder))
        if _is_plain_file(folder / "commondir"):
            folder = Path(os.path.realpath(folder / (folder / "commondir").read_text().strip()))
        if (folder / "objects").is_dir() and os.path.lexists(folder / "HEAD"):
            return folder
    return None


def places(path: Path, files: Path, *, is_users: bool) -> dict[Path, Path]:
    """The exclude files that must name `path`, each with the top of its checkout. `files` is the workspace's folder."""
    within = [folder for folder in path.parents if folder.is_relative_to(files)]
    candidates = path.parents if is_users else within
    for top in candidates:
        if folder := _git_folder(top):
            return {folder / "info/exclude": top}
    # `git init` leaves this file as it finds it, and until then git takes no notice of the folder.
    return {top / ".git/info/exclude": top for top in within}


def add(workspace: str, path: Path, exclude: Path, top: Path) -> None:
    if os.path.realpath(exclude) != str(exclude) or (exclude.exists() and not exclude.is_file()):
        return
    with _lock, suppress(OSError):
        exclude.parent.mkdir(parents=True, exist_ok=True)
        with exclude.open("ab") as file:
            # It begins with a line break, as the last line may have none.
            file.write(b"\n" + _entry(workspace, path, top))


def would_add(path: Path, top: Path) -> bool:
    """Whether `git add` would take the file, as when it is tracked, or a `.gitignore` asks for it with `!`."""
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
    command = [*_CHECK, f"./{path.relative_to(top)}"]
    try:
        done = subprocess.run(command, cwd=top, env=environment, capture_output=True, timeout=_GIT_S)
    except subprocess.TimeoutExpired:
        return True
    except OSError:  # There is no git, or no such folder yet.
        return False
    return bool(_git_folder(top)) and done.returncode == 1


def remove(workspace: str, path: Path, exclude: Path, top: Path) -> None:
    if not _is_plain_file(exclude):
        return
    with _lock, suppress(OSError):
        content = exclude.read_bytes()
        rest = re.sub(rb"\n?" + re.escape(_entry(workspace, path, top)) + rb"(?=(.?))", _what_stays, content)
        if rest == content:
            return
        exclude.write_bytes(rest)
        if not rest:
            exclude.unlink()
            exclude.parent.rmdir()
            exclude.parent.parent.rmdir()


def _what_stays(entry: re.Match[bytes]) -> bytes:
    """What replaces an entry: a line that was added after it must not be joined to the one before it."""
    is_between_lines = entry[1] and entry.start() and entry.string[entry.start() - 1 : entry.start()] != b"\n"
    return b"\n" if is_between_lines else b""
