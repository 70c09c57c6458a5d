"""One item of a Markdown list as a task: its title, its state, and what is written beside it."""

import re

from afterchat.domain.vocabulary import CLOSED_STATUSES, quoted
from afterchat.formats import columns, heading_tasks
from afterchat.formats.draft import Draft
from afterchat.formats.outline import Item
from afterchat.schemas.fields import one_line

_TITLE_CHARS = 200
_WRAPPED_CHARS = 70
_MARKS = dict.fromkeys(" ☐⬜🔲", "todo") | dict.fromkeys("xv✓✔✅☑☒", "done") | {"/": "doing", ">": "backlog"}
# Tools and people disagree on these. None of the readings puts a task in the ready queue.
_DOUBTFUL_MARKS = dict.fromkeys("~*^.o🔄🚧", "doing") | dict.fromkeys("-❌", "dropped")
_LEGEND = re.compile(r"\[([^\]])\]`?[\s=:|–—-]*([^\W\d][\w' ]{1,30})")
_KEY = re.compile(
    r"\[?(T-?\d{2,4}[a-z]?(?:\.\d+)*)\b\]?[:.]?\s*(?:[—–-] )?|(\d{1,3}(?:\.\d{1,3})+|\d{1,3}(?=\.))\.?\s+"
)
_FLAG = re.compile(r"`?\[(P|US-?\d+\w?)\]`?\s*")
_STRUCK = re.compile(r"~~(.+?)~~")
_TRAILING = re.compile(r"\s(\(?@[\w.-]+\)?|#[^\W\d][\w/-]*|~\d+\w{1,3}|(?:[📅⏳🛫✅➕] ?)?\d{4}-\d\d-\d\d)$")
# After these, "@override" is what the task is about.
_BEFORE_A_TERM = re.compile(r"\b(?:use|using|with|to|of|for|the|from|remove|add|support|and|on|in)$", re.I)
_STATE_IN_WORDS = re.compile(r"[(\[]([^()\[\]]{3,20})[)\]]$|^\[([^\[\]]{3,20})\]|\s[-–—]\s(\w[\w ]{2,12})$")
_PRIORITY_ALONE = re.compile(r"\W*(?:\w+[ -]priority|p\d)\W*", re.I)
_LABELLED = re.compile(r"\s*[A-Z]\w+(?: \w+)?: ")
_HELD = re.compile(r"^(?:blocked|deferred|on hold):|\bBLOCKED\b|\bDEFERRED\b")


def plain(words: str) -> str:
    """Strip emphasis, outside code."""
    return one_line(re.sub(r"(`[^`]*`)|(?<!/)\*\*(?!/)|~~", lambda found: found[1] or "", words))


def legend_in(text: str) -> dict[str, str]:
    """Find what the file itself says that its marks mean."""
    meanings = {mark: columns.status(words) for mark, words in _LEGEND.findall(text) if mark not in " xX"}
    return {mark: status for mark, status in meanings.items() if status}


