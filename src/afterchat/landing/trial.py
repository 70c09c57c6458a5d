"""The worktree in which merges are made and verified. It is the lander's alone, and holds nothing that must be kept."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from afterchat.domain.landing import Cause
from afterchat.errors import Refused
from afterchat.harness import checkouts, including, preparing, processes, worktree
from afterchat.local import git, prepared
from afterchat.schemas.projects import Policy


@dataclass(frozen=True)
class Fault:
    cause: Cause
    words: str
    command: str = ""
    log: Path | None = None


class Trial:
    def __init__(self, top: Path, folder: Path, say: Callable[[str], None], more_verify: Sequence[str] = ()) -> None:
        self.top, self.folder, self.say = top, folder, say
        self.more_verify = more_verify
        self.key = hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]
        self.path = worktree.home() / f"landing-{self.key[:12]}"
        # The content of its .git file, once it is made.
        self._link = b""

    def _git(self, *arguments: str) -> str:
        return checkouts.run(self.path, *arguments)

    def _is_whole(self) -> bool:
        """Without its own .git, git would work on a repository above."""
        link = self.path / ".git"
        return link.is_file() and link.read_bytes() == self._link

    def check_out(self, commit: str) -> None:
        """Make it a clean checkout of that commit."""
        # Cleaning does not reach into submodules.
        if self._is_whole() and not (self.path / ".gitmodules").exists():
            with suppress(Refused):
                self._git("checkout", "--quiet", "--force", "--detach", commit)
                self._git("clean", "--quiet", "-ffdx")
                return
        self.remove()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # With force, git also takes a path that it remembers from a lander that was killed.
        checkouts.run(self.top, "worktree", "add", "--force", "--force", "--detach", str(self.path), commit)
        self._link = (self.path / ".git").read_bytes()

    def merge(self, commit: str, message: str) -> str | list[str]:
        """Merge it, and give the new commit, or else the files that conflict."""
        # Always a merge commit, so that each step along the main branch itself has been verified.
        how = ("--no-ff", "--no-edit", "--no-log", "--no-autostash", "--message", message)
        try:
            checkouts.run(self.path, "-c", "rerere.enabled=false", "merge", *how, commit, names=self._identity())
        except Refused:
            if conflicts := checkouts.listed(self.path, "diff", "--name-only", "--diff-filter=U"):
                return conflicts
            raise
        return self._git("rev-parse", "HEAD")

    def _identity(self) -> dict[str, str]:
        """The person's name and address, as far as git has been told them."""
        names: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            told = git.run(self.top, "-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT") or ""
            if found := re.match(r"(.+) <(.*)>", told):
                names |= {f"GIT_{role}_NAME": found[1], f"GIT_{role}_EMAIL": found[2]}
        return names

    def fault(self, policy: Policy, name: str) -> Fault | None:
        """Set up what is checked out, and verify it. The logs are called by that name."""
        if not (policy.setup or policy.verify or self.more_verify):
            return None
        if (self.path / ".gitmodules").exists():
            self._git("submodule", "update", "--init", "--recursive")
        record = prepared.Prepared(self.path)
        including.copy(self.top, record, self.say)
        record.save()
        site = preparing.Site(self.top, self.path, self.key, policy)
        head = self._git("rev-parse", "HEAD")
        log = self.folder / f"{name}.log"
        if policy.setup:
            ended = site.run(policy.setup, log)
            if ended.exit_code:
                return Fault("setup", site.failure("the setup", ended), policy.setup, log)
            if not self._is_at(head):
                return Fault("setup", "the setup command moved git's HEAD", policy.setup, log)
            preparing.undo_changes(self.path, spared=[])
        for command in filter(None, [policy.verify, *self.more_verify]):
            ended = site.run(command, log)
            if ended.exit_code:
                return Fault("verify", site.failure("the verify", ended), command, log)
            if changed := self._changed(head):
                return Fault("verify", f"the verify command changed {checkouts.in_words(changed)}", command, log)
        return None

    def _is_at(self, commit: str) -> bool:
        return self._is_whole() and checkouts.commit_of(self.path, "HEAD") == commit

    def _changed(self, head: str) -> list[str]:
        if not self._is_at(head):
            return ["HEAD"]
        return checkouts.listed(self.path, "diff", "--name-only", "--ignore-submodules=untracked", head, "--")

    def remove(self) -> None:
        """Remove it, with any process that a lander which was killed has left there."""
        if not self.path.exists():
            return
        if not self._link:
            processes.end_all(self.key)
        self._link = b""
        shutil.rmtree(self.path, ignore_errors=True)
        if self.path.exists():
            _make_writable(self.path)
            shutil.rmtree(self.path, ignore_errors=True)
        git.run(self.top, "worktree", "remove", "--force", "--force", str(self.path), timeout=checkouts.PATIENCE_S)


def _make_writable(top: Path) -> None:
    """Some package managers leave what they install read-only."""
    for folder, folders, files in os.walk(top):
        # A file may be a hard link into a cache, and only Windows minds its mode.
        for name in [*folders, *(files if os.name == "nt" else ())]:
            with suppress(OSError):
                if not Path(folder, name).is_symlink():
                    Path(folder, name).chmod(stat.S_IRWXU)
