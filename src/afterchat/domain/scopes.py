"""A scope: the paths that a run means to change. Each is a file, a folder or a glob, from the checkout's top."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from afterchat.domain.vocabulary import quoted

_LONGEST = 500


def normalised(path: str) -> str:
    plain = posixpath.normpath(path.strip().replace("\\", "/"))
    if len(plain) > _LONGEST or not plain.isprintable() or re.match(r"/|[A-Za-z]:/|\.\.(/|$)", plain):
        raise ValueError(f"{quoted(path)} is not a path inside the repository. Give it from the top: src/cart.")
    return plain


def require_inside(paths: Iterable[str]) -> None:
    """Check paths that another machine says git has given. They are opened on other people's machines."""
    if any(not path or path.startswith("/") or ".." in path.split("/") for path in paths):
        raise ValueError("a path is not inside the repository.")


def covers(scope: Sequence[str], path: str) -> bool:
    return not scope or any(_covers(pattern, path) for pattern in scope)


def _covers(pattern: str, path: str) -> bool:
    # As it stands first, since brackets are also part of real names: app/[id]/page.tsx.
    if pattern == "." or f"{path}/".startswith(f"{pattern}/"):
        return True
    globs = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*") for glob in globs)


def overlap(one: Iterable[str], other: Sequence[str]) -> list[str]:
    """List the paths of `other` that may cover a file which `one` covers too."""
    return list(dict.fromkeys(theirs for ours in one for theirs in other if _may_meet(ours, theirs)))


def _may_meet(one: str, other: str) -> bool:
    if _covers(one, other) or _covers(other, one):
        return True
    for glob, path in ((one, other), (other, one)):
        fixed, *wild = re.split(r"[*?]", glob)
        # A glob reaches into any folder below its fixed start. A name with a dot is taken for a file's.
        if wild and path.startswith(fixed) and "." not in posixpath.basename(path):
            return True
    return False
