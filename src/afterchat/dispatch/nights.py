"""A night's folder in the clone, by which a dispatcher that is started again finds its night and its jobs."""

import hashlib
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from afterchat import config
from afterchat.domain import limits
from afterchat.harness.worktree import folder_of
from afterchat.schemas.dispatch import Selection

# It is in the folder of a night that is not over. Its time is when that night was last heard.
_UNFINISHED = "unfinished"
_NUMBER = "number"
_KEPT_S = 30 * 86_400


@contextmanager
def opened(top: Path, selection: Selection) -> Iterator[Path]:
    """Lock and give the folder of the unfinished night with these tasks, or else a new one. Its name is the key."""
    nights = folder_of(top, "nights")
    nights.mkdir(parents=True, exist_ok=True)
    mark = _mark(selection)
    with ExitStack() as stack:
        folder = next((one for one in _unfinished(nights, mark) if _lock(stack, one)), None)
        if not folder:
            folder = nights / uuid.uuid4().hex
            folder.mkdir(mode=0o700)
            _lock(stack, folder)
            (folder / _UNFINISHED).write_text(mark)
        _drop_old(nights)
        yield folder


def to_go_on_with(top: Path, selection: Selection) -> int | None:
    """Give the number of the night that a dispatcher would now go on with."""
    with ExitStack() as stack, suppress(OSError, ValueError):
        for folder in _unfinished(folder_of(top, "nights"), _mark(selection)):
            if _lock(stack, folder):
                return int((folder / _NUMBER).read_text())
    return None


def note_number(folder: Path, number: int) -> None:
    (folder / _NUMBER).write_text(str(number))


def _mark(selection: Selection) -> str:
    store = config.server_url() or config.database_url() or config.home()
    tasks = (str(store), selection.project, sorted(ref.upper() for ref in selection.refs), selection.ready)
    return hashlib.sha256(repr(tasks).encode()).hexdigest()


def _unfinished(nights: Path, mark: str) -> list[Path]:
    found = []
    for file in nights.glob(f"*/{_UNFINISHED}"):
        with suppress(FileNotFoundError):
            heard_at = file.stat().st_mtime
            if file.read_text() == mark and time.time() - heard_at < limits.NIGHT_GAP_S:
                found.append((heard_at, file.parent))
    return [folder for _, folder in sorted(found, reverse=True)]


def _lock(stack: ExitStack, folder: Path) -> bool:
    try:
        stack.enter_context(FileLock(folder / "lock", blocking=False))
    except Timeout:
        return False
    return True


def _drop_old(nights: Path) -> None:
    """Delete old nights' logs. Each turn's prompt and output are in the run's own folder, which stays."""
    for folder in nights.iterdir():
        with suppress(OSError, ValueError):
            if time.time() - max(one.stat().st_mtime for one in folder.iterdir()) > _KEPT_S:
                shutil.rmtree(folder)


def note_alive(folder: Path) -> None:
    (folder / _UNFINISHED).touch()


def finish(folder: Path) -> None:
    (folder / _UNFINISHED).unlink(missing_ok=True)
