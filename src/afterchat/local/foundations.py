"""What a task's earlier changes stand on, once the main branch or a blocker has been merged in between its runs."""

from collections.abc import Mapping
from pathlib import Path

from afterchat.content.git import GONE
from afterchat.local import git, main_branch, objects
from afterchat.local.basis import Basis

_MOST_COMMITS = 2000
# They go on a command line.
_MOST_PATHS = 200


def newer_versions(top: Path, head: str | None, changed: Mapping[str, str], basis: Basis) -> dict[str, str]:
    """Of the files that an earlier run has changed, give those that others have changed since, as they left them."""
    base = basis.base
    carried = {path: was for path, was in changed.items() if base and path in base.files}
    own = [commit for commit in (base and base.follows, basis.finished_at) if commit]
    if not (head and carried and own):
        return {}
    newer: dict[str, str] = {}
    for commit in _foundations(top, head, basis):
        # One that has the task's own work cannot tell how the files were without it.
        if any(objects.is_ancestor(top, one, commit) for one in own):
            continue
        theirs = objects.files_at(top, commit)
        before = carried | newer
        if differing := [path for path, was in before.items() if theirs.get(path, GONE) != was]:
            changes = objects.log(top, f"--max-count={_MOST_COMMITS}", commit, "--", *differing[:_MOST_PATHS])
            replaced = {pair for change in changes for pair in change.before.items()}
            newer |= {path: theirs.get(path, GONE) for path in differing if (path, before[path]) in replaced}
    return newer


def _foundations(top: Path, head: str, basis: Basis) -> list[str]:
    """The latest commits of other tasks and of the main branch that the head has in its history."""
    main = main_branch.find(top, basis.main_branch)
    is_on_main = git.run(top, "symbolic-ref", "--quiet", "HEAD") == main.local
    tips = [commit for ref, commit in main.refs.items() if not (is_on_main and ref == main.local)]
    finished = objects.existing(top, basis.other_heads)

    def shared(others: list[str]) -> list[str]:
        return (objects.ask(top, "merge-base", "--all", head, *others) or "").split() if others else []

    return [*(one for one in shared(finished) if one in finished), *shared(tips)]
