"""Starts the daily backup when one is due. This thread only looks at names in a folder, and loads no Django."""

import logging
import subprocess
import sys
import threading
from contextlib import suppress

from afterchat import config
from afterchat.store import backups
from afterchat.system import processes

logger = logging.getLogger(__name__)
# After the first calls, which should not have to share the machine with it.
FIRST_LOOK_S = 15
_NEXT_LOOK_S, _AFTER_A_FAILURE_S = 300, 3600


def run(stopping: threading.Event) -> None:
    pause: float = FIRST_LOOK_S
    while not stopping.wait(pause):
        pause = _NEXT_LOOK_S
        with suppress(OSError):
            if _is_due() and _run_child():
                logger.warning("The daily backup, or a purge of the backups, failed. `afterchat doctor` says why.")
                pause = _AFTER_A_FAILURE_S


def _is_due() -> bool:
    if config.server_url():
        return False
    has_database = (config.home() / "afterchat.db").exists()
    return (config.takes_backups() and has_database and backups.is_daily_due()) or backups.purge_marker().exists()


def _run_child() -> int:
    """Back up in a child, which shares no interpreter with calls, and finishes even if this process ends first."""
    command = [sys.executable, "-P", "-m", "afterchat.background.backup_process", "daily"]
    nothing = subprocess.DEVNULL
    return processes.apart(command, stdin=nothing, stdout=nothing, stderr=nothing, cwd=config.home()).wait()
