"""The process that works on the automatic backups: `daily` takes one, and `erase` purges those that it is sent."""

import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

from afterchat import config
from afterchat.errors import AfterchatError
from afterchat.ops import gateway
from afterchat.ops.core.faults import explaining_faults
from afterchat.store import backups
from afterchat.system import disk


def keep_backups() -> bool:
    """Take the daily backup and finish any purge, where those are due. False if either failed."""
    gateway.load()
    from afterchat.ops.copies import purging
    from afterchat.store import upgrade

    with backups.locked(0) as is_ours:
        if not is_ours:
            return True
        is_done = not (config.takes_backups() and backups.is_daily_due()) or _take_daily()
        if backups.purge_marker().exists():
            with explaining_faults():
                if upgrade.is_current():
                    purging.catch_up()
            is_done = is_done and not backups.purge_marker().exists()
        return is_done


def _take_daily() -> bool:
    from afterchat.ops.copies import daily
    from afterchat.store import upgrade
    from afterchat.store.models import Head

    try:
        with explaining_faults():
            # It is not for this process to make or upgrade a store.
            if upgrade.is_current() and Head.objects.filter(number__gt=0).exists():
                daily.take()
                backups.failure_note().unlink(missing_ok=True)
    except AfterchatError as error:
        with suppress(OSError):
            disk.write_private(backups.failure_note(), str(error).encode())
        return False
    return True


def _erase() -> None:
    gateway.load(web=True)
    from afterchat.ops.copies import rewriting

    for line in sys.stdin:
        copy, refs = json.loads(line)
        try:
            answer = {"made": str(rewriting.without(Path(copy), refs))}
        except Exception as error:  # noqa: BLE001  One bad copy must not keep the others from being purged.
            answer = {"error": f"{str(error).rstrip('.')}."}
        print(json.dumps(answer), flush=True)


def _lower_priority() -> None:
    import psutil

    with suppress(psutil.Error):
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            psutil.Process().nice(10)


if __name__ == "__main__":
    # The default would end it before its scratch folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if sys.argv[1] == "erase":
        _erase()
    else:
        _lower_priority()
        sys.exit(0 if keep_backups() else 1)
