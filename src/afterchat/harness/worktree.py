"""A run's own branch and worktree, and the folder in which it keeps its options and logs."""

import os
import shutil
import uuid
from contextlib import suppress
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
    try:
        return git.output(folder, *_UNATTENDED, *arguments, timeout=_PATIENCE_S, environment=names)
    except git.Failed as error:
        raise Refused(f"`git {arguments[0]}` failed in {folder}: {error} Mend that, and resume.") from None


def is_merged(top: Path, commit: str) -> bool:
    return git.run(top, "merge-base", "--is-ancestor", commit, "HEAD") is not None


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

    @property
    def _link(self) -> Path:
        """A copy of the worktree's .git file."""
        return folder_of(self.top, self.key) / "worktree-link"

    def make(self, base: str) -> None:
        """Whatever a kill has left of it."""
        if self._link.exists() and self.path.exists():
            self.mend()
            # Only this run uses it, and none of its processes is left.
            (self.path / _git(self.path, "rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
            return
        self._link.unlink(missing_ok=True)
        git.run(self.top, "worktree", "remove", "--force", "--force", str(self.path), timeout=_PATIENCE_S)
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _git(self.top, "worktree", "add", "-B", self.branch, str(self.path), self.branch if self.has_branch() else base)
        if (self.path / ".gitmodules").exists():
            _git(self.path, "submodule", "update", "--init", "--recursive")
        shutil.copyfile(self.path / ".git", partial := self._link.with_suffix(".partial"))
        partial.replace(self._link)

    def has_branch(self) -> bool:
        return bool(git.run(self.top, "rev-parse", "--verify", "--quiet", f"refs/heads/{self.branch}"))

    def mend(self) -> None:
        """A role may remove or replace .git. Git would then work on that, or on whatever repository lies above."""
        own = self.path / ".git"
        if not (own.is_file() and own.read_bytes() == self._link.read_bytes()):
            self._set_aside(own)
            self.path.mkdir(exist_ok=True)
            shutil.copyfile(self._link, own)

    def _set_aside(self, path: Path) -> None:
        if os.path.lexists(path):
            shutil.move(path, self._link.with_name(f"set-aside-{uuid.uuid4().hex[:8]}.git"))

    def _absorb_repositories(self) -> None:
        """Scaffolding tools make them, and git would commit a pointer in place of their files."""
        declared = git.run(self.path, "config", "--file", ".gitmodules", "--get-regexp", "path$") or ""
        modules = {line.partition(" ")[2] for line in declared.splitlines()}
        for line in _git(self.path, "ls-files", "--stage", "-z").split("\0"):
            name = line.partition("\t")[2]
            if line.startswith("160000") and name not in modules and (self.path / name / ".git").exists():
                _git(self.path, "update-index", "--force-remove", "--", name)
        while nested := [
            self.path / name / ".git"
            for name in _git(self.path, "ls-files", "--others", "--exclude-standard", "-z").split("\0")
            if name.endswith("/") and os.path.lexists(self.path / name / ".git")
        ]:
            for one in nested:
                self._set_aside(one)

    def head(self) -> str:
        return _git(self.path, "rev-parse", "HEAD")

    def commit(self, message: str, author: str, number: int) -> None:
        """Doing it again after a kill makes no second commit."""
        self._absorb_repositories()
        _git(self.path, "add", "--all")
        # Not by a checkout, which a merge or a rebase that was left half done would refuse.
        git.run(self.path, "rebase", "--quit")
        git.run(self.path, "update-ref", f"refs/heads/{self.branch}", "HEAD")
        _git(self.path, "symbolic-ref", "HEAD", f"refs/heads/{self.branch}")
        if (
            _git(self.path, "status", "--porcelain")
            or _git(self.path, "log", "-1", "--format=%s") != message.partition("\n")[0]
        ):
            _git(self.path, "commit", "--allow-empty", "--message", message, author=author)
        # A builder that changes direction may leave this commit behind, and it can still be taken.
        _git(self.path, "update-ref", f"refs/afterchat/{self.branch}/{number}", "HEAD")

    def put_back(self, commit: str) -> bool:
        """As that commit has it, but for what git ignores. Returns whether a tracked file had changed."""
        self.mend()
        was_changed = self.differs_from(commit)
        _git(self.path, "checkout", "--force", "-B", self.branch, commit)
        _git(self.path, "clean", "-d", "--force")
        return was_changed

    def differs_from(self, commit: str | None) -> bool:
        return bool(_git(self.path, "diff", "--name-only", commit or "HEAD"))

    def follows(self, commit: str | None) -> bool:
        return not commit or is_merged(self.path, commit)

    def annotate(self, commit: str, text: str) -> None:
        """The scores come after the commit that they are about, so they go beside it."""
        with suppress(Refused):
            _git(self.path, "notes", "--ref", "afterchat", "add", "--force", "--message", text, commit)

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
