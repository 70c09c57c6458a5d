"""A server's own look at the checkouts on its machine, so that a merge shows without a command being run in one."""

import threading
from contextlib import suppress
from pathlib import Path

from afterchat.domain.caller import OWNER, Caller
from afterchat.errors import AfterchatError
from afterchat.local import checkouts, looking
from afterchat.ops import gateway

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
