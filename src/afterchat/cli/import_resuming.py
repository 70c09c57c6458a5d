"""Giving the rerun of an import that was cut short the same id, so that the two are undone as one."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from afterchat import config
from afterchat.cli.import_sending import Calls
from afterchat.errors import Forbidden, NotFound, Refused
from afterchat.schemas.imports import new_import_id
from afterchat.schemas.undo import ImportOut


class Attempt(NamedTuple):
    import_id: str
    notices: list[str]


@contextmanager
def attempt(target: str, project: str | None, *, dry_run: bool) -> Iterator[Attempt]:
    """Keep the import's id in a file until it has ended. The store cannot know whether more batches were to come."""
    if dry_run:
        yield Attempt(new_import_id(), [])
        return
    file = _file_of(target)
    started = Attempt(new_import_id(), [])
    if earlier := _cut_short(file, project):
        notice = f"This continues import {earlier.number}, which was cut short. An undo takes back both runs."
        started = Attempt(earlier.import_id, [notice])
    # Without the file a rerun is a second import, whose undo names the first.
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(started.import_id, encoding="ascii")
    yield started
    with suppress(OSError):
        file.unlink()


def _file_of(target: str) -> Path:
    which = json.dumps([config.server_url() or str(config.home()), target])
    return config.cache_folder() / "imports" / hashlib.sha256(which.encode()).hexdigest()[:32]


def _cut_short(file: Path, project: str | None) -> ImportOut | None:
    try:
        import_id = file.read_text(encoding="ascii", errors="replace")
        imports: list[ImportOut] = Calls()("list_imports", {"project": project}).imports
    except (OSError, NotFound, Refused, Forbidden):
        return None
    # With another import between its two parts, each of the two would have to be undone before the other.
    last = next((one for one in imports if not one.is_undone), None)
    return last if last and last.import_id == import_id else None
