"""Running git with nobody there, and asking a checkout what it holds that no commit does."""

import os
import tempfile
from pathlib import Path

from afterchat.content import ignored_files
from afterchat.domain.vocabulary import some_of
from afterchat.errors import Refused
from afterchat.local import git

PATIENCE_S = 600
SUBMODULE_MODE = "160000"
# A hook or a passphrase would wait for somebody who is not there.
UNATTENDED = ("-c", f"core.hooksPath={os.devnull}", "-c", "commit.gpgsign=false")
_MOST_NAMED = 20


def run(
    folder: Path, *arguments: str, author: str = "afterchat", stdin: bytes = b"", names: dict[str, str] | None = None
) -> str:
    """Run git. `names` has those of git's variables for names and addresses that are not to be the author's."""
    own = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), author)
    own |= dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), f"{author}@afterchat.invalid")
    names = own | (names or {})
    try:
        return git.output(folder, *UNATTENDED, *arguments, stdin=stdin, timeout=PATIENCE_S, environment=names)
    except git.Failed as error:
        command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        raise Refused(f"`git {command}` failed in {folder}: {error} Fix that, and try again.") from None


def listed(folder: Path, command: str, *arguments: str) -> list[str]:
    return [one for one in run(folder, command, "-z", *arguments).split("\0") if one]


def commit_of(folder: Path, name: str) -> str | None:
    return git.run(folder, "rev-parse", "--verify", "--quiet", name)


def in_words(names: list[str]) -> str:
    return some_of([git.printable(name) for name in sorted(set(names))], _MOST_NAMED)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_installed(path: Path) -> bool:
    """Whether it is a folder of packages, or one that says that it is a cache."""
    is_marked = any((path / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG")) if is_folder(path) else False
    return is_marked or (is_folder(path) and ignored_files.is_installed(path.name))


def is_bytecode(name: str) -> bool:
    return name.endswith(".pyc") and Path(name).parent.name == "__pycache__"


def occupant(top: Path, name: str) -> str | None:
    """What must give way for a file of that name: whatever has the name, or a file or link in place of its folder."""
    for parent in reversed(Path(name).parents[:-1]):
        if not is_folder(top / parent):
            return parent.as_posix() if os.path.lexists(top / parent) else None
    return name if os.path.lexists(top / name) else None


def files_at(top: Path, name: str) -> list[str]:
    """That file, or those in that folder at any depth. Links count as files, and are not followed."""
    if not is_folder(top / name):
        return [name]
    return [found for entry in (top / name).iterdir() for found in files_at(top, f"{name}/{entry.name}")]


def submodules(top: Path, commit: str) -> set[str]:
    entries = listed(top, "ls-tree", "-r", commit)
    return {entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE)}


def untracked(top: Path) -> list[str]:
    """The untracked files that git does not ignore. A repository inside is named as one folder."""
    return [name.removesuffix("/") for name in listed(top, "ls-files", "--others", "--exclude-standard")]


def ignored(top: Path) -> list[str]:
    """The ignored files. A folder that is ignored as a whole is named once."""
    names = listed(top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return [name.removesuffix("/") for name in names]


def hidden_edits(top: Path) -> list[str]:
    """The changed files that `git status` does not show, as they are marked assume-unchanged or skip-worktree."""
    marked = []
    for line in listed(top, "ls-files", "-v", "--stage"):
        tag, _, entry = line.partition(" ")
        if (tag.islower() or tag == "S") and occupant(top, entry.partition("\t")[2]):
            marked.append(os.fsencode(entry) + b"\0")
    if not marked:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        # In an index of their own they have no marks, so git compares their content.
        settings = ("-c", "core.ignoreStat=false", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")

        def ask(*arguments: str, stdin: bytes = b"") -> str:
            apart = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            return git.output(top, *settings, *arguments, stdin=stdin, timeout=PATIENCE_S, environment=apart)

        try:
            ask("update-index", "-z", "--index-info", stdin=b"".join(marked))
            ask("update-index", "-q", "--refresh")
            return [name for name in ask("diff-files", "--name-only", "-z").split("\0") if name]
        except git.Failed as error:
            raise Refused(f"git could not compare the files in {top}: {error} Fix that, and try again.") from None


def changes(top: Path, commit: str) -> list[str]:
    """The files that differ from that commit, or are new, or gone. Ignored ones and submodules are left out."""
    differing = listed(top, "diff", "--name-only", "--no-renames", "--ignore-submodules=none", commit, "--")
    names = {*differing, *untracked(top), *hidden_edits(top)}
    if names:
        names -= {name for name in submodules(top, commit) if is_folder(top / name)}
    return sorted(names)


def only_copies(top: Path) -> list[str]:
    """All that would be lost with this checkout's folder, ignored files too."""
    staged = listed(top, "diff", "--cached", "--name-only")
    found = [*changes(top, "HEAD"), *staged, *ignored(top)]
    for name in submodules(top, "HEAD"):
        if os.path.lexists(top / name / ".git"):
            found += [f"{name}/{inner}" for inner in only_copies(top / name)]
            # A submodule's repository belongs to the worktree, and goes with it.
            if run(top / name, "rev-list", "-1", "--all", "--not", "--remotes"):
                found.append(f"{name}/.git")
        elif is_folder(top / name) and any((top / name).iterdir()):
            found.append(name)
    return sorted(set(found))
