"""The `memory-bank/` folder of Cline, Roo Code and similar tools.

Each file becomes a note. `activeContext.md` is not archived: it gets the tag `active-context`, and the briefing quotes
its current focus and next steps.
"""

import re
import textwrap

from afterchat.domain.tiers import ACTIVE_CONTEXT
from afterchat.formats.documents import Document
from afterchat.formats.draft import squashed
from afterchat.text import prose

_SHOWN_BYTES = 1000
# The sections that a new chat needs first, and each one's share of the excerpt that a briefing shows.
_FIRST = (
    (
        re.compile(
            r"focus|current (?:work|task|goal|objective|stat)|working on|fo[ck]o|fokus|фокус|焦点|重点|フォーカス", re.I
        ),
        450,
    ),
    (re.compile(r"next|upcoming|próximos|siguientes|prochaines|nächste|следующие|下一步|次の", re.I), 300),
    (re.compile(r"blocker|open (?:question|issue)|known issue|открытые вопросы|offene fragen|待解决", re.I), 150),
)
_DATED = re.compile(r"(?:[-*] +)?\W{0,3}(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")


def is_active_context(note: Document) -> bool:
    return squashed(note.path.stem) == "activecontext"


def bring_forward(note: Document) -> None:
    """Keep the note on the desk, and open a long one with its own words on the focus and the next steps."""
    note.tags.insert(0, ACTIVE_CONTEXT)
    # By its file's time it could be off the desk before anyone has read it.
    note.fallback_times.clear()
    for name in ("updated", "updatedat", "lastupdated", "modified", "created", "date"):
        if name in note.rest:
            note.keep(f"{note.labels[name]} in the file", note.rest.pop(name))
    if len(note.body.encode()) <= _SHOWN_BYTES:
        return
    lines = [line for line, is_code in prose.marked(note.body) if not is_code]
    sections = (_section(lines, heading, width) for heading, width in _FIRST)
    if opening := "\n".join(filter(None, dict.fromkeys(sections))):
        note.parts.insert(0, f"{opening}\n\n---")


def _section(lines: list[str], wanted: re.Pattern[str], width: int) -> str:
    level = 0
    found = []
    for line in lines:
        heading = _HEADING.match(line)
        if heading and len(heading[1]) <= level:
            break
        if heading and not level and len(heading[1]) > 1 and wanted.search(heading[2]):
            level = len(heading[1])
        if level:
            found.append(f"{heading[2].rstrip(':')}:" if heading else line.replace("**", ""))
    # A template leaves empty bullets.
    found = [line for line in found if re.search(r"\w", line)]
    if len(found) == 1 and found[0].endswith(":"):
        return ""
    words = " ".join(" ".join(found[:1] + _newest_first(found[1:])).split())
    shortened = textwrap.shorten(words[: 2 * width], width, placeholder=" …")
    # A text with no spaces has no word to break at.
    return shortened if len(shortened) > width // 2 or len(words) <= width else words[:width] + "…"


def _newest_first(lines: list[str]) -> list[str]:
    """Roo Code adds each new focus below the old ones, where an excerpt would not reach it."""
    entries: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if dated := _DATED.match(line):
            entries.append((dated[1], []))
        entries[-1][1].append(line)
    undated, *later = entries
    later.sort(key=lambda entry: entry[0], reverse=True)
    # Above entries with dates, bullets without one are the oldest. A paragraph there is a summary.
    is_summary = not any(line.startswith(("- ", "* ")) for line in undated[1])
    ordered = [undated, *later] if is_summary or len(later) < 2 else [*later, undated]
    return [line for _, entry in ordered for line in entry]
