"""The caller's checkout: which repository it is of, and its facts.

This runs in the warm process, which keeps what it has read of a repository until the files change. The caller's own git
first says that the folder is one, and so that the caller trusts it.
"""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from afterchat.content.git import MOST_CHANGED_FILES, address, printable
from afterchat.domain.caller import UNSEEN_ORIGIN, Checkout, GitFacts
from afterchat.errors import Refused
from afterchat.local import git

_MOST_HOPS = 5
_LATEST = 200
_FORMAT_SETTING = "core.repositoryformatversion"


class _Repository(NamedTuple):
    own_marks: tuple[str, ...]
    origin: str | Path | None


def here(*, with_facts: bool) -> Checkout | None:
    return of(git.here(), with_facts=with_facts)


def of(folder: Path, *, with_facts: bool) -> Checkout | None:
    """Describe the folder's checkout, if it has one. Facts cost a `git status`, so only writes ask for them."""
    if not (location := git.locate(folder)):
        return None
    return at(location, folder if with_facts else None)


def at(location: git.Location, facts_of: Path | None = None) -> Checkout:
    repository = _repository(location.git_dir)
    return Checkout(
        repository.own_marks,
        _origin_marks(repository),
        facts(facts_of) if facts_of else None,
        machine=location.machine,
        worktree=location.top,
        worktree_id=location.worktree_id,
        within=of(location.outer, with_facts=bool(facts_of)) if location.outer else None,
    )


@contextmanager
def identified(folder: Path, *, afresh: bool = False) -> Iterator[Checkout | None]:
    """Give the checkout with an id, which is written to its git config only if the block succeeds.

    The config is shared by its worktrees, and survives a move. A copied folder has the original's id, so it needs one
    `afresh` to part from it.
    """
    git.require_trust(folder)
    found = of(folder, with_facts=True)
    # It is the submodule itself that is to be bound.
    found = found and replace(found, within=None)
    old = tuple(mark for mark in (found.own_marks if found else ()) if mark.startswith("id:"))
    if found is None or (old and not afresh):
        yield found
        return
    new_id = uuid.uuid4()
    own_marks = (f"id:{new_id}", *found.own_marks[len(old) :])
    yield replace(found, own_marks=own_marks, origin_marks=old + found.origin_marks)
    if git.run(folder, "config", "--local", git.ID_SETTING, str(new_id)) is None:
        raise Refused("git could not write this repository's config. Make .git/config writable, and run this again.")


def _repository(git_dir: Path) -> _Repository:
    # No failure is cached, or one caller's bad moment would part a repository from its project for all callers.
    stamps = git.stamps_in(git_dir, "config", "HEAD", "refs/heads", "reftable", "shallow")
    own_id, origin = None, None
    try:
        own_id, origin = _id_and_origin(git_dir, *stamps)
    except git.NoAnswer:
        return _Repository((), None)
    except git.Failed:
        pass
    marks = [f"id:{printable(own_id)[:100]}"] if own_id else []
    # Finding the first commit walks the whole history, and with an id and an address it would add nothing.
    is_known = own_id and isinstance(origin, str)
    with suppress(git.Failed):
        if not is_known and (root := _first_commit(git_dir, *stamps)):
            # With the commit in it, a new repository in an old one's place is not taken for the old one.
            marks += [f"path:{hashlib.sha256(os.fsencode(git_dir) + root.encode()).hexdigest()}", f"root:{root}"]
    return _Repository(tuple(marks), origin)


@lru_cache(maxsize=256)
def _id_and_origin(git_dir: Path, *stamps: object) -> tuple[str | None, str | Path | None]:
    # Git also fails when nothing matches, so this asks for a setting that every repository has.
    wanted = rf"^({_FORMAT_SETTING}|{git.ID_SETTING}|remote\..*\.url)$"
    listed = git.in_git_dir(git_dir, "config", "--local", "-z", "--get-regexp", wanted)
    settings = dict(item.partition("\n")[::2] for item in listed.split("\0") if item)
    settings.pop(_FORMAT_SETTING, None)
    own_id = settings.pop(git.ID_SETTING, None)
    # Any other remote, such as an upstream or a template, is somebody else's project.
    url = settings.get("remote.origin.url") or (next(iter(settings.values())) if len(settings) == 1 else None)
    origin = _address(url, git_dir.parent) if url else None
    return own_id, origin


@lru_cache(maxsize=256)
def _first_commit(git_dir: Path, *stamps: object) -> str | None:
    # A history that is too long to walk in time is not tried again, or every call would wait for it.
    with suppress(git.NoAnswer):
        latest = git.in_git_dir(git_dir, "rev-list", f"--max-count={_LATEST}", "--first-parent", "HEAD", "--").split()
        if len(latest) < _LATEST:
            return latest[-1]
        # Each commit changes the stamps, and a walk of 100,000 commits takes half a second.
        roots = _known_roots(git_dir, git.stamp_of(git_dir / "shallow"))
        root = next((roots[one] for one in latest if one in roots), None)
        root = root or git.in_git_dir(git_dir, "rev-list", "--max-parents=0", "--first-parent", latest[-1], "--")
        roots[latest[_LATEST // 2]] = root
        return root
    return None


@lru_cache(maxsize=256)
def _known_roots(git_dir: Path, shallow_stamp: object) -> dict[str, str]:
    """Give the first commit of each commit that has been walked from. The caller adds to it."""
    return {}


def _origin_marks(repository: _Repository) -> tuple[str, ...]:
    """List the marks of what it was cloned from, nearest first, following clones of clones on this machine."""
    marks: list[str] = []
    for _ in range(_MOST_HOPS):
        origin = repository.origin
        if isinstance(origin, str):
            marks += [f"remote:{origin}", UNSEEN_ORIGIN]
        if not isinstance(origin, Path):
            break
        git_dir = git.common_dir(origin) if git.stamp_of(origin / ".git") else origin
        if git_dir is None or git_dir == origin:
            marks.append(UNSEEN_ORIGIN)  # It is gone, or it is bare and anyone may have pushed to it.
        if git_dir is None or not git.stamp_of(git_dir / "HEAD"):
            break
        repository = _repository(git_dir)
        marks += [mark for mark in repository.own_marks if not mark.startswith("root:")]
    return tuple(dict.fromkeys(marks))


def _address(url: str, base: Path) -> str | Path | None:
    if remote := address(url):
        return remote
    try:
        if "://" not in url:
            return git.resolved(base / url)
        from urllib.request import url2pathname

        return git.resolved(Path(url2pathname(urlsplit(url).path)))
    except (ValueError, OSError):
        return None


def facts(folder: Path) -> GitFacts | None:
    status = git.run(
        folder, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-unormal", "-z"
    )
    if status is None:
        return None
    headers, changed = git.read_status(status)
    branch = headers.get("branch.head", "(detached)")
    head = headers.get("branch.oid", "(initial)")
    return GitFacts(
        branch=None if branch == "(detached)" else printable(branch),
        head=None if head == "(initial)" else head,
        changed=tuple(printable(name) for name in sorted(changed)[:MOST_CHANGED_FILES]),
        changed_count=len(changed),
    )
