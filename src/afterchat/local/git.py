"""The caller's repository: which one it is, and the facts of its checkout."""

import os
import socket
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from afterchat.content.git import MOST_CHANGED_FILES, address
from afterchat.content.git import printable as printable
from afterchat.domain.caller import UNSEEN_ORIGIN, Checkout, GitFacts
from afterchat.errors import Refused
from afterchat.local import worktrees
from afterchat.system import shell
from afterchat.warm.sides import in_callers_process

_ID_SETTING = "afterchat.repository"
# In a git hook these name the repository of the hook, whichever folder is asked about.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_TIMEOUT_S = 10
_MOST_HOPS = 5


class _Repository(NamedTuple):
    own_marks: tuple[str, ...]
    origin: str | Path | None


@in_callers_process
def here() -> Path:
    try:
        return Path.cwd()
    except OSError:  # The folder was removed, as a finished worktree is.
        return Path(os.sep)


@in_callers_process
def checkout_here(*, with_facts: bool) -> Checkout | None:
    return checkout(here(), with_facts=with_facts)


@in_callers_process
def checkout(folder: Path, *, with_facts: bool) -> Checkout | None:
    """Describe the folder's checkout, if it has one. Facts cost a `git status`, so only writes ask for them."""
    if not (git_dir := _common_dir(folder)):
        return None
    repository = _repository(git_dir)
    found = Checkout(repository.own_marks, _origin_marks(repository), machine=machine(), worktree=_top(folder))
    found = replace(found, worktree_id=worktrees.id_of(found.worktree))
    if outer := superproject(folder):
        found = replace(found, within=checkout(outer, with_facts=with_facts))
    return replace(found, facts=facts(folder)) if with_facts else found


@in_callers_process
def superproject(folder: Path) -> Path | None:
    """Find the top of the checkout that has this one as a submodule."""
    tops = [one for one in (folder, *folder.parents) if _stamp(one / ".git")]
    stamp = _stamp(tops[1] / ".gitmodules") if len(tops) > 1 else None
    return _ask_superproject(folder, stamp) if stamp else None


@lru_cache(maxsize=16)
def _ask_superproject(folder: Path, stamp: object) -> Path | None:
    found = run(folder, "rev-parse", "--show-superproject-working-tree")
    return Path(found).resolve() if found else None


@in_callers_process
def distrust(folder: Path) -> str:
    """Say what to do if git refuses this folder's repository for its owner. Otherwise the answer is empty."""
    try:
        if _stamp(Path(top := _top(folder), ".git")):
            output(folder, "rev-parse", "--git-dir")
    except Failed as error:
        if "safe.directory" in str(error):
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
    return next((one for one in (folder, *folder.parents) if _stamp(one / ".git")), folder).resolve()


def _top(folder: Path) -> str:
    return printable(str(top_of(folder)))


@in_callers_process
def top_folder(folder: Path) -> Path | None:
    """Find the main worktree's top, so that every worktree suggests the same name."""
    git_dir = _common_dir(folder)
    return git_dir and (git_dir.parent if git_dir.name == ".git" else git_dir)


def identity(folder: Path) -> tuple[str, str]:
    """Give the git folder that all its worktrees share, and the id in its config. Empty where there is none."""
    if not (git_dir := _common_dir(folder)):
        return "", ""
    return str(git_dir), _in_git_dir(git_dir, "config", "--local", _ID_SETTING) or ""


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


@contextmanager
def identified(folder: Path, *, afresh: bool = False) -> Iterator[Checkout | None]:
    """Give the checkout with an id, which is written to its git config only if the block succeeds.

    The config is shared by its worktrees, and survives a move. A copied folder has the original's id, so it needs one
    `afresh` to part from it.
    """
    require_trust(folder)
    found = checkout(folder, with_facts=True)
    # It is the submodule itself that is to be bound.
    found = found and replace(found, within=None)
    old = tuple(mark for mark in (found.own_marks if found else ()) if mark.startswith("id:"))
    if found is None or (old and not afresh):
        yield found
        return
    new_id = uuid.uuid4()
    own_marks = (f"id:{new_id}", *found.own_marks[len(old) :])
    yield replace(found, own_marks=own_marks, origin_marks=old + found.origin_marks)
    if run(folder, "config", "--local", _ID_SETTING, str(new_id)) is None:
        raise Refused("git could not write this repository's config. Make .git/config writable, and run this again.")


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


