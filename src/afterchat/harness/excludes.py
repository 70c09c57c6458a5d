"""Having git go on ignoring a person's files in a run's worktree, whatever a builder does to .gitignore."""

import re
from pathlib import Path

from afterchat.content.git import ignore_line
from afterchat.harness import checkouts

# Git tries every line on every file. Those nearest the top come first, before an installed package's thousands.
_MOST = 500


def put(worktree: Path, names: set[str]) -> None:
    """Exclude these names, in place of those that this worktree had excluded."""
    # All the repository's worktrees share it.
    file = worktree / checkouts.run(worktree, "rev-parse", "--git-path", "info/exclude")
    begin, end = (f"# {word} afterchat's run {worktree.name}\n".encode() for word in ("For", "End of"))
    before = file.read_bytes() if file.exists() else b""
    after = re.sub(re.escape(begin) + b".*?" + re.escape(end), b"", before, flags=re.DOTALL)
    if names:
        nearest = sorted(names, key=lambda name: (name.count("/"), name))[:_MOST]
        line_break = b"\n" if after and not after.endswith(b"\n") else b""
        after += line_break + begin + b"".join(map(ignore_line, nearest)) + end
    if after != before:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(after)
