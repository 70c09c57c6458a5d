"""Copying the ignored files that `.worktreeinclude` lists, such as `.env`, from the person's checkout to a worktree."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from afterchat.errors import Refused
from afterchat.harness import checkouts
from afterchat.local import git, prepared
from afterchat.local.prepared import Prepared

LIST = ".worktreeinclude"


def listed(top: Path) -> list[str]:
    """The files that match the list and that git ignores. A repository inside is one name, with a slash at its end."""
    if not (top / LIST).is_file():
        return []
    matching = checkouts.listed(top, "ls-files", "--others", "--ignored", f"--exclude-from={LIST}")
    # The dot keeps git from reading a name that begins with a colon as a pattern.
    asked = b"".join(b"./" + os.fsencode(name) + b"\0" for name in matching)
    # It fails if none is ignored.
    ignored = git.run(top, "check-ignore", "-z", "--stdin", stdin=asked, timeout=checkouts.PATIENCE_S) or ""
    return [name.removeprefix("./") for name in ignored.split("\0") if name]


def copy(top: Path, record: Prepared, say: Callable[[str], None]) -> None:
    """Copy them, and add them to the record. Only an earlier copy that nobody has changed is ever replaced."""
    names = listed(top)
    if repositories := [name for name in names if name.endswith("/")]:
        say(f"Not copied, as each is a repository of its own: {checkouts.in_words(repositories)}.")
    wanted = [name for name in names if not name.endswith("/") and _has_room(top, record, name)]
    # Links come last, when it is known whether what they lead to is there.
    for name in sorted(wanted, key=lambda name: (top / name).is_symlink()):
        try:
            _copy(top, record.top, name)
        except OSError as error:
            raise Refused(
                f"{git.printable(name)} cannot be copied to {record.top}: {error.strerror or error}. "
                f"Fix that, or take it out of {LIST}."
            ) from None
        record.files[name] = prepared.stamp(record.top / name)
    record.copies = sorted({*record.copies, *wanted})


def _has_room(top: Path, record: Prepared, name: str) -> bool:
    occupant = checkouts.occupant(record.top, name)
    if occupant != name:
        return occupant is None
    # A copy keeps its size and time, so one that a kill kept out of the record is known by those.
    return record.is_untouched(name) or prepared.stamp(top / name) == prepared.stamp(record.top / name)


def _copy(top: Path, worktree: Path, name: str) -> None:
    source, target = top / name, worktree / name
    for folder in reversed(Path(name).parents[:-1]):
        if not (worktree / folder).exists():
            # A folder of keys stays private.
            (worktree / folder).mkdir(mode=(top / folder).stat().st_mode & 0o777 | 0o700)
    # It is made outside the worktree, so that a kill never leaves half a file there.
    new = worktree.with_name(f"{worktree.name}.copy")
    new.unlink(missing_ok=True)
    if not source.is_symlink() or _is_shared_data(source, target, top):
        shutil.copy2(source, new)
    else:
        leads_to = source.readlink()
        if not Path(os.path.normpath(target.parent / leads_to)).is_relative_to(worktree):
            leads_to = Path(os.path.normpath(source.parent / leads_to))
        new.symlink_to(leads_to, target_is_directory=source.is_dir())
        shutil.copystat(source, new, follow_symlinks=False)
    new.replace(target)


def _is_shared_data(link: Path, target: Path, top: Path) -> bool:
    """Whether it leads to a file outside the worktree, which a role would otherwise overwrite through the link.

    A program stays a link, since it may find its own files by where it really is.
    """
    leads_to = link.readlink()
    is_inside = (
        not leads_to.is_absolute() and link.resolve().is_relative_to(top) and (target.parent / leads_to).exists()
    )
    return link.is_file() and not is_inside and not os.access(link, os.X_OK)
