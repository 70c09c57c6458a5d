"""Reading a repository's commits, trees and blobs. What a clone lacks is left out, and never fetched."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from afterchat.content.git import read_diff
from afterchat.domain.refs import OBJECT_ID
from afterchat.errors import Refused
from afterchat.local import git

_SLOW_S = 30
_MOST_TEXT_BYTES = 1024**2
# A partial clone would ask its remote, and the user's settings would change what `log` prints.
_PLAIN = ("-c", "protocol.allow=never", "-c", "log.follow=false", "-c", "log.showSignature=false")
_OF_A_FILE = re.compile(f"100[0-7]{{3}} {OBJECT_ID}")
_COMMIT = "\x01"


@dataclass(frozen=True)
class Change:
    """A commit, with each path's mode and blob before and after it."""

    commit: str
    message: str
    files: dict[str, tuple[str, str]]

    @property
    def before(self) -> dict[str, str]:
        return {path: old for path, (old, _) in self.files.items()}

    @property
    def after(self) -> dict[str, str]:
        return {path: new for path, (_, new) in self.files.items()}


class Unreadable(Refused):
    """Git could not tell, which is not the same as a no."""


def must(top: Path, *arguments: str, lines: Iterable[str] = ()) -> str:
    given = "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
    try:
        return git.output(top, *_PLAIN, "--literal-pathspecs", *arguments, stdin=given, timeout=_SLOW_S)
    except git.Failed as error:
        why = git.printable(str(error))
        raise Unreadable(f"`git {arguments[0]}` failed in {top}: {why} Fix that, and try again.") from error


def ask(top: Path, *arguments: str, lines: Iterable[str] = ()) -> str | None:
    """Give None where git answers by failing, as it does for what is not there."""
    try:
        return must(top, *arguments, lines=lines)
    except Unreadable as error:
        if isinstance(error.__cause__, git.NoAnswer):
            raise
        return None


def existing(top: Path, commits: Iterable[str | None]) -> list[str]:
    if not (wanted := list(dict.fromkeys(filter(None, commits)))):
        return []
    return (ask(top, "rev-list", "--no-walk=unsorted", "--ignore-missing", *wanted, "--") or "").split()


def is_ancestor(top: Path, commit: str, of: str) -> bool:
    return commit == of or ask(top, "merge-base", "--is-ancestor", commit, of) is not None


def shared(top: Path, commit: str | None, others: Iterable[str]) -> str | None:
    """Find the latest commit that this one shares with any of the others."""
    others = list(others)
    return ask(top, "merge-base", commit, *others) if commit and others else None


def listed(listing: str, column: int) -> dict[str, str]:
    """Map each path to its mode and hash, since making a file executable changes it too."""
    rows = (row.partition("\t") for row in listing.split("\0") if row)
    return {git.printable(path): f"{about[:6]} {about.split()[column]}" for about, _, path in rows}


def files_at(top: Path, commit: str | None, paths: Iterable[str] = ()) -> dict[str, str]:
    return listed(ask(top, "ls-tree", "-r", "-z", commit, "--", *paths) or "", 2) if commit else {}


def paths_changed(top: Path, revisions: Iterable[str], *, of_merges: bool = False) -> set[str]:
    """Name the files that these commits change. `of_merges` asks for what single merges have that no parent has."""
    which = ("-c", "--no-walk") if of_merges else ("--no-merges",)
    asked = ("log", "--root", "--format=", "--name-only", "--no-renames", "-z", *which, "--stdin")
    return {git.printable(name) for name in must(top, *asked, lines=revisions).split("\0") if name}


def log(top: Path, *arguments: str) -> Iterator[Change]:
    """Read `git log`, the oldest commit first."""
    form = f"--format={_COMMIT}%H%n%B"
    printed = must(top, "log", "--reverse", "--root", "--raw", "--no-abbrev", "--no-renames", "-z", form, *arguments)
    for part in f"\0{printed}".split(f"\0{_COMMIT}")[1:]:
        said, _, raw = part.partition("\0")
        commit, _, message = said.partition("\n")
        raw = raw.strip("\0\n")
        changes = read_diff(f"{raw}\0") if raw else ()
        yield Change(commit, message, {git.printable(path): (old, new) for path, old, new in changes})


def texts(top: Path, blobs: Iterable[str]) -> dict[str, bytes]:
    """Read blobs, each named by its mode and hash. One that is missing, very large or not text is left out."""
    wanted = {blob: blob.split()[1] for blob in blobs if _OF_A_FILE.fullmatch(blob)}
    if not wanted:
        return {}
    rows = map(str.split, (ask(top, "cat-file", "--batch-check", lines=set(wanted.values())) or "").splitlines())
    sizes = {row[0]: int(row[2]) for row in rows if row[1] == "blob" and int(row[2]) <= _MOST_TEXT_BYTES}
    printed = (ask(top, "cat-file", "--batch", lines=sizes) or "").encode(errors="surrogateescape")
    found = {}
    position = 0
    for name, size in sizes.items() if printed else ():
        start = printed.index(b"\n", position) + 1
        found[name] = printed[start : start + size]
        position = start + size + 1
    return {blob: found[name] for blob, name in wanted.items() if b"\0" not in found.get(name, b"\0")}


def text_on_disk(file: Path) -> bytes | None:
    try:
        if file.is_symlink() or not file.is_file() or file.stat().st_size > _MOST_TEXT_BYTES:
            return None
        content = file.read_bytes()
    except OSError:
        return None
    return None if b"\0" in content else content
