"""Looking at a store's warm process."""

import os
import signal
import time

from afterchat.system import liveness
from afterchat.warm import control, place
from tests.support.processes import afterchat


def started(**options):
    """Start one by a call, and name it."""
    afterchat("project", "list", **options)
    return place.holder()


def calls():
    return control.status().get("calls", 0)


def kill():
    liveness.end(place.holder().process, patience_s=0)


def freeze(holder):
    os.kill(holder.pid, signal.SIGSTOP)


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def until_ended(holder):
    until(lambda: not liveness.is_running(holder.process))
