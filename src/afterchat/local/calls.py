"""An operation as a caller with a machine of its own calls it: with the evidence, and with git's answers added."""

from functools import cache
from pathlib import Path
from typing import Any

from afterchat import catalog, config
from afterchat.local import git
from afterchat.local.context import Context, Store
from afterchat.schemas.base import Out


def chosen(local: Store) -> Store:
    """Give the server that AFTERCHAT_URL names, or else the local store."""
    return _remote(url) if (url := config.server_url()) else local


@cache
def _remote(url: str) -> Store:
    from afterchat.local.remote import Remote

    return Remote(url)


class Calls(Context):
    def call(self, name: str, arguments: dict[str, Any]) -> Out:
        operation = catalog.find(name)
        checkout = self.caller.checkout
        # The evidence for work in a workspace is gathered there.
        is_in_a_workspace = bool(str(arguments.get("workspace") or "").strip())
        top = checkout.worktree if checkout and not is_in_a_workspace else ""
        if top and operation.gathers == "evidence":
            from afterchat.local import work

            result = work.call(self, name, arguments)
        elif top and operation.gathers == "code":
            from afterchat.local import notes

            result = notes.call(self, Path(top), name, arguments)
        else:
            result = self.store.call(self.caller, name, arguments)
        if operation.compares:
            from afterchat.local import movement

            movement.annotate(result, git.here(), worktrees=operation.compares == "worktrees")
        return result
