"""The one-line forms that every view shares."""

from collections.abc import Sequence
from datetime import datetime

from afterchat.domain.limits import in_words
from afterchat.domain.vocabulary import STARTED_STATUSES
from afterchat.schemas.projects import ProjectOut
from afterchat.schemas.records import Item

TITLE_WIDTH = 160
# Kept free for a heading and a last line.
FRAME = 1200


def clip(text: str, width: int) -> str:
    """On one line, so that a user's text can never pass for an item of a list."""
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width and len(text) <= width * 8 else line[: width - 1].rstrip() + "…"


def clip_bytes(text: str, size: int) -> str:
    line = clip(text, size)
    return line if len(line.encode()) <= size else line.encode()[: size - 3].decode(errors="ignore").rstrip() + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(time: datetime) -> str:
    """In this machine's time zone, which is also how a time without an offset is read."""
    try:
        return f"{time.astimezone():%Y-%m-%d %H:%M}"
    except (OverflowError, ValueError, OSError):
        return time.isoformat()


def state(item: Item) -> str:
    if item.purged:
        return "purged"
    size = None if item.size is None else in_words(item.size)
    words: list[str | None] = [
        item.status or item.kind or "file",
        size,
        item.priority if item.priority != "normal" else None,
    ]
    if item.run and item.status in ("done", "review"):
        words.append("verified, uncommitted" if item.run.proof == "uncommitted" else item.run.proof)
    words.append("pinned" if item.tier == "pinned" else None)
    if item.superseded:
        words.append(f"replaced by {', '.join(item.superseded_by[:5])}" if item.superseded_by else "replaced")
    return ", ".join(filter(None, [*words, "deleted" if item.deleted else None]))


def remarks(item: Item) -> list[str]:
    waiting = [reason for reason in (item.not_ready or "").split("; ") if reason.startswith("waits")]
    told = [*waiting, *_claim(item), *([f"subtask of {item.parent}"] if item.parent else [])]
    if item.code and item.code.changed:
        told.append(f"code changed since it was written: {clip(', '.join(item.code.changed), 100)}")
    return told + [f"loose ends: {', '.join(item.loose_ends)}"] * bool(
        item.loose_ends and item.status not in STARTED_STATUSES
    )


def _claim(item: Item) -> list[str]:
    if not (run := item.run) or item.status != "doing" or run.ending in ("closed", "reopened"):
        return []
    if run.state == "live":
        return [f"held by {run.actor}{', whose process is gone' * run.process_is_gone}"]
    how = (
        "went silent"
        if run.state == "silent"
        else "handed over"
        if run.ending == "handover"
        else f"left it {run.ending}"
    )
    return [f"{run.actor} {how}{', ready to resume' * (item.ready and run.ending != 'blocked')}"]


def item(record: Item, *extra: str, width: int = TITLE_WIDTH, tags: bool = True) -> str:
    shown_tags = clip(" ".join(f"#{tag}" for tag in record.tags), 80) if tags else ""
    aside = "; ".join([*remarks(record), *extra])
    parts = [record.ref, f"[{state(record)}]", clip(record.title, width), shown_tags, f"({aside})" if aside else ""]
    return " ".join(filter(None, parts))


def project(found: ProjectOut) -> str:
    name = "" if found.name == found.ref else f" {clip(found.name, TITLE_WIDTH)}"
    access = "" if found.writable else "; read only"
    files = f", {count(found.files, 'file')}" if found.files else ""
    return f"{found.ref}{name} ({count(found.open_tasks, 'open task')}, {count(found.notes, 'note')}{files}{access})"


def scope(key: str | None) -> str:
    return f"in {key}" if key else "in all projects"


def fitting(blocks: Sequence[str], room: int | None) -> int:
    """How many of the first blocks fit beside the frame."""
    used = FRAME
    for number, block in enumerate(blocks):
        used += len(block) + 1
        if room is not None and used > room:
            return number
    return len(blocks)


def go_on(cursor: str, room: int | None) -> str:
    return f'Repeat the call with cursor="{cursor}".' if room else f"Go on with --cursor {cursor}"
