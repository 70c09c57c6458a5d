"""Reading what git prints, wherever it was run."""

import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

MOST_CHANGED_FILES = 100
GONE = "gone"
_SCP = re.compile(r"(?:[^/]*@)?([^/:\\]{2,}):(.*)")


def is_object(name: str) -> bool:
    from afterchat.domain.refs import OBJECT_ID

    return bool(re.fullmatch(OBJECT_ID, name))


def address(url: str) -> str | None:
    """`host/path`, without what differs between ssh and https, and without any password. A folder has none."""
    if "://" in url:
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        if parts.scheme == "file":
            return None
        host, path = parts.hostname or "", parts.path
    elif scp := _SCP.fullmatch(url):
        host, path = scp.groups()
    else:
        return None
    return printable(f"{host}/{path.strip('/').removesuffix('.git')}".lower())[:400]


def printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def ignore_line(name: str) -> bytes:
    """An exclude file's line that matches this path from the top, and no other."""
    escaped = re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(name))
    return b"/" + re.sub(rb"[\r\n]", b"?", escaped) + b"\n"  # A pattern cannot hold a line break.


def read_diff(raw: str) -> Iterator[tuple[str, str, str]]:
    """Parse `diff-tree -r -z --no-renames`: each path, with its mode and blob before and after."""
    words = raw.split("\0")[:-1]
    for about, path in zip(words[::2], words[1::2], strict=True):
        old_mode, new_mode, old, new, status = about.removeprefix(":").split()
        yield path, GONE if status == "A" else f"{old_mode} {old}", GONE if status == "D" else f"{new_mode} {new}"
