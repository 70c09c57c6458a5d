"""Which of a task's changed files a decision is about. A note on too many files would speak up all the time."""

import posixpath
import re
from collections.abc import Iterable

from afterchat.domain import limits, scopes

_MOST_FOLDERS = 3
# With more, no single file is likely to be what was decided.
_MOST_CANDIDATES = 200
# Nearly every change touches these.
_ROUTINE = re.compile(
    r"(?i)(^|/)((changelog|changes|news|history)(\.(md|rst|txt))?|go\.sum|\.gitignore|[^/]*[.-]lock(\.json|\.yaml|b)?"
    r"|[^/]*\.(snap|map|min\.js|min\.css))$"
)
_BESIDE_THE_CODE = re.compile(
    r"(?i)(^|/)(tests?|specs?|__tests__|docs?)/|(^|/)test_[^/]*$|[._](test|spec)\.\w+$|\.(md|rst)$"
)
_WORD = re.compile(r"[^\W\d_]{4,}")


def candidates(changed: Iterable[str]) -> list[str]:
    """List all that `chosen` may give for these changes, whatever the decision says."""
    files = _files(changed)
    return [*_few(files, _MOST_CANDIDATES), *_folders(_code(files))]


def chosen(changed: Iterable[str], text: str) -> list[str]:
    """Choose the files that the text names, or else the changed code, or its part with the text's words, or folders."""
    files = _files(changed)
    code = _code(files)
    if len(files) > _MOST_CANDIDATES:
        return _folders(code)
    named = [file for file in files if _is_named(file, text)]
    words = _words(text)
    alike = [file for file in code if words & _words(posixpath.basename(file).partition(".")[0])]
    most = limits.DECISION_PATHS
    return _few(named, most) or _few(code, most) or _few(alike, most) or _folders(code)


def _files(changed: Iterable[str]) -> list[str]:
    return sorted(file for file in changed if _is_a_path(file) and not _ROUTINE.search(file))


def _is_a_path(file: str) -> bool:
    try:
        return scopes.normalised(file) == file
    except ValueError:
        return False


def _code(files: list[str]) -> list[str]:
    return [file for file in files if not _BESIDE_THE_CODE.search(file)] or files


def _few(files: list[str], most: int) -> list[str]:
    return files if len(files) <= most else []


def _is_named(file: str, text: str) -> bool:
    name = posixpath.basename(file)
    return "." in name and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", text))


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in _WORD.findall(text.lower())}


def _folders(files: list[str]) -> list[str]:
    folders = {posixpath.dirname(file) for file in files}
    outermost = sorted(one for one in folders if folders.isdisjoint(_above(one)))
    # A folder at the top, such as src, is most of the project.
    return _few(outermost, _MOST_FOLDERS) if all("/" in one for one in outermost) else []


def _above(folder: str) -> set[str]:
    steps = folder.split("/")
    return {"/".join(steps[:count]) for count in range(1, len(steps))}
