"""Parsing a file in a child process, so that no file can hang, bloat or crash the one that asked."""

import errno
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from afterchat.content import media
from afterchat.content.pack import Part
from afterchat.content.survey import Extracted
from afterchat.content.unreadable import Unreadable
from afterchat.domain import limits

_PASSED_ON = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_", "SYSTEMROOT", "HOME", "USERPROFILE", "APPDATA")


class TimedOut(Unreadable):
    pass


class Stopped(Unreadable):
    """The reader was stopped from outside, as at a shutdown. That is not the file's fault."""


class Scaled(NamedTuple):
    media_type: str
    size: tuple[int, int]
    full_size: tuple[int, int]


def extract(source: Path, target: Path, name: str, declared: str, encoding: str, seconds: float) -> Extracted | None:
    """Extract a file's text. None means try again: it was stopped, or needs more time and may have it."""
    about = {"name": name, "declared": declared, "encoding": encoding}
    signed = signed_type(source)
    why = ""
    # One bad PDF must not cost an archive its logs.
    for documents in (True, False) if signed in (media.ZIP, media.TAR, *media.COMPRESSED) else (True,):
        try:
            result = _run("extract", source, target, seconds, documents=documents, **about)
        except Unreadable as error:
            if isinstance(error, Stopped) or (isinstance(error, TimedOut) and seconds < limits.EXTRACTION_S):
                return None
            why = why or str(error)
        else:
            found = Extracted(**result | {"parts": [Part(**part) for part in result["parts"]]})
            found.why_no_text = found.why_no_text and (why or found.why_no_text)
            return found
    return Extracted(signed or media.BINARY, why_no_text=why)


def signed_type(source: Path) -> str | None:
    with source.open("rb") as file:
        return media.by_signature(file.read(media.HEAD_BYTES))


def unpack(source: Path, target: Path, media_type: str, entry: int, seconds: float) -> None:
    _run("unpack", source, target, seconds, media_type=media_type, entry=entry)


def read_cells(source: Path, target: Path, seconds: float) -> None:
    _run("cells", source, target, seconds)


def scale(source: Path, target: Path, page: int | None, seconds: float) -> Scaled:
    return Scaled(*_run("scale", source, target, seconds, page=page))


def _run(job: str, source: Path, target: Path, seconds: float, **arguments: Any) -> Any:
    request = {"job": job, "source": str(source), "target": str(target), **arguments}
    request["limits"] = [limits.EXTRACTION_MEMORY, math.ceil(seconds) + 5]
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "afterchat.content.child"],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=seconds,
            env={name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)},
        )
        answer = json.loads(done.stdout.splitlines()[-1])
    except subprocess.TimeoutExpired:
        raise TimedOut(f"reading it takes more than the {seconds:.0f} seconds that are allowed") from None
    except (IndexError, ValueError):
        if -done.returncode in (signal.SIGTERM, signal.SIGINT):
            raise Stopped("its reader was stopped; try again") from None
        raise Unreadable("its reader crashed, or ran out of the memory that is allowed") from None
    if "disk_full" in answer:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if "unreadable" in answer:
        raise Unreadable(answer["unreadable"])
    return answer["result"]
