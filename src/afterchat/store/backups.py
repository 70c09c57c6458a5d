"""The folder of the copies that Afterchat makes by itself: daily, before an upgrade, and before a restore.

Their names say all that is needed here, so it works without Django and with a damaged store.
"""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from afterchat import config
from afterchat.domain import times
from afterchat.system import shell

DAY = timedelta(days=1)
DAILY_KEPT = 7
# Of the copies before upgrades, and of those before restores. Somebody who is looking for the right backup restores
# many in an hour, and the first copy is then the only one of their store. So the recent ones stay as well.
_OTHERS_KEPT, _OTHERS_KEPT_FOR = 3, timedelta(days=30)
_STAMP, _STAMP_FORMAT = r"\d{8}T\d{6}Z", "%Y%m%dT%H%M%SZ"
_DAILY = re.compile(rf"daily-(\d+)-{_STAMP}-([0-9a-f]{{8}})(-invalid)?\.db")
_BEFORE_AN_UPGRADE = re.compile(rf"afterchat-{_STAMP}-\d{{4}}_\w+\.db")
_BEFORE_A_RESTORE = re.compile(rf"before-restore-{_STAMP}(-\d+)?\.(zip|db)")


@dataclass(frozen=True, order=True)
class Daily:
    # They are counted, since a clock may jump.
    number: int
    path: Path
    store: str
    has_valid_ledger: bool

    def is_of(self, store: UUID) -> bool:
        return store.hex.startswith(self.store)


def folder() -> Path:
    return config.home() / "backups"


def bytes_beside(copy: Path, sha256: str) -> Path:
    """The path of a file's bytes in the backups. The daily ones share one copy of each."""
    return copy.parent / "files" / sha256[:2] / sha256


def purge_marker() -> Path:
    """The file that exists from just before a purge commits until the copies have been purged too."""
    return config.home() / "purge.pending"


def failure_note() -> Path:
    return folder() / "last-failure.txt"


def stamp() -> str:
    return datetime.now(UTC).strftime(_STAMP_FORMAT)


def made_at(copy: Path) -> datetime:
    if found := re.search(_STAMP, copy.name):
        with suppress(ValueError):
            return datetime.strptime(found[0], _STAMP_FORMAT).replace(tzinfo=UTC)
    return datetime.fromtimestamp(copy.stat().st_mtime, UTC)


def _named(pattern: re.Pattern[str]) -> list[re.Match[str]]:
    try:
        names = [one.name for one in folder().iterdir()]
    except OSError:
        return []
    return [found for name in names if (found := pattern.fullmatch(name))]


def dailies() -> list[Daily]:
    """The daily backups, the oldest first."""
    return sorted(Daily(int(one[1]), folder() / one[0], one[2], not one[3]) for one in _named(_DAILY))


def next_daily(store: UUID, *, has_valid_ledger: bool) -> Path:
    number = max((one.number for one in dailies()), default=0) + 1
    mark = "" if has_valid_ledger else "-invalid"
    return folder() / f"daily-{number:04}-{stamp()}-{store.hex[:8]}{mark}.db"


def is_daily_due() -> bool:
    """Whether the last is a day old, or dated in the future: a wrong clock must not stop backups until then."""
    taken = dailies()
    return not taken or not -times.SKEW <= datetime.now(UTC) - made_at(taken[-1].path) < DAY


def before_upgrades() -> list[Path]:
    return [folder() / one[0] for one in _named(_BEFORE_AN_UPGRADE)]


def before_restores() -> list[Path]:
    return [folder() / one[0] for one in _named(_BEFORE_A_RESTORE)]


def drop_old(copies: list[Path]) -> None:
    for copy in sorted(copies, key=made_at)[:-_OTHERS_KEPT]:
        if datetime.now(UTC) - made_at(copy) > _OTHERS_KEPT_FOR:
            with suppress(OSError):
                for end in ("", "-wal", "-shm"):
                    Path(f"{copy}{end}").unlink(missing_ok=True)


def restore_command() -> str:
    """The command to suggest for a restore, with the latest daily backup if there is one."""
    valid = [one.path for one in dailies() if one.has_valid_ledger]
    if not valid:
        return "`afterchat restore`"
    command = shell.for_the_system(["afterchat", "restore", str(valid[-1])])
    return f"`{command}` (taken {times.age(made_at(valid[-1]))})"


@contextmanager
def locked(wait_s: float) -> Iterator[bool]:
    """Whether this process now has the folder to itself. A negative wait has no end."""
    from filelock import FileLock, Timeout

    config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(config.home() / "backups.lock", mode=0o600, timeout=wait_s)
    with ExitStack() as held:
        with suppress(Timeout):
            held.enter_context(lock)
            _clear_unfinished()
        yield lock.is_locked


def _clear_unfinished() -> None:
    """Remove what a killed process left."""
    for one in folder().glob(".unfinished-*"):
        shutil.rmtree(one, ignore_errors=True)
    # `afterchat backup` takes no lock, and may be writing into this folder just now.
    for one in folder().glob(".afterchat-partial-*"):
        with suppress(OSError):
            if time.time() - one.stat().st_mtime > DAY.total_seconds():
                shutil.rmtree(one)


@contextmanager
def scratch() -> Iterator[Path]:
    """Make a temporary folder among the backups. Call it inside `locked`."""
    folder().mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder(), prefix=".unfinished-", ignore_cleanup_errors=True) as made:
        yield Path(made)
