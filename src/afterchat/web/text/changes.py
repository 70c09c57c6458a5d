"""A task's diff as the files and rows of a page."""

from itertools import groupby
from typing import Any

from afterchat.render import diffs
from afterchat.schemas.diffs import DiffOut
from afterchat.text.controls import visible

_KINDS = {"@": "hunk", "\\": "hunk", "+": "added", "-": "removed"}
# A task's page is drawn again at each change. What is beyond this is on the diff's own page.
ON_A_TASKS_PAGE = 60_000
# Past so many characters, each run of added or removed lines is one row, and the files begin folded.
_LONG = 60_000


def shown(found: DiffOut, room: int | None = None) -> dict[str, Any]:
    is_long = sum(len(one.text) for one in found.files) > _LONG
    files = []
    for file in found.files:
        fits = room is None or len(file.text) <= room
        if fits and room is not None:
            room -= len(file.text)
        rows = _rows(file.text, is_long=is_long) if fits and file.text else []
        told = {"about": diffs.about(file), "cut": diffs.cut(file), "is_elsewhere": not fits}
        files.append({"path": visible(file.path), "rows": rows, **told})
    told = {"size": diffs.size(found), "place": diffs.place(found), "cut": diffs.files_cut(found)}
    return {"ref": found.ref, "files": files, "is_open": not is_long, **told}


def _rows(text: str, *, is_long: bool) -> list[tuple[str, str]]:
    rows = []
    for line in text.split("\n"):
        kind = _KINDS.get(line[:1], "same")
        words = (line if kind == "hunk" else line[1:]).removesuffix("\r")
        # Code can hide what it does behind a change of direction.
        rows.append((kind, words if words.isprintable() else visible(words)))
    if not is_long:
        return rows
    return [(kind, "\n".join(words for _, words in run)) for kind, run in groupby(rows, key=lambda row: row[0])]
