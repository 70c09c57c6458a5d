"""What must happen in time even if no call comes, on whichever server is up."""

import threading
from itertools import count

from afterchat import config
from afterchat.background import looking
from afterchat.background.faults import rest_after
from afterchat.ops.core import usage
from afterchat.ops.workspaces import ending
from afterchat.store import blobs, engine
from afterchat.system import allocator

_PAUSE_S, _TURNS_A_MINUTE = 5, 12
_TURNS_BETWEEN_COMMITS = 3


def run(stopping: threading.Event) -> None:
    for turn in count(1):
        if stopping.wait(_PAUSE_S):
            return
        if not turn % _TURNS_A_MINUTE:
            allocator.return_free_memory()
        try:
            with engine.unless_busy():
                ending.end_what_is_due()
            looking.look_around()
            if not turn % _TURNS_BETWEEN_COMMITS:
                looking.read_commits()
            if config.bucket() and not turn % _TURNS_A_MINUTE:
                blobs.trim_cache()
                usage.fold()  # No other node can read this one's counts.
        except Exception as error:  # noqa: BLE001
            rest_after(error, "Upkeep", _PAUSE_S)
        engine.give_back()
