"""Which files are lists of tasks, by their paths alone."""

import re
from pathlib import PurePath

_LIST = re.compile(
    r"(?:[\w-]+[-_. ])?to[-_ ]?dos?(?:[-_ ]?list)?|to[-_ ]?dos?[-_. ].+|tasks|task[-_ ]?list|backlog|@?fix_plan", re.I
)
_BARE = re.compile(r"todos?", re.I)


def is_task_list(path: str | PurePath) -> bool:
    """Whether it has a name such as TODO.md, TODO or tasks.md. One that holds no task is read as a note."""
    path = PurePath(path)
    if path.suffix.lower() in (".md", ".markdown"):
        return bool(_LIST.fullmatch(path.stem))
    return path.suffix.lower() in ("", ".txt") and bool(_BARE.fullmatch(path.stem))
