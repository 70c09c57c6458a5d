"""An operation as a caller with a machine of its own calls it: with the evidence, and with git's answers added."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from afterchat import config
from afterchat.local import git
from afterchat.local.context import Context, Store
from afterchat.schemas.base import Out

# The operations whose results may tell of handovers or of code, and of those the ones that tell of unfinished runs.
_ANNOTATED = {"briefing": False, "get": True, "history": True, "start_work": False, "get_runbook": False}
_ANNOTATED |= {"search": False, "list_items": False}
# The arguments with which a write says that a note is true of its code as that is now.
_NOTES = {"create_note": ("paths",), "update_note": ("paths", "body", "old_text")}


def chosen(local: Store) -> Store:
    """The server that AFTERCHAT_URL names, if it names one."""
    return _remote(url, local.result_of) if (url := config.server_url()) else local


@cache
def _remote(url: str, result_of: Callable[[str], type[Out]]) -> Store:
    from afterchat.local.remote import Remote

    return Remote(url, result_of)


class Calls(Context):
    def call(self, name: str, arguments: dict[str, Any]) -> Out:
        # The evidence for work in a workspace is gathered there.
        checkout = None if str(arguments.get("workspace") or "").strip() else self.caller.checkout
        if checkout and checkout.worktree and name in ("start_work", "log_work", "finish_work", "check_work"):
            from afterchat.local import work

            result = work.call(self, name, arguments)
        elif checkout and checkout.worktree and name in _NOTES and any(map(arguments.get, _NOTES[name])):
            from afterchat.local import notes

            result = notes.call(self, Path(checkout.worktree), name, arguments)
        else:
            result = self.store.call(self.caller, name, arguments)
        if name in _ANNOTATED:
            from afterchat.local import movement

            movement.annotate(result, git.here(), worktrees=_ANNOTATED[name])
        return result
