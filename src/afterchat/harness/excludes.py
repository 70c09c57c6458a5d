"""Having git go on ignoring a person's files in a run's worktree, whatever a builder does to .gitignore."""

import re
import shutil
from pathlib import Path

from filelock import FileLock

from afterchat.content.git import ignore_line
from afterchat.harness import checkouts

# Git tries every line on every file. Those nearest the top come first, before an installed package's thousands.
_MOST = 500


def put(worktree: Path, names: set[str], top: Path | None = None) -> None:
    """Exclude these names, in place of those that this worktree had excluded. Pass `top` if it may be gone."""
    top = top or worktree
    # All the repository's worktrees share it.
    file = top / checkouts.run(top, "rev-parse", "--git-path", "info/exclude")
    file.parent.mkdir(exist_ok=True)
    # Several runs may go on at once.
    with FileLock(file.with_name("afterchat-exclude.lock")):
        _replace(file, worktree, names)


def _replace(file: Path, worktree: Path, names: set[str]) -> None:
    begin, end = (f"# {word} afterchat's run {worktree.name}\n".encode() for word in ("For", "End of"))
    before = file.read_bytes() if file.exists() else b""
    after = re.sub(re.escape(begin) + b".*?" + re.escape(end), b"", before, flags=re.DOTALL)
    if names:
        nearest = sorted(names, key=lambda name: (name.count("/"), name))[:_MOST]
        line_break = b"\n" if after and not after.endswith(b"\n") else b""
        after += line_break + begin + b"".join(map(ignore_line, nearest)) + end
    if after != before:
        # In one step, so that another run's `git add` never reads half of it.
        target = file.resolve()
        new = target.with_name("afterchat-exclude.new")
        new.write_bytes(after)
        if target.exists():
            shutil.copymode(target, new)
        new.replace(target)