def _in_git_dir(git_dir: Path, *arguments: str) -> str | None:
    # With safe.bareRepository=explicit, which some editors set, git takes its own folder for a stray bare repository.
    return run(git_dir, "-c", "safe.bareRepository=all", *arguments)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _common_dir(folder: Path) -> Path | None:
    # A long-lived process asks on every call. Starting git each time would cost more than the call itself.
    for parent in (folder, *folder.parents):
        if stamp := _stamp(parent / ".git"):
            # A failure is not cached, so a chat gets its checkout as soon as git has been told to trust it.
            with suppress(Failed):
                return _ask_common_dir(folder, stamp)
            break
    return None


@lru_cache(maxsize=16)
def _ask_common_dir(folder: Path, stamp: object) -> Path:
    return (folder / output(folder, "rev-parse", "--git-common-dir")).resolve()


def _repository(git_dir: Path) -> _Repository:
    return _read_repository(git_dir, _stamp(git_dir / "config"), _stamp(git_dir / "refs" / "heads"))


@lru_cache(maxsize=16)
def _read_repository(git_dir: Path, *stamps: object) -> _Repository:
    listed = (
        _in_git_dir(git_dir, "config", "--local", "-z", "--get-regexp", rf"^({_ID_SETTING}|remote\..*\.url)$") or ""
    )
    settings = dict(item.partition("\n")[::2] for item in listed.split("\0") if item)
    own_id = settings.pop(_ID_SETTING, None)
    # Any other remote, such as an upstream or a template, is somebody else's project.
    url = settings.get("remote.origin.url") or (next(iter(settings.values())) if len(settings) == 1 else None)
    origin = _address(url, git_dir.parent) if url else None
    marks = [f"id:{printable(own_id)[:100]}"] if own_id else []
    # Finding the first commit walks the whole history, and with an id and an address it would add nothing.
    is_known = own_id and isinstance(origin, str)
    if not is_known and (root := _in_git_dir(git_dir, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")):
        import hashlib

        # With the commit in it, a new repository in an old one's place is not taken for the old one.
        marks += [f"path:{hashlib.sha256(os.fsencode(git_dir) + root.encode()).hexdigest()}", f"root:{root}"]
    return _Repository(tuple(marks), origin)


def _origin_marks(repository: _Repository) -> tuple[str, ...]:
    """List the marks of what it was cloned from, nearest first, following clones of clones on this machine."""
    marks: list[str] = []
    for _ in range(_MOST_HOPS):
        origin = repository.origin
        if isinstance(origin, str):
            marks += [f"remote:{origin}", UNSEEN_ORIGIN]
        if not isinstance(origin, Path):
            break
        git_dir = _common_dir(origin) if _stamp(origin / ".git") else origin
        if git_dir is None or git_dir == origin:
            marks.append(UNSEEN_ORIGIN)  # It is gone, or it is bare and anyone may have pushed to it.
        if git_dir is None or not _stamp(git_dir / "HEAD"):
            break
        repository = _repository(git_dir)
        marks += [mark for mark in repository.own_marks if not mark.startswith("root:")]
    return tuple(dict.fromkeys(marks))


def _address(url: str, base: Path) -> str | Path | None:
    if remote := address(url):
        return remote
    try:
        if "://" not in url:
            return (base / url).resolve()
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(url).path)).resolve()
    except (ValueError, OSError):
        return None


@in_callers_process
def facts(folder: Path) -> GitFacts | None:
    status = run(folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-unormal", "-z")
    if status is None:
        return None
    headers, changed = read_status(status)
    branch = headers.get("branch.head", "(detached)")
    head = headers.get("branch.oid", "(initial)")
    return GitFacts(
        branch=None if branch == "(detached)" else printable(branch),
        head=None if head == "(initial)" else head,
        changed=tuple(printable(name) for name in sorted(changed)[:MOST_CHANGED_FILES]),
        changed_count=len(changed),
    )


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
