"""Which files are lists of tasks, and what their tasks are called in an import."""

import re
from pathlib import PurePath

from afterchat.content import leaks
from afterchat.formats.draft import folded
from afterchat.formats.entry import digest
from afterchat.formats.options import Options

_TODO = re.compile(r"_?to[-_ ]?dos?(?:[-_ ]?list)?|@?fix_plan", re.I)
_LIST = re.compile(
    r"[a-z][\w-]*[-_. ]todos?|todos?[-_. ].+|tasks|task[-_ ]?list|backlog|roadmap|implementation[-_]plan", re.I
)
_SLUG_CHARS = 100


def is_task_list(path: str | PurePath) -> bool:
    """Whether it has a name such as TODO.md, TODO or tasks.md. One that holds no task is read as a note."""
    path = PurePath(path)
    if path.suffix.lower() in (".md", ".markdown"):
        return is_todo(path) or bool(_LIST.fullmatch(path.stem))
    return path.suffix.lower() in ("", ".txt") and is_todo(path)


def is_todo(path: str | PurePath) -> bool:
    """Whether its name leaves no doubt, so that even a bullet with no box is a task."""
    return bool(_TODO.fullmatch(PurePath(path).stem))


def place(name: str, options: Options) -> str:
    """Give the file's path in its repository, which is the same in every clone."""
    folders = () if options.is_top_folder else options.folders
    return shortened("/".join([*folders, PurePath(name).name]))


def shortened(path: str) -> str:
    path = path.encode(errors="replace").decode()
    return path if len(path) <= 65 else f"{digest(path)[:8]}…{path[-55:]}"


def joined_words(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+[+#]*", folded(text)))


def slug(title: str) -> str:
    """Make an id of a title's words, from which a later import can tell that the title was only reworded."""
    # Ids are not masked later.
    joined = joined_words(leaks.hidden(title)) or digest(title)[:8]
    return joined if len(joined) <= _SLUG_CHARS else joined[:_SLUG_CHARS].rstrip("-")
