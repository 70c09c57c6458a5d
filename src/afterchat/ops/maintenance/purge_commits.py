"""Purging in the index of commits. Git still has what is erased here."""

from collections.abc import Callable

from django.db.models import Q

from afterchat.domain import commits
from afterchat.domain.caller import Caller
from afterchat.ops.core.access import rights
from afterchat.ops.indexing import commit_repair
from afterchat.ops.records import commits as described
from afterchat.store.index.commits import words
from afterchat.store.ledger import writing
from afterchat.store.models import Commit

OUT_OF_REACH = "The repository and its clones, until their history is rewritten, and the backups made before now."


def erase(caller: Caller, start: str) -> str:
    """Erase a commit's message, for good: no checkout can report it again. Returns its short hash."""
    with writing(caller):
        may = rights(caller)
        may.require_person("purge")
        commit = described.one(may, start)
        may.require_admin(commit.project, "purge")
        for copy in _with_its_copies(commit):
            if may.administers(copy.project):
                commit_repair.erase(copy.project, [copy.hash])
        return str(described.items(may, [commit])[0]["ref"])


def _with_its_copies(commit: Commit) -> list[Commit]:
    """Find it in forks too, and its rebased and cherry-picked forms, of which a search shows only one."""
    alike = Commit.objects.filter(Q(hash=commit.hash) | Q(time=commit.time, author=commit.author))
    return [one for one in alike if one.hash == commit.hash or (commit.message and commit.message in one.message)]


def mask(caller: Caller, project: str, hide: Callable[[str], str]) -> list[str]:
    """Mask the secrets in a project's stored messages, and give the hashes of those that had one."""
    changed = commit_repair.mask(project, hide)
    if changed:
        with writing(caller):
            words.forget_removed()
    return [commits.short(commit.hash, 0) for commit in changed]
