"""The items of a Markdown list, with their sections and the text under them.

People indent freely and leave out bullets, so this goes by lines, where a CommonMark parser would see paragraphs.
"""

import re
import textwrap
from collections.abc import Container
from dataclasses import dataclass, field

from afterchat.text import prose

_MOST_DEPTH = 20
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?=[A-Z]))(\S.*)")
_UNDERLINE = re.compile(r"(={3,}|-{3,})\s*")
_RULE = re.compile(r" {0,3}(?:[-*_=] *){3,}")
_LABEL = re.compile(r"\*\*([^*]{1,60}?):?\*\*:?\s*|(\w[^:.]{0,40}):\s*")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,9}[.)])\s+|-(?=\[)")
_BOX = re.compile(r"\[( {0,2}|[^\w\s\]]\ufe0f?| ?[xX] ?|[oOvV])\](?![(\[:])(?:\\?\*(?=\s))?\s*")
_SIGN = re.compile(r"([✅✔✓☑☒☐⬜🔲])\ufe0f?\s*")
_NUMBERED_TASK = re.compile(r"\W{0,4}T\d{3}")
_COMMENT_OR_CODE = re.compile(r"`[^`]*`|<!--")


@dataclass(eq=False)
class Item:
    line: int
    # Negative for a heading, which holds all that follows it.
    indent: int
    # What is in its box, if it has one.
    mark: str | None
    words: str
    sections: tuple[str, ...]
    parent: "Item | None"
    # The same for all items of one unbroken list.
    run: int
    # The numbers of the lines that it holds, apart from those of the items in it.
    below: list[int] = field(default_factory=list)
    # What a table says of it: its status, priority and assignee, and a line for each other cell.
    fields: dict[str, str] = field(default_factory=dict)
    details: list[str] = field(default_factory=list)

    def ancestors(self) -> list["Item"]:
        """List the items that hold it, the nearest first."""
        return [self.parent, *self.parent.ancestors()] if self.parent else []


class Outline:
    def __init__(self, text: str, task_headings: Container[str] = ()) -> None:
        self.lines = text.split("\n")
        # The lines outside all items, with the others left empty, and the sections that they are in.
        self.prose = [""] * len(self.lines)
        self.sections_at: dict[int, tuple[str, ...]] = {}
        self._task_headings = task_headings
        self.items: list[Item] = []
        self.title = ""
        self._headings: list[tuple[int, str]] = []
        self._label = ""
        self._open: list[Item] = []
        self._run = 0
        shown = _shown(text)
        for number, line in enumerate(shown):
            following = shown[number + 1] if number + 1 < len(shown) else None
            if line is None or not line.strip():
                self._add_unread(number)
            else:
                self._read(number, line, following or "")

    def text(self, numbers: list[int]) -> str:
        return textwrap.dedent("\n".join(self.lines[number] for number in sorted(numbers))).strip("\n").rstrip()

    def _add_unread(self, number: int) -> None:
        """Give an empty line, code or a comment to the item that it is indented under."""
        line = self.lines[number].expandtabs(4)
        holders = [item for item in self._open if not line.strip() or item.indent < _indent(line)]
        if holders:
            holders[-1].below.append(number)

    def _read(self, number: int, line: str, following: str) -> None:
        words = line.strip()
        if heading := _HEADING.match(line):
            self._heading(number, len(heading[1]), heading[2].rstrip("# "))
            return
        if _RULE.fullmatch(line):
            self._close(0)
            return
        bullet = _BULLET.match(words)
        mark, rest = boxed(words[bullet.end() :] if bullet else words)
        if bullet or (mark is not None and words[0] in "[☐☑☒"):
            self._close(_indent(line))
            self._item(number, _indent(line), mark, rest)
        elif _UNDERLINE.fullmatch(following) and not _indent(line) and not self._is_wrapped(number):
            self._heading(number, 1 if following.startswith("=") else 2, words)
        else:
            self._prose(number, line)

    def _is_wrapped(self, number: int) -> bool:
        return bool(self._open and self._open[-1].indent >= 0 and self.lines[number - 1].strip())

    def _prose(self, number: int, line: str) -> None:
        label = _LABEL.fullmatch(line)
        if label or not self._is_wrapped(number):
            self._close(_indent(line))
        if self._open:
            self._open[-1].below.append(number)
            return
        self._run += 1
        self.prose[number] = line
        self.sections_at[number] = self._sections()
        if label:
            self._label = label[1] or label[2]

    def _heading(self, number: int, level: int, words: str) -> None:
        self._close(level - 7)
        self._run += 1
        self._label = ""
        self._headings = [one for one in self._headings if one[0] < level]
        mark, rest = boxed(words.removeprefix("- "))
        if _NUMBERED_TASK.match(rest) and not re.match(r"\W*T\d+\s*[-–,]\s*T?\d", rest):
            self._item(number, level - 7, mark or " ", rest)
        elif mark is not None and words.removeprefix("- ").startswith("["):
            self._item(number, level - 7, mark, rest)
        elif words in self._task_headings:
            self._item(number, level - 7, None, words)
        elif self._open:
            self._open[-1].below.append(number)
        elif level == 1 and not (self.title or self.items or self._headings):
            self.title = words
        else:
            self._headings.append((level, words))

    def _item(self, number: int, indent: int, mark: str | None, words: str) -> None:
        del self._open[_MOST_DEPTH:]
        item = Item(number, indent, mark, words, self._sections(), self._open[-1] if self._open else None, self._run)
        self.items.append(item)
        self._open.append(item)

    def _sections(self) -> tuple[str, ...]:
        return tuple(filter(None, [*(name for _, name in self._headings), self._label]))

    def _close(self, indent: int) -> None:
        # One space more is a slip of the hand.
        slack = 1 if indent > 0 else 0
        self._open = [item for item in self._open if item.indent + slack < indent or item.indent < 0 <= indent]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def boxed(words: str) -> tuple[str | None, str]:
    if box := _BOX.match(words) or _SIGN.match(words):
        return box[1].strip(" \ufe0f").lower() or " ", words[box.end() :]
    return None, words


def _shown(text: str) -> list[str | None]:
    """Give each line without its HTML comments, and None for one of code."""
    lines: list[str | None] = []
    is_comment = False
    for line, is_code in prose.marked(text):
        if is_code and not is_comment:
            lines.append(None)
            continue
        kept = ""
        rest = line.replace("\xa0", " ").expandtabs(4)
        while rest:
            if is_comment:
                _, end, rest = rest.partition("-->")
                is_comment = not end
                continue
            start = next((found for found in _COMMENT_OR_CODE.finditer(rest) if found[0] == "<!--"), None)
            kept += rest[: start.start()] if start else rest
            rest = rest[start.end() :] if start else ""
            # In the middle of a line, one that is not closed there is only spoken of.
            is_comment = bool(start) and ("-->" in rest or not kept.strip())
            if start and not is_comment:
                kept += start[0]
        lines.append(kept)
    return lines
