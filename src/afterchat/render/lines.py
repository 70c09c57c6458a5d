"""The one-line forms that every view shares."""

from collections.abc import Iterable, Sequence

from afterchat.domain.landing import CAUSES
from afterchat.domain.limits import in_words
from afterchat.domain.times import when as when
from afterchat.domain.vocabulary import STARTED_STATUSES
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.records import Asked, Item
from afterchat.schemas.runs import RunOut
from afterchat.schemas.standing import Merge
from afterchat.text.plurals import counted

TITLE_WIDTH = 160
# Kept free for a heading and a last line.
FRAME = 1200


def clip(text: str, width: int) -> str:
    """Put the text on one line of at most this width, so that a user's text can never pass for an item of a list."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width and len(text) <= width * 8 else line[: width - 1].rstrip() + "…"


def clip_bytes(text: str, size: int) -> str:
    line = clip(text, size)
    return line if len(line.encode()) <= size else line.encode()[: size - 3].decode(errors="ignore").rstrip() + "…"


def listed(items: Iterable[str], width: int) -> str:
    return clip(", ".join(items), width)


def aside(text: str | None) -> str:
    return f" ({text})" if text else ""


def quoted_lines(text: str | None) -> list[str]:
    return [f"  > {line}" for line in (text or "").splitlines()]


def commit(branch: str | None, head: str | None) -> str:
    if not head:
        return f"{clip(branch or 'a branch', 60)}, before its first commit"
    return f"{clip(branch, 60)}@{head[:7]}" if branch else f"detached {head[:7]}"


def merge(found: Merge) -> str:
    main = clip(found.main or "the main branch", 60)
    at = f" at {(found.commit or '')[:7]}"
    if found.state == "merged":
        return f"merged into {main}{at}"
    if found.reverted:
        return f"unmerged, as it was reverted in {main}{at}"
    if found.state == "unknown":
        return "merge unknown" + (f", from {commit(found.branch, found.head)}" if found.head else "")
    if found.is_of_subtasks:
        return "unmerged, in its subtasks"
    if found.is_pushed:
        return f"unmerged, pushed to {commit(found.branch, found.head)}"
    if found.is_pushed is False:
        return f"unmerged, on {commit(found.branch, found.head)} in a workspace, not pushed at its finish"
    if found.branch and found.branch == found.main:
        return f"unmerged, as {main} has no commit with it"
    return f"unmerged, on {commit(found.branch, found.head)}"


def question(asked: Asked, width: int = 200) -> str:
    return f"answers {asked.ref} {clip(asked.title, width)!r}" + (f", on {asked.task}" if asked.task else "")


def state(item: Item) -> str:
    if item.purged:
        return "purged"
    size = None if item.size is None else in_words(item.size)
    priority = None if item.priority == "normal" else item.priority
    words: list[str | None] = [item.status or item.kind or "file", size, priority]
    if item.run and item.status in ("done", "review") and not item.deleted:
        proof = item.run.proof or ""
        words.append("verified, uncommitted" if proof == "uncommitted" else proof.replace("_", " "))
    words.append(f"@{item.assignee}" if item.assignee else None)
    words.append("pinned" if item.tier == "pinned" else None)
    if item.superseded:
        words.append(f"replaced by {', '.join(item.superseded_by[:5])}" if item.superseded_by else "replaced")
    return ", ".join(filter(None, [*words, "deleted" if item.deleted else None]))


def remarks(item: Item) -> list[str]:
    found = list(item.waits)
    if item.answers:
        found.append(question(item.answers))
    if item.merge and item.merge.head:
        found.append(merge(item.merge))
    if item.run and item.status == "doing" and item.run.ending not in ("closed", "reopened"):
        found.append(_claim(item.run, is_ready=item.ready))
    if cause := sent_back(item):
        found.append(f"sent back from landing, for {cause}")
    if item.parent:
        found.append(f"subtask of {item.parent}")
    if item.code and item.code.flagged:
        found.append(f"code changed since it was written: {listed(item.code.flagged, 100)}")
    if item.loose_ends and item.status not in STARTED_STATUSES:
        found.append(f"loose ends: {', '.join(item.loose_ends)}")
    return found


def sent_back(item: Item) -> str:
    """Why the task's last finish could not land, for as long as nobody has taken it up again."""
    run = item.run
    return CAUSES[run.sent_back] if run and run.sent_back and item.status in ("backlog", "todo") else ""


def _claim(run: RunOut, *, is_ready: bool) -> str:
    if run.state == "live":
        return f"held by {run.actor}"
    ready = ", ready to resume" if is_ready else ""
    if run.state == "silent":
        return f"{run.actor} went silent{' and its process is gone' if run.process_is_gone else ''}{ready}"
    how = "handed over" if run.ending == "handover" else f"left it {run.ending}"
    return f"{run.ended_by or run.actor} {how}{ready}"


def item(record: Item, *extra: str, width: int = TITLE_WIDTH, tags: bool = True) -> str:
    shown_tags = clip(" ".join(f"#{tag}" for tag in record.tags), 80) if tags else ""
    parts = [record.ref, f"[{state(record)}]", clip(record.title, width), shown_tags]
    return " ".join(filter(None, parts)) + aside("; ".join([*remarks(record), *extra]))


def project(found: ProjectOut) -> str:
    name = "" if found.name == found.ref else f" {clip(found.name, TITLE_WIDTH)}"
    access = "" if found.writable else "; read only"
    files = f", {counted(found.files, 'file')}" if found.files else ""
    counts = f"{counted(found.open_tasks, 'open task')}, {counted(found.notes, 'note')}{files}"
    return f"{found.ref}{name} ({counts}{access})"


def scope(key: str | None) -> str:
    return f"in {key}" if key else "in all projects"


def fitting(blocks: Sequence[str], room: int | None) -> int:
    """Count how many of the first blocks fit beside the frame."""
    used = FRAME
    for number, block in enumerate(blocks):
        used += len(block) + 1
        if room is not None and used > room:
            return number
    return len(blocks)


def go_on(cursor: str, room: int | None) -> str:
    return f'Repeat the call with cursor="{cursor}".' if room else f"Continue with --cursor {cursor}"
