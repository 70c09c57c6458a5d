"""Taking a person's private files out of the commits that a builder has made by itself."""

import os
import tempfile
from pathlib import Path

from afterchat.harness import checkouts

_AUTHOR = {"GIT_AUTHOR_NAME": "%an", "GIT_AUTHOR_EMAIL": "%ae", "GIT_AUTHOR_DATE": "%aI"}
_COMMITTER = {"GIT_COMMITTER_NAME": "%cn", "GIT_COMMITTER_EMAIL": "%ce", "GIT_COMMITTER_DATE": "%cI"}


def without(top: Path, names: set[str], revisions: list[str]) -> tuple[dict[str, str], set[str]]:
    """Copy those commits without the files of these names that they add. No ref moves.

    Returns the copy of each commit that needed one, and the names that were left out.
    """

    def private_in(commit: str) -> set[str]:
        return names.intersection(checkouts.listed(top, "ls-tree", "-r", "--name-only", commit))

    copies: dict[str, str] = {}
    left_out: set[str] = set()
    for row in checkouts.run(top, "rev-list", "--reverse", "--topo-order", "--parents", *revisions, "--").splitlines():
        commit, *old_parents = row.split()
        parents = [copies.get(one, one) for one in old_parents]
        added = private_in(commit).difference(*map(private_in, parents))
        if added or parents != old_parents:
            copies[commit] = _copy(top, commit, _tree_without(top, commit, added), parents)
            left_out |= added
    return copies, left_out


def _tree_without(top: Path, commit: str, names: set[str]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        apart = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        listed = b"".join(os.fsencode(name) + b"\0" for name in names)
        checkouts.run(top, "read-tree", commit, names=apart)
        checkouts.run(top, "update-index", "--force-remove", "-z", "--stdin", stdin=listed, names=apart)
        return checkouts.run(top, "write-tree", names=apart)


def _copy(top: Path, commit: str, tree: str, parents: list[str]) -> str:
    fields = _AUTHOR | _COMMITTER
    layout = "%x00".join([*fields.values(), "%B"])
    *values, message = checkouts.run(top, "log", "-1", "--no-show-signature", f"--format={layout}", commit).split("\0")
    options = [word for parent in parents for word in ("-p", parent)]
    names = dict(zip(fields, values, strict=True))
    return checkouts.run(top, "commit-tree", tree, *options, stdin=os.fsencode(message) + b"\n", names=names)
