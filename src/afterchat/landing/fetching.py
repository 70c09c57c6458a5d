"""Getting the commit of work that was finished elsewhere: from one of this clone's own remotes, or from a bundle.

The store names only a branch and a commit. No address comes from it, and nothing is pushed.
"""

import os
import subprocess
import tempfile

from afterchat.content import masking
from afterchat.content.git import address
from afterchat.domain import limits
from afterchat.domain.landing import branch_to_push
from afterchat.errors import AfterchatError, Refused
from afterchat.harness import checkouts
from afterchat.harness.run import Desk
from afterchat.local import git, objects
from afterchat.render import lines
from afterchat.schemas.landing import Candidate
from afterchat.system import processes, shell

_NO_UPKEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
_ONLY_THAT = ("--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap=")


class Fetcher:
    def __init__(self, desk: Desk, main: str, addresses: list[str]) -> None:
        self.desk, self.top, self.main, self.addresses = desk, desk.top, main, addresses
        # By remote: its branches' commits, or why it cannot be asked. So one that is down is waited for only once.
        self.heads: dict[str, dict[str, str] | Refused] = {}

    def here(self, task: Candidate) -> str | None:
        """Give the commit that is to land, if this clone has it."""
        if task.head:
            return next(iter(objects.existing(self.top, [task.head])), None)
        # It was finished uncommitted. Any commit since then that has exactly those files will do.
        if not objects.existing(self.top, [task.finished_at]):
            return None
        since = ("--branches", "--remotes", "--ancestry-path", "--reverse", f"^{task.finished_at}", "--")
        rows = objects.must(self.top, "log", "--no-show-signature", "--format=%H %T", *since).splitlines()
        return next((commit for commit, tree in map(str.split, rows) if tree == task.tree), None)

    def get(self, task: Candidate) -> str:
        """Give that commit, after fetching it if need be. The refusal says what to do."""
        if commit := self.here(task):
            return commit
        reasons = []
        for remote in self._remotes():
            try:
                return self._from_remote(task, remote)
            except Refused as error:
                reasons.append(str(error))
        reasons = reasons or ["It has no remote with the project's repository."]
        for bundle in task.bundles if task.head else ():
            try:
                return self._from_bundle(task, bundle)
            except AfterchatError as error:
                reasons.append(str(error))
        raise Refused(self._what_to_do(task, " ".join(reasons)))

    def _remotes(self) -> list[str]:
        """Name the remotes at one of the project's addresses, or else origin, or else the only one."""
        names = (git.run(self.top, "remote") or "").split()
        urls = {name: git.run(self.top, "config", f"remote.{name}.url") or "" for name in names}
        known = [name for name in names if address(urls[name]) in self.addresses]
        return known or [name for name in names if name == "origin" or len(names) == 1]

    def _from_remote(self, task: Candidate, remote: str) -> str:
        heads = self._heads_of(remote)
        expected = task.branch if task.is_pushed else branch_to_push(task.task, task.branch, self.main)
        # It may have been pushed after the finish, under any name.
        at_the_commit = [name for name, tip in heads.items() if tip == task.head]
        branch = at_the_commit[0] if at_the_commit and expected not in at_the_commit else expected
        if branch not in heads:
            raise Refused(f"{remote} has no branch {lines.clip(expected, 100)}.")
        self.desk.watcher.doing(f"Fetching {branch} from {remote}")
        self._ask(remote, "fetch", *_ONLY_THAT, "--", remote, f"+refs/heads/{branch}:refs/remotes/{remote}/{branch}")
        if not (commit := self.here(task)):
            raise Refused(f"{remote}'s {branch} does not have it.")
        return commit

    def _heads_of(self, remote: str) -> dict[str, str]:
        if remote not in self.heads:
            self.desk.watcher.doing(f"Asking {remote} for its branches")
            try:
                rows = (
                    row.partition("\trefs/heads/") for row in self._ask(remote, "ls-remote", "--heads", "--", remote)
                )
                self.heads[remote] = {name: tip for tip, _, name in rows if name}
            except Refused as error:
                self.heads[remote] = error
        found = self.heads[remote]
        if isinstance(found, Refused):
            raise found
        return found

    def _ask(self, remote: str, *arguments: str) -> list[str]:
        """Run git with no terminal, so that neither it nor ssh can wait at a prompt. Gives the lines that it prints."""
        command = [shell.program("git"), "-C", str(self.top), *checkouts.UNATTENDED, *_NO_UPKEEP, *arguments]
        variables = {name: value for name, value in os.environ.items() if name not in git.HOOK_VARIABLES}
        variables |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        seconds = limits.LANDING_FETCH_S if arguments[0] == "fetch" else limits.ASKING_REMOTE_S
        with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as complaint:
            with processes.group(
                command, env=variables, stdin=subprocess.DEVNULL, stdout=printed, stderr=complaint
            ) as one:
                try:
                    one.wait(seconds)
                except subprocess.TimeoutExpired:
                    raise Refused(f"Fetching from {remote} was given up after {seconds} s.") from None
            if one.returncode:
                complaint.seek(0)
                why = " ".join(masking.scrubbed(complaint.read().decode(errors="replace"), variables).split())
                raise Refused(f"Fetching from {remote} failed: {why[-300:].rstrip('.')}.")
            printed.seek(0)
            return printed.read().decode(errors="surrogateescape").split("\n")

    def _from_bundle(self, task: Candidate, bundle: str) -> str:
        self.desk.watcher.doing(f"Reading the bundle {bundle}")
        with self.desk.store.download(self.desk.caller(with_facts=False), bundle) as found:
            try:
                # This stores its commits, and makes no branch.
                git.output(self.top, "bundle", "unbundle", str(found.path), timeout=limits.LANDING_FETCH_S)
            except git.Failed:
                raise Refused(f"Its bundle {bundle} builds on commits that are not here: run `git fetch`.") from None
        if not (commit := self.here(task)):
            raise Refused(f"Its bundle {bundle} has other commits.")
        return commit

    def _what_to_do(self, task: Candidate, reasons: str) -> str:
        if task.head:
            lack = f"this repository lacks its commit, {lines.commit(task.branch, task.head)}."
            advice = "Have the commit pushed, or fetch it yourself. Then land the task again."
        else:
            lack = "its work was not committed when it was finished, and no commit here has exactly those files."
            advice = "Have them committed and pushed, and land it again."
        if task.is_pushed:
            advice = "Run `git fetch`, which also shows whether it was merged there, and land it again."
        if task.bundles:
            advice += f" `afterchat show {task.bundles[0]}` gives the command that merges its bundle by hand."
        return f"{lack} {reasons} {advice}"
