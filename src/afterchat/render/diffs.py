"""A task's diff in words. The web app uses the same."""

from afterchat.domain import limits
from afterchat.domain.diffs import OMISSIONS, FileDiff
from afterchat.render import lines
from afterchat.schemas.diffs import DiffOut, DiffSummary
from afterchat.text.plurals import counted


def size(found: DiffSummary) -> str:
    return f"{counted(found.file_count, 'file')}, +{found.added:,} -{found.removed:,}"


def about(file: FileDiff) -> str:
    parts = [
        f"renamed from {lines.clip(file.renamed_from, 500)}" if file.renamed_from else file.change,
        f"mode {file.modes}" if file.modes else "",
        f"+{file.added:,} -{file.removed:,}" if file.added or file.removed else "",
        OMISSIONS.get(file.omitted),
    ]
    return ", ".join(filter(None, parts))


def cut(file: FileDiff) -> str:
    if not file.lines_cut:
        return ""
    more = counted(file.lines_cut, "more line")
    return f"Not kept: {more}, as a diff holds {limits.in_words(limits.DIFF_BYTES)}. A checkout has the rest."


def files_cut(found: DiffOut) -> str:
    if not (left := found.file_count - len(found.files)):
        return ""
    return f"Not kept: {counted(left, 'more file')}, as a diff holds {limits.DIFF_FILES:,}. A checkout has the rest."


def place(found: DiffOut) -> str:
    return f"as finished at {lines.commit(found.branch, found.head)}{'' if found.is_committed else ', uncommitted'}"


def whole(found: DiffOut) -> str:
    parts = [f"{found.ref} The changes of {lines.clip(found.title, 100)!r}, {place(found)}: {size(found)}."]
    for file in found.files:
        parts.append(
            "\n".join(filter(None, [f"## {lines.clip(file.path, 500)} ({about(file)})", file.text, cut(file)]))
        )
    return "\n\n".join(filter(None, [*parts, files_cut(found)]))
