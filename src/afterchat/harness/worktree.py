"""A run's own branch and worktree, and the folder in which it keeps its options and logs."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from platformdirs import user_state_path

from afterchat.errors import Refused
from afterchat.harness import checkouts, excludes, rewriting
from afterchat.harness.safe_changes import Keeper
from afterchat.local import git, prepared
from afterchat.system import disk, shell


def home() -> Path:
    """Where worktrees are: not in .git, where clients refuse to write, nor where the checkout's tools look."""
    return user_state_path("afterchat", appauthor=False).resolve() / "worktrees"


def folder_of(top: Path, key: str) -> Path:
    return top / (git.run(top, "rev-parse", "--git-common-dir") or ".git") / "afterchat-harness" / key


@dataclass
class Worktree:
    top: Path
    branch: str
    key: str
    say: Callable[[str], None]

    @property
    def path(self) -> Path:
        return home() / f"{self.branch.partition('/')[2]}-{self.key[:6]}"

    @cached_property
    def keeper(self) -> Keeper:
        return Keeper(self.path, self.branch, self._link.with_name("kept"), self.say)

    @cached_property
    def _link(self) -> Path:
        """A copy of the worktree's .git file."""
        return folder_of(self.top, self.key) / "worktree-link"

    def _git(self, *arguments: str, author: str = "afterchat") -> str:
        return checkouts.run(self.path, *arguments, author=author)

    def is_made(self) -> bool:
        return self._link.exists() and self.path.exists()

    def make(self, base: str) -> None:
        """Make the worktree, or repair whatever a kill has left of it."""
        if self.is_made():
            self.repair()
            # Only this run uses it, and none of its processes is left.
            (self.path / self._git("rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
            return
        self._link.unlink(missing_ok=True)
        if self.path.exists():
            place = self.keeper.set_aside([one.name for one in self.path.iterdir()])
            self.path.rmdir()
            self.say(f"The worktree was only half made, and is made again. What it held is in {place}.")
        # Its folder is gone, so this only makes git forget it.
        git.run(self.top, "worktree", "remove", "--force", "--force", str(self.path), timeout=checkouts.PATIENCE_S)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        start = self.branch if self.has_branch() else base
        checkouts.run(self.top, "worktree", "add", "-B", self.branch, str(self.path), start)
        if (self.path / ".gitmodules").exists():
            self._git("submodule", "update", "--init", "--recursive")
        disk.write_private(self._link, (self.path / ".git").read_bytes())

    def has_branch(self) -> bool:
        return bool(checkouts.commit_of(self.top, f"refs/heads/{self.branch}"))

    def repair(self) -> None:
        """Restore .git if a role removed or replaced it. Git would work on that, or on a repository above."""
        own = self.path / ".git"
        if own.is_file() and own.read_bytes() == self._link.read_bytes():
            return
        if os.path.lexists(own):
            place = self.keeper.set_aside([".git"])
            self.say(f"  The worktree's .git was replaced. That repository is now in {place}.")
        self.path.mkdir(exist_ok=True)
        shutil.copyfile(self._link, own)

    def _absorb_repositories(self) -> None:
        """Turn repositories that scaffolding tools made into plain files, or git would commit only a pointer."""
        declared = git.run(self.path, "config", "--file", ".gitmodules", "--get-regexp", "path$") or ""
        modules = {line.partition(" ")[2] for line in declared.splitlines()}
        for line in checkouts.listed(self.path, "ls-files", "--stage"):
            name = line.partition("\t")[2]
            is_pointer = line.startswith(checkouts.SUBMODULE_MODE) and name not in modules
            if is_pointer and (self.path / name / ".git").exists():
                self._git("update-index", "--force-remove", "--", name)
        while nested := [name for name in checkouts.untracked(self.path) if self._is_repository(name)]:
            for name in nested:
                history = self.keeper.set_aside([f"{name}/.git"]) / name / ".git"
                self.say(
                    f"  {git.printable(name)} was a repository of its own, and is committed as plain files. "
                    f"Its history is in {git.printable(str(history))}."
                )

    def _is_repository(self, name: str) -> bool:
        return checkouts.is_folder(self.path / name) and os.path.lexists(self.path / name / ".git")

    def _unstage_private_files(self) -> None:
        """Unstage what `excludes` does not keep out: a `!` in .gitignore outranks it, and its room is limited."""
        added = checkouts.listed(self.path, "diff", "--cached", "--name-only", "--no-renames", "--diff-filter=A")
        if added and checkouts.commit_of(self.path, "MERGE_HEAD"):
            # What a merge brings in is in a commit already.
            added = list(set(added) - set(checkouts.listed(self.path, "ls-tree", "-r", "--name-only", "MERGE_HEAD")))
        if names := sorted(self.keeper.private_files().intersection(added)):
            listed = b"".join(os.fsencode(name) + b"\0" for name in names)
            checkouts.run(self.path, "update-index", "--force-remove", "-z", "--stdin", stdin=listed)
            self.say(f"  Not committed, since git ignored them when they were saved: {checkouts.in_words(names)}.")

    def _uncommit_copies(self) -> None:
        """A builder may commit the person's `.env` by itself, and removing it later would leave it in the history."""
        copied = set(prepared.read(self.path).copies)
        if not (copied and (head := checkouts.commit_of(self.path, "HEAD"))):
            return
        shared = [f"--glob=refs/afterchat/{self.branch}/[0-9]*", f"--exclude={self.branch}", "--branches", "--remotes"]
        rewritten, names = rewriting.without(self.path, copied, [head, "--not", *shared])
        if names:
            self._git("update-ref", "HEAD", rewritten[head], head)
            self.say(f"  Taken out of the builder's commits, as they are private: {checkouts.in_words(list(names))}.")

    def head(self) -> str:
        return self._git("rev-parse", "HEAD")

    def commit(self, message: str, author: str, number: int) -> None:
        """Commit what a round has changed, if anything. So doing it again after a kill makes no second commit."""
        self._uncommit_copies()
        self._absorb_repositories()
        self._git("add", "--all")
        self._unstage_private_files()
        # Not by a checkout, which a merge or a rebase that was left half done would refuse.
        git.run(self.path, "rebase", "--quit")
        if head := checkouts.commit_of(self.path, "HEAD"):
            self.keeper.keep_commits(f"refs/heads/{self.branch}", safe=(head,))
            self._git("update-ref", f"refs/heads/{self.branch}", head)
        self._git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        has_changes = bool(self._git("status", "--porcelain", "--untracked-files=no"))
        # Only a commit concludes these, even if they change no file.
        half_done = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
        if has_changes or any(checkouts.commit_of(self.path, name) for name in half_done):
            self._git("commit", "--allow-empty", "--message", message, author=author)
        # A builder that changes direction may leave this commit behind, and it can still be taken.
        self._git("update-ref", f"refs/afterchat/{self.branch}/{number}", "HEAD")

    def put_back(self, commit: str) -> None:
        self.repair()
        self.keeper.put_back(commit)

    def differs_from(self, commit: str | None) -> bool:
        return bool(self._git("diff", "--name-only", commit or "HEAD"))

    def annotate(self, commit: str, text: str) -> None:
        """Add a git note to a commit, since the scores come after the commit that they are about."""
        with suppress(Refused):
            self._git("notes", "--ref", "afterchat", "add", "--force", "--message", text, commit)

    def empty(self) -> None:
        """Moves out the files of which git has no copy."""
        if not self.is_made():
            return
        self.put_back(self.head())
        if names := sorted(set(checkouts.ignored(self.path)).intersection(self.keeper.only_copies())):
            place = self.keeper.set_aside(names)
            self.say(f"  What git ignores in the worktree ({checkouts.in_words(names)}) is moved to {place}.")

    def remove(self, *, moves_leftovers: bool = False) -> None:
        """Remove the worktree, unless git has no copy of something in it. Git itself would delete ignored files.

        With `moves_leftovers`, ignored files that the run itself has written are set aside, and do not keep it.
        """
        if not self.is_made():
            return
        self.repair()
        names = self.keeper.only_copies()
        if names and moves_leftovers and self.keeper.are_left_by_the_run(names):
            place = self.keeper.set_aside(names)
            self.say(f"What git ignores in the run's worktree ({checkouts.in_words(names)}) is moved to {place}.")
            names = []
        excludes.remove(self.top, self.path)
        if names:
            command = shell.for_the_system(["git", "worktree", "remove", "--force", str(self.path)])
            self.say(
                f"The run's worktree stays, as it holds files of which git has no copy: {checkouts.in_words(names)}. "
                f"`{command}` deletes it with them."
            )
            return
        self.keeper.keep_commits("HEAD", safe=("--branches",))
        # Without it, git refuses any worktree that has submodules, or a set-up's files that it does not ignore.
        force = ["--force"] if (self.path / ".gitmodules").exists() or prepared.read(self.path).files else []
        git.run(self.top, "worktree", "remove", *force, str(self.path), timeout=checkouts.PATIENCE_S)

    def remove_with_branch(self, base: str) -> None:
        """Remove the worktree and branch of a run that builds nothing. A commit there is somebody's own, and stays."""
        self.remove()
        if self.path.exists():
            return
        if git.run(self.top, "rev-parse", f"refs/heads/{self.branch}") == base:
            git.run(self.top, "branch", "-D", self.branch)
        elif self.has_branch():
            self.say(f"The branch {self.branch} stays, as it has commits of its own.")
