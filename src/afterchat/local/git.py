"""Running git in the caller's process, and finding the repository of a folder."""

import os
import socket
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from afterchat.content.git import printable as printable
from afterchat.errors import Refused
from afterchat.local import worktrees
from afterchat.warm.sides import in_callers_process

ID_SETTING = "afterchat.repository"
# In a git hook these name the repository of the hook, whichever folder is asked about.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_TIMEOUT_S = 10


@in_callers_process
def here() -> Path:
    try:
        return Path.cwd()
    except OSError:  # The folder was removed, as a finished worktree is.
        return Path(os.sep)


@in_callers_process
def superproject(folder: Path) -> Path | None:
    """Find the top of the checkout that has this one as a submodule."""
    tops = [one for one in (folder, *folder.parents) if stamp_of(one / ".git")]
    stamp = stamp_of(tops[1] / ".gitmodules") if len(tops) > 1 else None
    return _ask_superproject(folder, stamp) if stamp else None


@lru_cache(maxsize=16)
def _ask_superproject(folder: Path, stamp: object) -> Path | None:
    found = run(folder, "rev-parse", "--show-superproject-working-tree")
    return Path(found).resolve() if found else None


@in_callers_process
def distrust(folder: Path) -> str:
    """Say what to do if git refuses this folder's repository for its owner. Otherwise the answer is empty."""
    try:
        if stamp_of(Path(top := _top(folder), ".git")):
            output(folder, "rev-parse", "--git-dir")
    except Failed as error:
        if "safe.directory" in str(error):
            from afterchat.system import shell

            command = shell.for_any(["git", "config", "--global", "--add", "safe.directory", top])
            return f"Git refuses the repository here, which belongs to another user. If you trust it, run `{command}`."
    return ""


def require_trust(folder: Path) -> None:
    if advice := distrust(folder):
        raise Refused(advice)


@in_callers_process
def machine() -> str:
    return printable(socket.gethostname())


@in_callers_process
def top_of(folder: Path) -> Path:
    """Find the worktree's top without running git, since every call needs it."""
    return next((one for one in (folder, *folder.parents) if stamp_of(one / ".git")), folder).resolve()


def _top(folder: Path) -> str:
    return printable(str(top_of(folder)))


@in_callers_process
def top_folder(folder: Path) -> Path | None:
    """Find the main worktree's top, so that every worktree suggests the same name."""
    git_dir = common_dir(folder)
    return git_dir and (git_dir.parent if git_dir.name == ".git" else git_dir)


def identity(folder: Path) -> tuple[str, str]:
    """Give the git folder that all its worktrees share, and the id in its config. Empty where there is none."""
    if not (git_dir := common_dir(folder)):
        return "", ""
    with suppress(Failed):
        return str(git_dir), in_git_dir(git_dir, "config", "--local", ID_SETTING)
    return str(git_dir), ""


@in_callers_process
def worktree(folder: Path) -> Path | None:
    top = run(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


@in_callers_process
def worktree_heads(folder: Path) -> dict[str, tuple[str, str]]:
    """Give the branch and the head of each worktree of this repository, by its top."""
    found = {}
    for block in (run(folder, "worktree", "list", "--porcelain") or "").split("\n\n"):
        said = dict(line.partition(" ")[::2] for line in block.splitlines())
        if said.get("HEAD", "").strip("0"):
            branch = said.get("branch", "").removeprefix("refs/heads/")
            found[printable(str(Path(said["worktree"]).resolve()))] = printable(branch), said["HEAD"]
    return found


def is_merged(top: Path, commit: str | None) -> bool:
    """Whether the head has this commit in its history. With no commit, there is nothing to lack."""
    return not commit or run(top, "merge-base", "--is-ancestor", commit, "HEAD") is not None


class Failed(Exception):
    pass


class NoAnswer(Failed):
    """Git could not be started, or its time ran out."""


@in_callers_process
def run(folder: Path, *arguments: str, **how: Any) -> str | None:
    """Run git and return its output, or None if it fails."""
    try:
        return output(folder, *arguments, **how)
    except Failed:
        return None


def output(folder: Path, *arguments: str, **how: Any) -> str:
    return raw_output(folder, *arguments, **how).decode(errors="surrogateescape").removesuffix("\n")


@in_callers_process
def raw_output(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    timeout: float = _TIMEOUT_S,
    environment: dict[str, str] | None = None,
) -> bytes:
    # Not at the top, since a hook that starts no git would spend a tenth of its time on them.
    import subprocess

    from afterchat.system import shell

    inherited = {k: v for k, v in os.environ.items() if k not in HOOK_VARIABLES}
    try:
        done = subprocess.run(
            [shell.program("git"), "--no-optional-locks", "-C", folder, *arguments],
            input=stdin,
            capture_output=True,
            env=inherited | (environment or {}),
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"{error}.") from None
    if done.returncode:
        raise Failed(" ".join(done.stderr.decode(errors="replace").split())[-500:].rstrip(".") + ".")
    return done.stdout


class Location(NamedTuple):
    """Where a checkout is. All else that identifies it is read from its git folder."""

    git_dir: Path
    machine: str
    top: str
    worktree_id: str
    # The top of the checkout that has this one as a submodule.
    outer: Path | None


@in_callers_process
def locate(folder: Path) -> Location | None:
    if not (git_dir := common_dir(folder)):
        return None
    top = _top(folder)
    return Location(git_dir, machine(), top, worktrees.id_of(top), superproject(folder))


@in_callers_process
def resolved(path: Path) -> Path:
    return path.resolve()


def in_git_dir(git_dir: Path, *arguments: str) -> str:
    # With safe.bareRepository=explicit, which some editors set, git takes its own folder for a stray bare repository.
    return output(git_dir, "-c", "safe.bareRepository=all", *arguments)


@in_callers_process
def stamp_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@in_callers_process
def stamps_in(folder: Path, *names: str) -> list[tuple[int, int] | None]:
    return [stamp_of(folder / name) for name in names]


@in_callers_process
def common_dir(folder: Path) -> Path | None:
    # A long-lived process asks on every call. Starting git each time would cost more than the call itself.
    for parent in (folder, *folder.parents):
        if stamp := stamp_of(parent / ".git"):
            # A failure is not cached, so a chat gets its checkout as soon as git has been told to trust it.
            with suppress(Failed):
                return _ask_common_dir(folder, stamp)
            break
    return None


@lru_cache(maxsize=16)
def _ask_common_dir(folder: Path, stamp: object) -> Path:
    return (folder / output(folder, "rev-parse", "--git-common-dir")).resolve()


def read_status(status: str) -> tuple[dict[str, str], dict[str, str]]:
    """Parse porcelain 2, without renames, into its headers and the first letter of each path's line."""
    headers: dict[str, str] = {}
    changed = {}
    for line in status.split("\0"):
        if line.startswith("# "):
            headers.update([line[2:].partition(" ")[::2]])
        elif fields := {"1": 8, "u": 10, "?": 1}.get(line[:1]):
            changed[line.split(" ", fields)[fields]] = line[0]
    return headers, changed
