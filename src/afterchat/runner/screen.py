"""What a program draws on a terminal, as plain text that only ever grows.

A terminal emulator keeps the last picture. This keeps a log: new text is given at once, and lines that are drawn
again, as progress bars are, only now and then and at the end.
"""

import codecs
import re
import time

from afterchat.runner.helper_commands import COLUMNS, ROWS

# A picture that is drawn again is given when it has stood still for so long, or else at this interval.
_STILL_S, _REDRAWN_S = 1.2, 15
_LONGEST_LINE = 100 * COLUMNS
_STEP = re.compile(
    r"(?P<text>[^\x00-\x08\n-\x1f\x7f-\x9f]+)"
    r"|\x1b\[(?P<numbers>[0-?]{0,200})[ -/]{0,10}(?P<action>[@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b\n]{0,4000}(?:\x07|\x1b\\)"
    r"|(?P<unfinished>\x1b(?:\[[ -?]{0,210}|[\]PX^_][^\x07\x1b\n]{0,4000}\x1b?|[ -/]{0,10})\Z)"
    r"|\x1b[ -/]{0,10}[0-~]|.",
    re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Screen:
    def __init__(self) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.unfinished = ""
        # A line that wraps stays one line, so a column may lie beyond the terminal's width.
        self.lines = [""]
        self.row = self.column = 0
        self.saved = (0, 0)
        # The lines as the log has them. The last has no line end yet.
        self.shown = [""]
        self.is_within_a_line = False
        self.log: list[str] = []
        self.drawn_at = self.shown_at = time.monotonic()

    def feed(self, data: bytes) -> bytes:
        """Draw, and give the text that has left the screen."""
        text = self.unfinished + self.decoder.decode(data)
        self.unfinished = ""
        self.drawn_at = time.monotonic()
        for step in _STEP.finditer(self._without_a_flood(text)):
            if step["text"]:
                self._put(step["text"])
            elif step["action"]:
                self._act(step["action"], step["numbers"])
            elif step["unfinished"]:
                self.unfinished = step[0]
            else:
                self._control(step[0])
        return self._taken()

    def news(self, *, is_last: bool = False) -> bytes:
        """Give what is due of the text that is on the screen."""
        if is_last:
            self._put(self.decoder.decode(b"", final=True))
        now = time.monotonic()
        is_due = is_last or now - self.drawn_at >= _STILL_S or now - self.shown_at >= _REDRAWN_S
        if is_due or not self._is_redrawn():
            self._show()
        return self._taken()

    @property
    def has_news(self) -> bool:
        return self.lines != self.shown

    def _taken(self) -> bytes:
        text = "".join(self.log)
        self.log.clear()
        return text.encode()

    def _without_a_flood(self, text: str) -> str:
        """Pass many plain lines straight to the log, and return the rest."""
        if text.count("\n") <= ROWS or self.row != len(self.lines) - 1 or self.column != len(self.lines[-1]):
            return text
        plain, _, rest = text.rpartition("\n")
        plain = (plain + "\n").replace("\r\n", "\n")
        if _CONTROL.search(plain):
            return text
        self._show()
        self.log.append(plain)
        self.lines, self.shown = [""], [""]
        self.row = self.column = 0
        self.is_within_a_line = False
        return rest

    def _is_redrawn(self) -> bool:
        """Whether lines that the log has are changed, and may change again."""
        last = len(self.shown) - 1
        if self.lines[:last] != self.shown[:last]:
            return True
        return self.row <= last and not self.lines[last].startswith(self.shown[last])

    def _show(self, count: int | None = None) -> None:
        """Log what is new in the first so many lines."""
        last = len(self.shown) - 1
        can_go_on = True
        for row, line in enumerate(self.lines[:count]):
            before = self.shown[row] if row <= last else ""
            if row < last:
                if line.strip() and line.rstrip() != before.rstrip():
                    self._write_line(line)
                    can_go_on = False
                continue
            if can_go_on and line.startswith(before) and (self.is_within_a_line or not before):
                self._write(line[len(before) :])
            elif line.strip() and line.rstrip() != before.rstrip():
                self._write("\n" + line if self.is_within_a_line else line)
            if row < len(self.lines) - 1 and (self.is_within_a_line or (can_go_on and not before) or row > last):
                self._write("\n")
            can_go_on = True
        if count is None:
            self.shown = list(self.lines)
            self.shown_at = time.monotonic()

    def _write(self, text: str) -> None:
        if text:
            self.log.append(text)
            self.is_within_a_line = not text.endswith("\n")

    def _write_line(self, line: str) -> None:
        self._write(f"\n{line}\n" if self.is_within_a_line else f"{line}\n")

    def _put(self, text: str) -> None:
        if not text:
            return
        line = self.lines[self.row].ljust(self.column)
        self.lines[self.row] = line[: self.column] + text + line[self.column + len(text) :]
        self.column += len(text)
        if self.column > _LONGEST_LINE:
            # Its start has left the screen.
            self._show()
            gone = (self.column // COLUMNS - ROWS) * COLUMNS
            self.lines[self.row] = self.shown[self.row] = self.lines[self.row][gone:]
            self.column -= gone

    def _row_start(self) -> int:
        """Where the cursor's row begins in its line. After a full row, the cursor is still in that row."""
        return max(self.column - 1, 0) // COLUMNS * COLUMNS

    def _control(self, code: str) -> None:
        if code == "\r":
            self.column = self._row_start()
        elif code in ("\n", "\v", "\f", "\x1bE", "\x1bD"):
            self._go_to(self.row + 1, 0)
        elif code == "\b":
            self.column = max(self.column - 1, 0)
        elif code == "\x1bM":
            self._up(1)
        elif code in ("\x1b7", "\x1b8"):
            self._act("s" if code == "\x1b7" else "u", "")

    def _go_to(self, row: int, column: int) -> None:
        self.row, self.column = max(row, 0), max(column, 0)
        self.lines += [""] * (self.row + 1 - len(self.lines))
        if len(self.lines) > 2 * ROWS:
            gone = len(self.lines) - ROWS
            self._show(gone)
            del self.lines[:gone]
            self.shown = self.shown[gone:] or [""]
            self.row = max(self.row - gone, 0)
            self.saved = (self.saved[0] - gone, self.saved[1])

    def _up(self, count: int) -> None:
        for _ in range(min(count, ROWS)):
            if self._row_start():
                self.column -= COLUMNS
            elif self.row:
                self.row -= 1
                self.column += max(len(self.lines[self.row]) - 1, 0) // COLUMNS * COLUMNS

    def _act(self, action: str, parameters: str) -> None:
        if action == "m" or parameters.startswith(("?", ">", "<", "=")):
            return
        first, second, *_ = (int(one) if one.isdigit() else 0 for one in f"{parameters};".split(";"))
        count = min(first or 1, COLUMNS)
        if action in "AF":
            self._up(count)
        elif action in "BE":
            self._go_to(self.row + min(count, ROWS), self.column % COLUMNS)
        elif action in "CD":
            self.column = max(self.column + (count if action == "C" else -count), 0)
        elif action == "G":
            self.column = self._row_start() + count - 1
        elif action in "Hfd":
            column = self.column % COLUMNS if action == "d" else min(second, COLUMNS) - 1
            self._go_to(max(len(self.lines) - ROWS, 0) + min(count, ROWS) - 1, column)
        elif action == "s":
            self.saved = (self.row, self.column)
        elif action == "u":
            self._go_to(*self.saved)
        elif action == "J":
            self._erase_lines(first)
        else:
            self._change_line(action, first, count)
        if action in "EF":
            self.column = self._row_start()

    def _erase_lines(self, which: int) -> None:
        # What was printed before `clear` must not be lost for having been quick.
        is_all = which == 2 or (which == 0 and self.column == 0 and self.row <= max(len(self.lines) - ROWS, 0))
        if is_all and not self._is_redrawn():
            self._show()
        if which == 0:
            self._change_line("K", 0, 0)
        if which in (0, 2):
            start = self.row + 1 if which == 0 else max(len(self.lines) - ROWS, 0)
            self.lines[start:] = [""] * (max(len(self.shown), self.row + 1) - start)

    def _change_line(self, action: str, which: int, count: int) -> None:
        line = self.lines[self.row]
        before, after = line[: self.column], line[self.column :]
        if action == "K" and which == 0:
            line = before
        elif action == "K" and which == 1:
            line = " " * len(line[: self.column + 1]) + after[1:]
        elif action == "K":
            line = line[: self._row_start()]
        elif action == "P":
            line = before + after[count:]
        elif action == "@":
            line = before + (" " * count + after)[:_LONGEST_LINE]
        elif action == "X":
            line = before + " " * len(after[:count]) + after[count:]
        self.lines[self.row] = line
