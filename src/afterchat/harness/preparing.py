"""Making a new worktree fit to pass the tests: the files that `.worktreeinclude` lists, and the set-up command."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from afterchat.content import masking
from afterchat.errors import Refused
from afterchat.harness import checkouts, including, processes
from afterchat.harness.worktree import Worktree, folder_of
from afterchat.local import commands, ignored, prepared, verify
from afterchat.local.prepared import Prepared
from afterchat.schemas.projects import Policy

if TYPE_CHECKING:
    from afterchat.harness.run import Desk

# Of a new folder with more files than this, none is taken for the place of a builder's later work.
_FEW_FILES = 50


class SetupFailed(Refused):
    pass


@dataclass
class Site:
    """A worktree in which the project's commands are run."""

    # The person's checkout.
    top: Path
    path: Path
    # It marks the commands' processes.
    key: str
    policy: Policy

    def run(self, command: str, log: Path, tick: Callable[[], None] = lambda: None) -> commands.Ended:
        """Run a command, and keep its masked output in the log. None of its processes is left."""
        secrets = [*commands.secrets_of(self.path, [command]), *masking.secrets_in_env_files(self.top)]
        environment = verify.environment() | {processes.MARK: self.key, "PWD": str(self.path)}
        log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with log.open("wb") as file:
            output = commands.Output(file, secrets)
            try:
                return commands.run_all([command], self.path, output, self.policy.verify_minutes, environment, tick)
            finally:
                processes.end_all(self.key)
                output.end()

    def failure(self, what: str, ended: commands.Ended) -> str:
        how = f"exited {ended.exit_code}"
        if ended.timed_out:
            how = f"was stopped at its time limit of {self.policy.verify_minutes:g} min"
        return f"{what} command `{masking.shown_command(ended.command)}` {how}"


def prepare(desk: "Desk", worktree: Worktree, policy: Policy, tick: Callable[[], None]) -> None:
    """Prepare a run's worktree, unless that has been done with this command. `tick` may raise to stop the command."""
    record = prepared.read(worktree.path)
    digest = hashlib.sha256((policy.setup or "").encode()).hexdigest()
    if record.done == digest:
        return
    if record.before is not None:
        _after_a_kill(worktree, record)
    try:
        including.copy(worktree.top, record, desk.say)
    finally:
        _save(worktree, record)
    if policy.setup:
        desk.watcher.doing("Setting up the worktree")
        site = Site(worktree.top, worktree.path, worktree.key, policy)
        log = folder_of(worktree.top, worktree.key) / "setup.log"
        ended = _set_up(worktree, record, lambda: site.run(policy.setup or "", log, tick))
        if ended.exit_code:
            lines = "".join(f"\n  > {line}" for line in verify.last_lines(log).splitlines())
            raise SetupFailed(
                f"{site.failure('The setup', ended)} in {worktree.path}. Its output is in {log}. "
                f"Fix that, or change it with `afterchat project set KEY --setup CMD`.{lines}"
            )
    record.done = digest
    record.save()


def _set_up(worktree: Worktree, record: Prepared, run: Callable[[], commands.Ended]) -> commands.Ended:
    path = worktree.path
    # The command may overwrite what a person has saved here.
    worktree.keeper.copy_ignored()
    head = worktree.head()
    edited = checkouts.changes(path, head)
    saved = worktree.keeper.copy(edited)
    record.done = None
    record.before = {name: prepared.stamp(path / name) for name in (*_loose_files(path), *edited)}
    record.save()
    before = record.before
    try:
        return run()
    finally:
        worktree.repair()
        if worktree.head() != head:
            checkouts.run(path, "reset", "--quiet", "--mixed", head)
        if undone := undo_changes(path, spared=edited):
            worktree.say(
                f"The setup changed {checkouts.in_words(undone)}. That is not part of the work, and is undone."
            )
        worktree.keeper.restore([name for name in edited if before[name] != prepared.stamp(path / name)], saved)
        made = [name for name in _written_since(path, before) if name not in edited]
        untracked = checkouts.listed(path, "ls-files", "--others", "--exclude-standard", "--directory")
        folders = (name.removesuffix("/") for name in untracked)
        record.folders = [name for name in folders if not checkouts.files_at(path, name)]
        _add(worktree, record, made)


def undo_changes(path: Path, spared: list[str]) -> list[str]:
    """Put the tracked files back as they are in the head, and name those that were not."""
    differing = checkouts.listed(path, "diff", "--name-only", "--no-renames", "--ignore-submodules", "HEAD", "--")
    if not (names := sorted(set(differing) - set(spared))):
        return []

    def run_on(command: str, *names: str) -> None:
        listed = b"".join(os.fsencode(name) + b"\0" for name in names)
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        checkouts.run(path, "--literal-pathspecs", command, "--quiet", *from_stdin, stdin=listed)

    run_on("reset", *names)
    if tracked := sorted(set(names).intersection(checkouts.listed(path, "ls-files"))):
        run_on("checkout", *tracked)
    return tracked


def _after_a_kill(worktree: Worktree, record: Prepared) -> None:
    """Installed packages are the set-up's. Any other change may be a person's, made since."""
    path, before = worktree.path, record.before or {}
    written = _written_since(path, before)
    folders = {folder for name in written for folder in Path(name).parents[:-1]}
    installed = tuple(f"{folder.as_posix()}/" for folder in folders if checkouts.is_installed(path / folder))
    _add(worktree, record, [name for name in written if name.startswith(installed)])
    changed = checkouts.changes(path, "HEAD")
    if doubtful := [name for name in changed if name not in before]:
        place = worktree.keeper.set_aside(doubtful)
        undo_changes(path, spared=list(before))
        worktree.say(f"The setup was interrupted. What had changed in {checkouts.in_words(doubtful)} is in {place}.")


def _loose_files(path: Path) -> list[str]:
    """The files that git does not track, ignored or not."""
    entries = checkouts.listed(path, "ls-files", "--others")
    return [name for entry in entries for name in checkouts.files_at(path, entry.removesuffix("/"))]


def _written_since(path: Path, before: dict[str, str]) -> list[str]:
    return [name for name in _loose_files(path) if before.get(name) != prepared.stamp(path / name)]


def _add(worktree: Worktree, record: Prepared, made: list[str]) -> None:
    record.files |= {name: prepared.stamp(worktree.path / name) for name in made}
    record.before = None
    _save(worktree, record)


def _save(worktree: Worktree, record: Prepared) -> None:
    if record.files:
        record.excluded = sorted({*record.excluded, *_in_few_names(record)})
        worktree.keeper.exclude(record)
    record.save()


def _in_few_names(record: Prepared) -> list[str]:
    """Name the record's files for git, whose list must be short. A folder of packages is named once."""
    path = record.top
    names = []
    for entry in (name.removesuffix("/") for name in ignored.entries(path)):
        if any(name in record.files for name in checkouts.files_at(path, entry)):
            names.append(entry)
    for entry in checkouts.listed(path, "ls-files", "--others", "--exclude-standard", "--directory"):
        folder = entry.removesuffix("/")
        files = checkouts.files_at(path, folder)
        ours = [name for name in files if name in record.files]
        is_whole = ours == files and (len(ours) > _FEW_FILES or checkouts.is_installed(path / folder))
        names += [folder] if is_whole else ours
    return names
