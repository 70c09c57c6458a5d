"""What git knows of a list's tasks: which commits, branches and stashes have them."""

from collections.abc import Iterable
from pathlib import Path

from afterchat.formats import losses
from afterchat.formats.text import readable
from afterchat.local import objects
from afterchat.schemas.imports import KnownRecord

# The brackets make it a pattern, which may match nothing.
EVERY_BRANCH = ("--branches", "--remotes", "--glob=refs/stas[h]")
_PLAIN_DIFF = ("--patch", "--unified=0", "--root", "--text", "--no-color", "--no-ext-diff", "--no-textconv")


class ListHistory:
    def __init__(self, top: Path, file: Path) -> None:
        self.top = top
        self.name = file.relative_to(top).as_posix()

    def is_sparse(self) -> bool:
        return objects.must(self.top, "ls-files", "-t", "--", self.name).startswith("S")

    def last_change(self, *revisions: str) -> list[str]:
        """Give the newest commit that changed the file, if there is any."""
        options = ("--full-history", "--no-merges", "--date-order", "--max-count=1")
        return objects.must(self.top, "rev-list", *options, *revisions, "--", self.name).split()

    def may_list_any(self, commits: Iterable[str], tasks: list[KnownRecord]) -> bool:
        """Whether one of these commits has one of the tasks, or has the file in a form that cannot be read."""
        # The tree also names a blob that a partial clone lacks.
        blobs = {objects.files_at(self.top, commit, [self.name]).get(self.name, "") for commit in commits} - {""}
        return any(text is None or losses.listed_in(text, tasks) for text in self._texts_of(blobs))

    def has_had_most(self, tasks: list[KnownRecord], *other_tips: str) -> bool:
        return 2 * len(self._ever_listed(tasks, *other_tips)) > len(tasks)

    def only_elsewhere(self, tasks: list[KnownRecord]) -> list[KnownRecord]:
        """Choose the tasks that another branch or a stash has, and that this branch never had."""
        texts = filter(None, self._texts_of(self._blobs_at(self._tips_and_stashes())))
        elsewhere = losses.listed_in("\n\n".join(texts), tasks)
        if not elsewhere:
            return []
        once_here = {one.id for one in self._ever_listed(elsewhere)}
        return [one for one in elsewhere if one.id not in once_here]

    def _ever_listed(self, tasks: list[KnownRecord], *other_tips: str) -> list[KnownRecord]:
        revisions = ("--full-history", "HEAD", *other_tips)
        diffs = objects.ask(self.top, "log", "--format=", *_PLAIN_DIFF, *revisions, "--", self.name) or ""
        added = (line[1:] if line.startswith("+") else "" for line in diffs.split("\n"))
        return losses.listed_in("\n".join(added), tasks)

    def _tips_and_stashes(self) -> list[str]:
        commits = (objects.ask(self.top, "rev-parse", "--branches", "--remotes") or "").split()
        # Only the newest stash has a ref.
        for stash in (objects.ask(self.top, "rev-list", "--walk-reflogs", "refs/stash", "--") or "").split():
            # Its third parent has the untracked files.
            commits += [stash, f"{stash}^3"]
        return commits

    def _blobs_at(self, commits: list[str]) -> set[str]:
        """Ask for all in one call, since a repository may have thousands of branches."""
        names = [f"{commit}:{self.name}" for commit in commits]
        rows = objects.ask(self.top, "cat-file", "--batch-check=%(objectname) %(objecttype)", lines=names) or ""
        return {f"100644 {row.split()[0]}" for row in rows.split("\n") if row.endswith(" blob")}

    def _texts_of(self, blobs: set[str]) -> list[str | None]:
        """Give None for one that cannot be read."""
        contents = objects.texts(self.top, blobs)
        decoded = (readable(contents[blob], None) if blob in contents else None for blob in blobs)
        return [one[0] if one else None for one in decoded]
