"""An operation as a caller with a machine of its own calls it: with the evidence, and with git's answers added."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from afterchat import catalog, config
from afterchat.errors import Refused
from afterchat.local import git
from afterchat.local.context import Context, Store
from afterchat.messages import say
from afterchat.schemas.base import Out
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
        if operation.looks or (operation.gathers and checkout and checkout.within):
            self._look(is_in_a_hurry=name == "briefing")
        try:
            result = self._call(operation, arguments)
        except Refused as error:
            # The refusal may be for want of a checkout, and would then advise the wrong thing.
            if not checkout and (advice := git.distrust(self.folder)):
                raise type(error)(say("{} Without the checkout: {}", advice, error)) from None
            raise
        if operation.compares:
            from afterchat.local import movement

            movement.annotate(result, self.folder, worktrees=operation.compares == "worktrees")
        if operation.tidies and checkout:
            from afterchat.local import gone

            gone.annotate(result, self.folder)
        if not checkout and hasattr(result, "notices") and (advice := git.distrust(self.folder)):
            result.notices.append(advice)
        return result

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
        return self.send(self.caller, operation.name, arguments)
