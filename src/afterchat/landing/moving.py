"""Moving the main branch to a verified commit, and with it the files of the checkout that is on it."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from afterchat.errors import Refused
from afterchat.harness import checkouts, merging
from afterchat.local import git, worktrees
from afterchat.system import processes, shell


@dataclass
class MainBranch:
    top: Path
    name: str
    say: Callable[[str], None]

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def tip(self) -> str:
        return checkouts.run(self.top, "rev-parse", "--verify", self.ref)

    def checkout(self) -> Path | None:
        """The worktree that is on it, if any. It refuses while a move would upset what is going on there."""
        found = []
        for place, (branch, _) in git.worktree_heads(self.top).items():
            if not Path(place, ".git").exists():
                continue
            if branch == self.name:
                found.append(Path(place))
            for kind in ("rebase-merge", "rebase-apply"):
                rebased = worktrees.git_folder(Path(place)) / kind / "head-name"
                if rebased.exists() and rebased.read_bytes().strip() == os.fsencode(self.ref):
                    raise Refused(f"{self.name} is being rebased in {place}. Finish that, and land it again.")
        if len(found) > 1:
            raise Refused(f"{self.name} is checked out in both {found[0]} and {found[1]}. Switch one of them away.")
        return found[0] if found else None

    def require_room(self, old: str, new: str) -> tuple[Path | None, list[str]]:
        """Refuse if the move would touch a person's files. Returns the checkout, and the files that change in it."""
        if not (place := self.checkout()):
            return None, []
        touched = checkouts.listed(place, "diff-tree", "-r", "--name-only", "--no-renames", old, new)
        in_the_way = _differing(place, "HEAD").intersection(touched)
        if in_the_way:
            # A move that was cut off has left these as they are to be.
            in_the_way &= _differing(place, new)
        if names := [*in_the_way, *merging.would_lose(place, new)]:
            raise Refused(
                f"the merge would overwrite your own changes or files in {place}: {checkouts.in_words(names)}. "
                "Commit, stash or move them, and land it again."
            )
        return place, touched

    def move(self, old: str, new: str, reason: str) -> bool:
        """Move it from `old` to `new`. False, with nothing changed, if it is not at `old` any more."""
        try:
            if self.tip() == old:
                self._move(old, new, reason)
                return True
        except Refused:
            if self.tip() == old:
                raise
        return False

    def _move(self, old: str, new: str, reason: str) -> None:
        place, touched = self.require_room(old, new)
        if not place:
            _to_the_end(self.top, reason, "update-ref", "-m", reason, self.ref, new, old)
            return
        changes_ignoring = any(Path(name).name == ".gitignore" for name in touched)
        with merging.still_ignoring(place, self.say, "The work") if changes_ignoring else nullcontext():
            # Git compares and swaps whatever the checkout is on, so that is looked at last of all.
            if checkouts.run(place, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split() != [old, self.ref]:
                raise Refused(f"{place} has just been switched to another branch. Land it again.")
            plain = ("-c", f"branch.{self.name}.mergeOptions=", "-c", "submodule.recurse=false")
            how = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
            _to_the_end(place, reason, *plain, "merge", *how, new)


def _differing(place: Path, commit: str) -> set[str]:
    compared = ("--name-only", "--no-renames", "--ignore-submodules", commit, "--")
    return {*checkouts.listed(place, "diff", *compared), *checkouts.listed(place, "diff", "--cached", *compared)}


def _to_the_end(folder: Path, reason: str, *arguments: str) -> None:
    """Run git apart from this process, so that Ctrl+C or a kill never leaves a lock or half of the files behind."""
    command = [shell.program("git"), "-C", str(folder), *checkouts.UNATTENDED, "-c", "maintenance.auto=false"]
    environment = {name: value for name, value in os.environ.items() if name not in git.HOOK_VARIABLES}
    with tempfile.TemporaryFile() as printed:
        streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
        process = processes.apart([*command, *arguments], env=environment | {"GIT_REFLOG_ACTION": reason}, **streams)
        if process.wait():
            printed.seek(0)
            said = " ".join(printed.read().decode(errors="replace").split())[:500]
            raise Refused(f"git would not move the main branch in {folder}: {said}")
