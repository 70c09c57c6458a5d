"""The warm process itself. Its standard input is the listening socket, and its standard output the lock."""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

from afterchat import config
from afterchat.background import warm
from afterchat.cli import logs
from afterchat.warm import control, place
from afterchat.warm.server import LINGER_S, Server

# Scripts make stores by the hundred. Of one user's processes that have no caller, only so many stay.
_MOST_IDLE = 4


def main() -> None:
    listener, lock = socket.socket(fileno=os.dup(0)), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    gc.set_threshold(50_000)
    # After each product of matrices, numpy's threads would keep a core busy for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logs.start()
    idle_s = config.warm_idle_s()
    upkeep = warm.Upkeep()
    server = Server(listener, lock, upkeep.host())

    def is_wanted() -> bool:
        unused_s = server.unused_s()
        upkeep.check_use(unused_s, server.calls)
        if upkeep.may_have_unsent(server.used_at):
            return True
        if unused_s > LINGER_S and place.used_since(server.path, _MOST_IDLE):
            return False
        # Its first caller may be slow to connect.
        return unused_s <= max(idle_s, 0 if server.calls else LINGER_S)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.run(is_wanted)
    with suppress(KeyboardInterrupt):
        server.wait_for_calls(control.LAST_CALLS_S)
        upkeep.end()
    sys.stderr.flush()
    # Threads may be anywhere, even inside the model. Each write is a transaction, so it is whole or it is not there.
    os._exit(0)


if __name__ == "__main__":
    main()
