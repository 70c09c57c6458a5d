"""Merging a round into the person's own checkout, where git would replace an ignored file without a word."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from afterchat.content.git import ignore_line
from afterchat.errors import Refused
from afterchat.harness import checkouts
from afterchat.local import git


def merge(top: Path, commit: str) -> None:
    require_clean(top)
    if git.run(top, "cat-file", "-e", f"{commit}^{{commit}}") is None:
        raise Refused(f"This repository does not have {commit[:12]}. Run `take` in the clone that made the run.")
    if git.is_merged(top, commit):
        return
    tree, is_clean = _trial_merge(top, commit)
    # Also when it has conflicts, since the person is then told to merge it by hand.
    require_nothing_lost(top, tree)
    if is_clean:
        if git.run(top, "merge", "--no-edit", commit, timeout=checkouts.PATIENCE_S) is not None:
            return
        git.run(top, "merge", "--abort")
    raise Refused(
        f"The round does not merge cleanly, so nothing was changed. Run `git merge {commit[:12]}` to see why."
    )


@contextmanager
def still_ignoring(top: Path, say: Callable[[str], None], what: str = "The round") -> Iterator[None]:
    """Keep ignored files ignored if a round rewrites .gitignore, or git might commit or clean a person's .env."""
    lines = checkouts.listed(top, "status", "--porcelain", "--no-renames", "--ignored=matching", "-unormal")
    ignored = {line[3:].removesuffix("/") for line in lines if line.startswith("!! ")}
    yield
    exposed = _exposed(top, ignored)
    if not exposed:
        return
    exclude = top / checkouts.run(top, "rev-parse", "--git-path", "info/exclude")
    try:
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("ab") as file:
            file.write(b"\n" + b"".join(map(ignore_line, exposed)))
        say(f"{what} has stopped ignoring {checkouts.in_words(exposed)}. They are added to {exclude}.")
    except OSError as error:
        say(f"{exclude} cannot be written: {error.strerror}.")
    # A `!` line in .gitignore comes first.
    if left := _exposed(top, ignored):
        say(f"git does not ignore {checkouts.in_words(left)} any more. Fix .gitignore before your next `git add`.")


def _exposed(top: Path, ignored: set[str]) -> list[str]:
    """The ignored files and folders in which git would now add something."""
    paths = [Path(name) for name in checkouts.untracked(top)]
    return sorted(ignored.intersection(one.as_posix() for path in paths for one in (path, *path.parents)))


def require_clean(top: Path) -> None:
    if checkouts.commit_of(top, "MERGE_HEAD"):
        raise Refused("Your checkout is in the middle of a merge. Commit or abort that, and run `take` again.")
    if checkouts.run(top, "status", "--porcelain", "--untracked-files=no"):
        raise Refused("Your checkout has changes that are not committed. Commit or stash them, and run `take` again.")


def _trial_merge(top: Path, commit: str) -> tuple[str, bool]:
    """The tree that the merge would leave, and whether it is free of conflicts.

    Only a real merge tells which files it writes, since it follows renames.
    """
    head = checkouts.run(top, "rev-parse", "HEAD")
    if git.run(top, "merge-base", head, commit) == head:
        return commit, True
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trial = Path(scratch, "afterchat-trial")
        try:
            checkouts.run(top, "worktree", "add", "--detach", str(trial), head)
            try:
                checkouts.run(trial, "merge", "--no-commit", "--no-ff", commit)
                is_clean = True
            except Refused:
                checkouts.run(trial, "add", "--update")
                is_clean = False
            return checkouts.run(trial, "write-tree"), is_clean
        finally:
            git.run(top, "worktree", "remove", "--force", str(trial), timeout=checkouts.PATIENCE_S)


def require_nothing_lost(top: Path, tree: str) -> None:
    """Refuses if going from HEAD to that tree would overwrite or delete a file of which git has no copy."""
    if lost := would_lose(top, tree):
        raise Refused(
            f"This round would overwrite or delete files of which git has no copy: {checkouts.in_words(lost)}. "
            "Nothing was changed. Move them out of the checkout, and run `take` again."
        )


def would_lose(top: Path, tree: str) -> list[str]:
    ignores_case = git.run(top, "config", "--bool", "core.ignoreCase") == "true"
    spelling = str.casefold if ignores_case else str
    copied = {spelling(name) for name in checkouts.listed(top, "ls-files")}
    hidden = checkouts.hidden_edits(top)
    copied -= {spelling(name) for name in hidden}

    touched = checkouts.listed(top, "diff-tree", "-r", "--name-only", "--no-renames", "HEAD", tree)
    written = checkouts.listed(top, "diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=d", "HEAD", tree)
    submodules = checkouts.submodules(top, tree)
    replaced = set(hidden).intersection(touched)
    for name in written:
        occupant = checkouts.occupant(top, name)
        if not occupant:
            continue
        if not checkouts.is_folder(top / occupant):
            replaced.add(occupant)
        elif name not in submodules:
            replaced.update(checkouts.files_at(top, occupant))

    return [name for name in replaced if spelling(name) not in copied]
