"""The places where other trackers keep their tasks."""

from collections.abc import Iterator
from pathlib import Path

from afterchat.local.sources import tool_settings
from afterchat.local.sources.disk import shown
from afterchat.local.sources.reading import Source
from afterchat.system import shell

BEADS, BACKLOG_MD, TASK_MASTER, CLAUDE_MEMORY = KINDS = ("beads", "Backlog.md", "Task Master", "Claude Code's memory")


def find(top: Path) -> Iterator[Source]:
    yield from _beads(top if top.name == ".beads" else top / ".beads")
    yield Source(top / "issues.jsonl", BEADS, is_a_guess=True)
    configured = tool_settings.backlog_folder(top)
    for folder in [configured] if configured else [top / "backlog", top / ".backlog"]:
        is_backlog = configured or (folder / "tasks").is_dir() or (folder / "config.yml").is_file()
        if is_backlog and any(folder.rglob("*.md")):
            yield Source(folder, BACKLOG_MD)
    yield Source(top / ".taskmaster/tasks/tasks.json", TASK_MASTER)
    for name in ("tasks/tasks.json", "tasks.json"):
        yield Source(top / name, TASK_MASTER, is_a_guess=True)
    if (top / "memory/MEMORY.md").is_file():
        yield Source(top / "memory", CLAUDE_MEMORY)


def _beads(folder: Path) -> Iterator[Source]:
    """Find beads' export. Its issues are in a database, and current versions write that file only when asked."""
    if not folder.is_dir():
        return
    files = [folder / "issues.jsonl", folder / "beads.jsonl"]
    exported = next((file for file in files if file.is_file() and file.stat().st_size), None)
    has_dolt = (folder / "dolt").is_dir() or (folder / "embeddeddolt").is_dir()
    # The versions that used SQLite have no memories, and refuse the option.
    memories = [] if any(folder.glob("*.db")) and not has_dolt else ["--include-memories"]
    export = shell.for_any(["bd", "export", *memories, "-o", shown(files[0])])
    again = shell.for_any(["afterchat", "import", shown(files[0])])
    advice = f"In that repository, run `{export}`, and then `{again}`."
    if not exported:
        yield Source(folder, BEADS, obstacle=f"beads keeps its issues in a database, and has no export here. {advice}")
    elif has_dolt:
        yield Source(exported, BEADS, notice=f"beads' database may be newer than this export. {advice}")
    else:
        yield Source(exported, BEADS)
