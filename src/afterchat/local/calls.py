"""An operation as a caller with a machine of its own calls it: with the evidence, and with git's answers added."""

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from afterchat import catalog, config
from afterchat.domain.commits import is_hash
from afterchat.errors import NotFound, Refused, Unavailable
from afterchat.local import git, team_server
from afterchat.local.context import Context, Store
from afterchat.messages import say
from afterchat.schemas.base import Out
from afterchat.schemas.search import Reindex
from afterchat.warm import sides


def chosen(local: Store) -> Store:
    """Give the server that AFTERCHAT_URL names, or else the local store."""
    return _remote(url, config.token()) if (url := config.server_url()) else local


@lru_cache(maxsize=64)
def _remote(url: str, token: str) -> Store:
    with sides.loading:
        from afterchat.local.remote import Remote

    return Remote(url, token)


class Calls(Context):
    def call(self, name: str, arguments: dict[str, Any]) -> Out:
        operation = catalog.find(name)
        fetches = name == "create_file" and (arguments.get("url") or arguments.get("attachment"))
        if fetches and config.has_other_certificates():
            sides.leave_to_the_caller()
        checkout = self.caller.checkout
        reads_commits = operation.reads_commits or (name in ("get", "purge") and _names_a_hash(arguments))
        if operation.looks or ((operation.gathers or reads_commits) and checkout and checkout.within):
            self._look(is_in_a_hurry=name == "briefing")
        why_behind = self._report_commits(name) if checkout and reads_commits else ""
        try:
            result = self._call(operation, arguments)
        except Refused as error:
            # The refusal may be for want of a checkout, and would then advise the wrong thing.
            if not checkout and (advice := git.distrust(self.folder)):
                raise type(error)(say("{} Without the checkout: {}", advice, error)) from None
            if type(error) is Refused and (notice := self._of_the_teams_server()):
                raise Refused(say("{} In this one: {}", notice, error)) from None
            raise
        except NotFound as error:
            if notice := self._of_the_teams_server():
                raise NotFound(say("{} In this one: {}", notice, error)) from None
            raise
        if hasattr(result, "notices") and (notice := self._of_the_teams_server()):
            result.notices.append(notice)
        if operation.compares:
            from afterchat.local import movement

            movement.annotate(result, self.folder, worktrees=operation.compares == "worktrees")
        if operation.tidies and checkout:
            from afterchat.local import gone

            gone.annotate(result, self.folder)
        if not checkout and hasattr(result, "notices") and (advice := git.distrust(self.folder)):
            result.notices.append(advice)
        if why_behind and name in ("search", "why") and hasattr(result, "notices"):
            result.notices.append(f"This checkout's latest commits may not be indexed: {why_behind}.")
        return result

    def _of_the_teams_server(self) -> str:
        """Say so if this is a clone whose team keeps its records elsewhere."""
        team = team_server.unused(self.folder) if self.caller.checkout else None
        return team.notice() if team else ""

    def _report_commits(self, name: str) -> str:
        from afterchat.local import commit_sync

        # Only these are asked for commits. The others pass on one batch.
        patience_s = commit_sync.PATIENCE_S if name in ("search", "why", "get") else 0
        return commit_sync.keep_up(self.store, self.caller, self.folder, patience_s)

    def _look(self, *, is_in_a_hurry: bool) -> None:
        from afterchat.local import looking

        if not (known := looking.lookout(self.store, self.caller)):
            return
        checkout = self.caller.checkout
        while checkout and checkout.within and checkout.worktree != known.worktree:
            checkout = checkout.within
            self.folder = git.superproject(self.folder) or self.folder
        self.caller = replace(self.caller, checkout=checkout)
        looking.look(
            self.store,
            self.caller,
            self.folder,
            known,
            looking.SHORT_PATIENCE_S if is_in_a_hurry else looking.PATIENCE_S,
        )

    def _call(self, operation: catalog.Operation, arguments: dict[str, Any]) -> Out:
        checkout = self.caller.checkout
        # The evidence for work in a workspace is gathered there.
        is_in_a_workspace = bool(str(arguments.get("workspace") or "").strip())
        top = checkout.worktree if checkout and not is_in_a_workspace else ""
        if top and operation.gathers == "evidence":
            from afterchat.local import work

            return work.call(self, operation.name, arguments)
        if top and operation.gathers == "code":
            from afterchat.local import notes

            return notes.call(self, Path(top), operation.name, arguments)
        if top and operation.name in ("create_task", "update_task", "update_tasks") and arguments.get("scope"):
            from afterchat.local import files

            arguments = files.with_scope_from_top(arguments, top=Path(top))
        if top and operation.name == "why":
            from afterchat.local import why

            return why.call(self, Path(top), arguments)
        if operation.name == "reindex" and not arguments.get("file"):
            return self._reindex(arguments)
        return self.send(self.caller, operation.name, arguments)

    def _reindex(self, arguments: dict[str, Any]) -> Out:
        from afterchat.local import commit_sync

        afresh = Reindex.parse(arguments).afresh
        # First, so that the store embeds them too.
        faults = commit_sync.complete(self.store, self.caller, self.folder, self.on_progress, afresh=afresh)
        result = self.send(self.caller, "reindex", arguments)
        if faults:
            raise Unavailable(" ".join(["The indexes are complete, except for some commits.", *faults[:10]]))
        return result


def _names_a_hash(arguments: dict[str, Any]) -> bool:
    given = str(arguments.get("refs") or arguments.get("ref"))
    return any(map(is_hash, re.split(r"\W+", given)))
