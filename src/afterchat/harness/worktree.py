"""A run's own branch and worktree, and the folder in which it keeps its options and logs."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

from afterchat.errors import Refused
from afterchat.local import git

_PATIENCE_S = 600
# A hook or a passphrase would wait for somebody who is not there.
_UNATTENDED = ("-c", f"core.hooksPath={os.devnull}", "-c", "commit.gpgsign=false")


def folder_of(top: Path, key: str) -> Path:
    return top / (git.run(top, "rev-parse", "--git-common-dir") or ".git") / "afterchat-harness" / key


def _git(folder: Path, *arguments: str, author: str = "afterchat") -> str:
    names = {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in (("NAME", author), ("EMAIL", f"{author}@afterchat.invalid"))
    }
    if (said := git.run(folder, *_UNATTENDED, *arguments, timeout=_PATIENCE_S, environment=names)) is None:
        raise Refused(f"`git {' '.join(arguments[:3])}` failed in {folder}. Run it there to see why, and then resume.")
    return said


@dataclass
class Worktree:
    top: Path
    branch: str
    key: str

    @property
    def path(self) -> Path:
        """Not in .git, where clients refuse to write, and not in the checkout, whose own tools would find it."""
        name = f"{self.branch.partition('/')[2]}-{self.key[:6]}"
        return user_state_path("afterchat", appauthor=False).resolve() / "worktrees" / name

    def make(self, base: str) -> None:
        """Whatever a kill has left of it."""
        ready = folder_of(self.top, self.key) / "has-worktree"
        if ready.exists() and (self.path / ".git").exists():
            # Only this run uses it, and none of its processes is left.
            (self.path / _git(self.path, "rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
            return
        ready.unlink(missing_ok=True)
        git.run(self.top, "worktree", "remove", "--force", "--force", str(self.path), timeout=_PATIENCE_S)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        start = self.branch if git.run(self.top, "rev-parse", "--verify", "--quiet", self.branch) else base
        _git(self.top, "worktree", "add", "-B", self.branch, str(self.path), start)
        ready.touch()

    def head(self) -> str:
        return _git(self.path, "rev-parse", "HEAD")

    def commit(self, message: str, author: str, number: int) -> None:
        """Doing it again after a kill makes no second commit."""
        _git(self.path, "checkout", "-B", self.branch)
        _git(self.path, "add", "--all")
        if (
            _git(self.path, "status", "--porcelain")
            or _git(self.path, "log", "-1", "--format=%s") != message.partition("\n")[0]
        ):
            _git(self.path, "commit", "--allow-empty", "--message", message, author=author)
        # A builder that changes direction may leave this commit behind, and it can still be taken.
        _git(self.path, "update-ref", f"refs/afterchat/{self.branch}/{number}", "HEAD")

    def put_back(self, commit: str) -> bool:
        """As that commit has it, but for what git ignores. Returns whether a tracked file had changed."""
        was_changed = self.differs_from(commit)
        _git(self.path, "checkout", "--force", "-B", self.branch, commit)
        _git(self.path, "clean", "-d", "--force")
        return was_changed

    def differs_from(self, commit: str | None) -> bool:
        return bool(_git(self.path, "diff", "--name-only", commit or "HEAD"))

    def follows(self, commit: str | None) -> bool:
        return not commit or git.run(self.path, "merge-base", "--is-ancestor", commit, "HEAD") is not None

    def annotate(self, commit: str, text: str) -> None:
        """The scores come after the commit that they are about, so they go beside it."""
        git.run(
            self.path,
            "-c",
            "user.name=afterchat",
            "-c",
            "user.email=afterchat@afterchat.invalid",
            "notes",
            "--ref",
            "afterchat",
            "add",
            "--force",
            "--message",
            text,
            commit,
        )

    def remove(self, *, with_branch: bool = False) -> None:
        """One with work that is not committed stays."""
        git.run(self.top, "worktree", "remove", *["--force"] * with_branch, str(self.path), timeout=_PATIENCE_S)
        if with_branch:
            git.run(self.top, "branch", "-D", self.branch)


def merge(top: Path, commit: str) -> None:
    if git.run(top, "status", "--porcelain", "--untracked-files=no"):
        raise Refused("Your checkout has changes that are not committed. Commit or stash them, and take it again.")
    if git.run(top, "cat-file", "-e", f"{commit}^{{commit}}") is None:
        raise Refused(f"This repository does not have {commit[:12]}. Take it in the one in which the run was made.")
    if git.run(top, "merge", "--no-edit", commit, timeout=_PATIENCE_S) is None:
        git.run(top, "merge", "--abort")
        raise Refused(
            f"It does not merge by itself, and nothing was changed. Run `git merge {commit[:12]}` to see why."
        )
