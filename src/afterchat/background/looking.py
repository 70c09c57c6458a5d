"""A server's own look at the checkouts on its machine, so that a merge shows without a command being run in one."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import cast

from afterchat.domain.caller import OWNER, Caller
from afterchat.errors import AfterchatError
from afterchat.local import checkouts, commit_sync, looking
from afterchat.ops import gateway
from afterchat.schemas.commits import CommitIndexOut

_MOST_REPOSITORIES = 20
_one_at_a_time = threading.Lock()


def look_around() -> None:
    from afterchat.ops.work import lookout

    with _one_at_a_time, suppress(AfterchatError):
        with gateway.using_store():
            folders = [Path(one) for one in lookout.repositories()[:_MOST_REPOSITORIES]]
        found = [(folder, checkouts.of(folder, with_facts=False)) for folder in folders if (folder / ".git").exists()]
        for folder, checkout in found or [(Path(), None)]:
            caller = Caller(OWNER, "serve", checkout)
            if known := looking.lookout(gateway, caller):
                looking.look(gateway, caller, folder, known, looking.SHORT_PATIENCE_S)


def look_at_processes() -> None:
    """Record which claims and harness runs have lost their process. It runs no git."""
    caller = Caller(OWNER, "notifications")
    with suppress(AfterchatError):
        if known := looking.lookout(gateway, caller):
            looking.look(gateway, caller, Path(), known, looking.SHORT_PATIENCE_S)


def read_commits() -> None:
    """Index the new commits of the clones on this machine, and go on with a long history."""
    caller = Caller(OWNER, "serve")
    with suppress(AfterchatError):
        known = cast(CommitIndexOut, gateway.call(caller, "get_commit_index", {"folders": True}))
        for _, folder, there in commit_sync.others(caller, known.clones[:_MOST_REPOSITORIES]):
            commit_sync.keep_up(gateway, there, folder)
