"""Merging into a run's worktree the work that its task builds on, and leaving any conflict to the builder."""

import json
import re
from contextlib import suppress

from afterchat.errors import Refused
from afterchat.harness import checkouts
from afterchat.harness.run import Run
from afterchat.local import git
from afterchat.system import disk

_MARKER = re.compile(rb"(?m)^(<{7}|>{7}) (HEAD|[0-9a-f]{40,64})")


def merge_what_is_clean(run: Run) -> None:
    """Before the first step, merge the blockers' work. The run's base is then what that has made."""
    if run.record.steps or not run.options.builds_on:
        return
    path = run.worktree.path
    git.run(path, "merge", "--abort")
    for commit in run.options.builds_on:
        if _merge(run, commit):
            checkouts.run(path, "merge", "--abort")
    run.options.base = run.worktree.head()


def merge_the_rest(run: Run) -> None:
    """Before a build, merge what conflicts, and the task's own earlier work, which must count as this run's."""
    path = run.worktree.path
    if checkouts.commit_of(path, "MERGE_HEAD"):
        return
    conflicts = _conflicts(run)
    for commit in filter(None, [*run.options.builds_on, run.options.earlier_work]):
        if git.is_merged(path, commit):
            continue
        # Git leaves only one merge open at a time.
        if checkouts.commit_of(path, "MERGE_HEAD"):
            checkouts.run(path, "commit", "--no-edit")
        if names := _merge(run, commit):
            conflicts += names
            disk.write_private(run.folder / "conflicts.json", json.dumps(conflicts).encode())
            # A builder may be allowed to edit and not to run git.
            checkouts.run(path, "add", "--update")


def _merge(run: Run, commit: str) -> list[str]:
    """Merge a commit, and name the files that conflict."""
    try:
        checkouts.run(run.worktree.path, "merge", "--ff", "--no-edit", "--message", f"Merge {commit[:12]}", commit)
    except Refused:
        if names := checkouts.listed(run.worktree.path, "diff", "--name-only", "--diff-filter=U"):
            return names
        raise
    return []


def _conflicts(run: Run) -> list[str]:
    with suppress(FileNotFoundError):
        return list(json.loads((run.folder / "conflicts.json").read_bytes()))
    return []


def unresolved(run: Run) -> list[str]:
    """Name the files that still have git's conflict markers."""
    files = {name: run.worktree.path / name for name in _conflicts(run)}
    return [name for name, file in files.items() if file.is_file() and _MARKER.search(file.read_bytes())]


def for_the_builder(run: Run, *, is_first_round: bool) -> str:
    told = []
    if run.options.earlier_work and is_first_round:
        told.append("The earlier work on this task is merged into this worktree. Build on it.")
    if names := _conflicts(run) if is_first_round else unresolved(run):
        told.append(
            f"Merging left conflicts in {checkouts.in_words(names)}. Resolve them first, by editing those files so "
            "that both sides' work holds and no conflict marker is left."
        )
    return " ".join(told)