class ListedTask(Draft):
    def __init__(self, item: Item, below: str, legend: dict[str, str]) -> None:
        super().__init__(item.line + 1, [])
        self.item = item
        self.legend = legend
        self.parent: ListedTask | None = None
        self.sections: list[str] = []
        self.flags: list[str] = []
        words, below = (item.words, below) if item.indent < 0 else _unwrapped(item.words, below)
        below = "\n".join(item.details) or below
        self.given = {"mark": item.mark, "words": words, "below": below, **item.fields}
        self.is_struck = bool(_STRUCK.match(words.lstrip("*")))
        words = plain(self.text(words))
        # What a heading or a table's row, which has no box, says of its status.
        self.stated: str | None = None
        if item.indent < 0:
            words, self.stated = heading_tasks.without_status(words)
            self._read_status(heading_tasks.status_line(below))
        self._read_status(item.fields.get("status", ""))
        self.words = self._without_metadata(words)
        key = _KEY.match(self.words)
        # The list's own name for it: T002, or 2.1.
        self.key = (key[1] or key[2]) if key else ""
        rest = self.words[key.end() :] if key else self.words
        while flag := _FLAG.match(rest):
            self.flags.append(flag[1])
            rest = rest[flag.end() :]
        short = shortened(rest) or self.words
        self.gist = _STATE_IN_WORDS.sub("", short) if self._status_in_words() else short
        self.set_title("title", f"{self.key} {short}" if self.key[:1].isdigit() else short)
        self.parts = [rest if short != rest else "", below]
        self.tags += [flag for flag in self.flags if flag != "P"]
        if "P" in self.flags:
            self.tags.append("parallel")

    @property
    def is_open(self) -> bool:
        return self.fields["status"] not in CLOSED_STATUSES

    def _read_status(self, said: str) -> None:
        if self.stated or not said:
            return
        self.stated = heading_tasks.status_in(said)
        if not self.stated and self.item.mark in (" ", None):
            self.stated = "backlog"
            self.adjust(f"its status {quoted(said)} is unknown; it is backlog")

    def place_in(self, sections: list[str]) -> None:
        """Take what the sections around it say. The innermost counts first."""
        self.sections = self.given["sections"] = sections
        topics = [name for name in sections if not (columns.status(name) or _PRIORITY_ALONE.fullmatch(name))]
        self.tags += [columns.tag("section", name) for name in topics[:1]]
        self.keep("section", " > ".join(sections))
        priority = next(filter(None, map(columns.priority, reversed(sections))), "")
        self.keep("priority", self.item.fields.get("priority", priority))
        self.set_priority("priority")
        self.fields["status"] = self._status(next(filter(None, map(_column, reversed(sections))), None))
        if self.fields["status"] == "dropped":
            self.fields["reason"] = "Dropped in the list."

    def _status(self, column: str | None) -> str:
        mark = self.item.mark or " "
        marked = self.legend.get(mark) or _MARKS.get(mark)
        if marked == "done":
            return "dropped" if column == "dropped" else "done"
        if not marked:
            status = "doing" if column == "doing" else _DOUBTFUL_MARKS.get(mark, "backlog")
            self.adjust(f"its mark [{mark}] is read as {status}; a line such as `[{mark}] = in progress` changes that")
            return status
        if marked != "todo":
            return marked
        if self.stated:
            return self.stated
        if self.is_struck:
            # Where there are no boxes, that is how one ticks.
            return "done" if self.item.mark is None or column == "done" else "dropped"
        if said := self._status_in_words():
            return said
        if column == "done" and self.item.mark:
            self.adjust("its box is not ticked, but its section says that it is done")
        return column or "todo"

    def _status_in_words(self) -> str | None:
        if _HELD.search(self.words) or _HELD.match(self.words.lower()):
            return "backlog"
        if self.item.mark is None and self.words.rstrip("\ufe0f").endswith(("✅", "✔", "✓", " DONE")):
            return "done"
        found = _STATE_IN_WORDS.search(self.words[-1000:])
        said = next(filter(None, found.groups())) if found else ""
        # What "blocked by T003" names is read with the order of the list.
        status = None if re.search(r"\d| by ", said) else columns.status(said)
        # "Make the header (fixed)" is not done while its box is empty.
        return None if status in ("done", "review") and self.item.mark else status

    def _without_metadata(self, words: str) -> str:
        """Take the tags, people, estimates and dates that todo.md and Obsidian put after a title."""
        people: list[str] = []
        while found := _TRAILING.search(words, max(len(words) - 120, 0)):
            token = found[1].strip("()")
            before = words[: found.start()]
            if " " not in before or _BEFORE_A_TERM.search(before[-20:]):
                break
            if token.startswith("@"):
                people.insert(0, token[1:])
            elif token.startswith("#"):
                self.tags.insert(0, token[1:])
            elif token.startswith(("🛫", "⏳")):
                self.keep("start date", token[1:])
            elif token[0].isdigit() and not re.search(r"\s[@#~]\S+$", before[-120:]):
                break
            else:
                self.keep("noted", token)
            words = before
        self.keep("assignee", people or self.item.fields.get("assignee", "").lstrip("@"))
        self.set_assignee("assignee")
        self.set_start("startdate")
        return words


def _column(section: str) -> str | None:
    # In todo.md a tick marks the column of finished tasks. "Phase 1 ✅" may still have open ones.
    return "done" if section.endswith(("✓", "[x]")) else columns.status(section)


def _unwrapped(words: str, below: str) -> tuple[str, str]:
    """Join the lines of a sentence that was wrapped."""
    lines = below.split("\n")
    last = words
    while lines and re.match(r"\s*(?!\d+[.)] |```)[\w`(]", lines[0]) and not last.endswith((".", ":", "!", "?")):
        is_cut = last.endswith(",") or lines[0].lstrip()[0].islower()
        if not is_cut and (len(last) < _WRAPPED_CHARS or _LABELLED.match(lines[0])):
            break
        last = lines.pop(0).strip()
        words += f" {last}"
    return words, "\n".join(lines).strip("\n")


def shortened(words: str) -> str:
    """Cut a paragraph to its first clause. The caller keeps the whole in the context."""
    if len(words) <= _TITLE_CHARS:
        return words
    end = re.compile(r"[.:;] | [—–-] ").search(words, 20, _TITLE_CHARS)
    return words[: end.start()] if end else words[:_TITLE_CHARS].rsplit(" ", 1)[0] + "…"
