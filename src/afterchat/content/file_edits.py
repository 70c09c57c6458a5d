"""Replacing one passage of a text file. Every byte that the edit does not change stays as it is.

The passage is looked for in the file as its reader saw it: with plain line ends, and with secrets masked.
"""

import codecs
import io
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice

from afterchat.content import encodings, leaks
from afterchat.content.masking import MASK, forms_of, spans_of
from afterchat.content.split_masking import SplitMasker
from afterchat.errors import Refused
from afterchat.text.differences import hunks, shared_ends

Span = tuple[int, int]
_MOST_NAMED = 10
_CONTEXT_LINES = 2
_MOST_LINES, _MOST_LINE_BYTES = 40, 300
_COPY_IT = "Read the file again, and copy the passage exactly, without line numbers"
_AROUND_IT = "Edit on one side of the *** at a time, or with a command"


@dataclass
class Edit:
    content: bytes
    # Masked, and by number. They are the changed lines, with a few around them.
    lines: list[tuple[int, str]]
    # The encoding, unless that is UTF-8.
    encoding: str


class _View:
    """A text with `\\n` for each line end, and a mask for each of some spans."""

    def __init__(self, text: bytes, hidden: list[Span]) -> None:
        self.line_ends = re.compile(rb"\r?\n" if b"\n" in text else rb"\r")
        replaced = [(*span, MASK) for span in hidden]
        if b"\r" in text:
            replaced += [(*end.span(), b"\n") for end in self.line_ends.finditer(text) if end[0] != b"\n"]
        pieces = []
        self.masks: list[int] = []
        # Where each replacement begins in the view, and how much longer the text is up to its end.
        self.starts: list[int] = []
        self.shifts = [0]
        at = 0
        for start, stop, shown in sorted(replaced):
            if start < at:
                self.shifts[-1] += max(stop - at, 0)
                at = max(at, stop)
                continue
            self.starts.append(start - self.shifts[-1])
            if shown == MASK:
                self.masks.append(self.starts[-1])
            self.shifts.append(self.shifts[-1] + stop - start - len(shown))
            pieces += [text[at:start], shown]
            at = stop
        self.text = b"".join([*pieces, text[at:]])

    def in_the_file(self, at: int) -> int:
        return at + self.shifts[bisect_left(self.starts, at)]

    def line_at(self, at: int) -> int:
        return self.text.count(b"\n", 0, at) + 1

    def places(self, passage: bytes) -> Iterator[int]:
        # A reader cannot see that the last line has no end.
        text = self.text if self.text.endswith(b"\n") or not passage.strip() else self.text + b"\n"
        return (start for start, _ in spans_of(passage, text))


def edited(content: bytes, old_text: str, new_text: str, secrets: list[bytes]) -> Edit:
    encoding = _encoding(content)
    text = _recoded(content, encoding, "utf-8")
    mark = codecs.BOM_UTF8 if text.startswith(codecs.BOM_UTF8) else b""
    text = text.removeprefix(mark)
    old, new = (one.encode().removeprefix(mark).replace(b"\r\n", b"\n") for one in (old_text, new_text))
    view, at = _found(text, old, new, secrets)
    if at + len(old) > len(view.text):
        old, new = old[:-1], new.removesuffix(b"\n")
    changes = list(_changes(at, old, new))
    _require_whole_secrets(view, changes)
    _require_no_copied_mask(view, (at, at + len(old)), changes)
    result = _applied(text, view, changes)
    return Edit(
        content=_recoded(mark + result, "utf-8", encoding),
        lines=_changed_lines(text, result, secrets),
        encoding="" if encoding == "utf-8" else encoding,
    )


def _encoding(content: bytes) -> str:
    found = encodings.detect(io.BytesIO(content))
    if found in ("utf-16", "utf-32"):
        # With its order named, the mark is a character like any other, and is written back as it was.
        found += "-le" if content.startswith(b"\xff\xfe") else "-be"
    if found in ("utf-8", "utf-8-sig"):
        return "utf-8"
    try:
        if found and content.decode(found, "surrogateescape").encode(found, "surrogateescape") == content:
            return found
    except UnicodeError:
        pass
    raise Refused("it is not text in an encoding that can be written back unchanged. Edit it with a command")


def _recoded(data: bytes, source: str, target: str) -> bytes:
    try:
        return data if source == target else data.decode(source, "surrogateescape").encode(target, "surrogateescape")
    except UnicodeEncodeError as error:
        letter = f"U+{ord(error.object[error.start]):04X}"
        raise Refused(f"it seems to be in {target}, which has no {letter}. Avoid that, or convert the file") from None


def _secret_spans(text: bytes, secrets: list[bytes]) -> list[Span]:
    return [span for secret in secrets for form in forms_of(secret) for span in spans_of(form, text)]


def _views(text: bytes, old: bytes, secrets: list[bytes]) -> Iterator[_View]:
    """The file as reading it shows it, as a command's output does, and as one who knows a secret sees it."""
    hidden = _secret_spans(text, secrets)
    yield _View(text, hidden)
    if MASK in old:
        yield _View(text, [*hidden, *leaks.spans_in_output(text)])
    unknown = [(start, stop) for start, stop in hidden if text[start:stop] not in old]
    if unknown != hidden:
        yield _View(text, unknown)


def _found(text: bytes, old: bytes, new: bytes, secrets: list[bytes]) -> tuple[_View, int]:
    for view in _views(text, old, secrets):
        places = list(islice(view.places(old), _MOST_NAMED + 1)) if old else []
        if len(places) == 1:
            return view, places[0]
        if places:
            times = f"{len(places)} times" if len(places) <= _MOST_NAMED else f"over {_MOST_NAMED} times, first"
            numbers = sorted({view.line_at(at) for at in places[:_MOST_NAMED]})
            where = f"line{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
            raise Refused(f"the old text occurs {times} at {where}. Add the lines around it, so that it occurs once")
    raise Refused(f"the old text is not in it. {_hint(view, old, new)}{_COPY_IT}")


def _hint(view: _View, old: bytes, new: bytes) -> str:
    words = old.split()
    if words and b"".join(words) in b"".join(view.text.split()):
        before = b"".join(view.text.split()).find(b"".join(words))
        lengths = accumulate(len(b"".join(line.split())) for line in view.text.split(b"\n"))
        number = next(number for number, length in enumerate(lengths, 1) if length > before)
        return f"Line {number} has it with other spaces, tabs or line breaks. "
    if new.strip() and view.text.count(new) == 1:
        return f"The new text is at line {view.line_at(view.text.find(new))}, so this may be done already. "
    if "\ufffd".encode() in old:
        return "\ufffd stands for a byte that is not text, so edit on one side of it. "
    lines = old.strip().split(b"\n")
    if len(lines) > 1 and view.text.count(lines[0]) == 1:
        at = view.text.find(lines[0])
        same, _ = shared_ends(old.strip(), view.text[at : at + len(old)])
        return f"It begins at line {view.line_at(at)}, and differs at line {view.line_at(at + same)}. "
    return ""


def _changes(at: int, old: bytes, new: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The least that must be replaced, so that the other lines keep their ends and their secrets."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", one.decode()) for one in (old, new))
    starts = [at, *(at + length for length in accumulate(len(line.encode()) for line in before))]
    for hunk in hunks(before, after):
        # Line by line where they pair up, since a mask may stand between two changes.
        is_paired = hunk.end - hunk.start == len(hunk.put)
        pairs = [(row, row + 1, put) for row, put in enumerate(hunk.put, hunk.start)] if is_paired else []
        for first, last, lines in pairs or [(hunk.start, hunk.end, "".join(hunk.put))]:
            put = lines.encode()
            head, tail = shared_ends(old[starts[first] - at : starts[last] - at], put)
            yield starts[first] + head, starts[last] - tail, put[head : len(put) - tail]


def _require_whole_secrets(view: _View, changes: list[tuple[int, int, bytes]]) -> None:
    puts_a_mask = any(MASK in put for _, _, put in changes)
    for start, stop, _ in changes:
        for mask in view.masks[bisect_left(view.masks, start - len(MASK) + 1) : bisect_left(view.masks, stop)]:
            if puts_a_mask or mask < start or stop < mask + len(MASK):
                raise Refused(f"the *** at line {view.line_at(mask)} is a secret, which would be lost. {_AROUND_IT}")


def _require_no_copied_mask(view: _View, passage: Span, changes: list[tuple[int, int, bytes]]) -> None:
    """The answer would show the copy as if it held the secret."""
    masks = view.masks[bisect_left(view.masks, passage[0]) : bisect_left(view.masks, passage[1])]
    if masks and any(MASK in put for _, _, put in changes):
        line = view.line_at(masks[0])
        raise Refused(f"the *** at line {line} is a secret, and a copy would hold only stars. Copy it with a command")


def _applied(text: bytes, view: _View, changes: list[tuple[int, int, bytes]]) -> bytes:
    pieces = []
    at = 0
    for start, stop, put in changes:
        begins = view.in_the_file(start)
        # That of the line itself, or else of the one before it.
        near = view.line_ends.search(text, begins) or view.line_ends.search(text, max(text.rfind(b"\n") - 1, 0))
        pieces += [text[at:begins], put.replace(b"\n", near[0] if near else b"\n")]
        at = view.in_the_file(stop)
    return b"".join([*pieces, text[at:]])


def _changed_lines(before: bytes, after: bytes, secrets: list[bytes]) -> list[tuple[int, str]]:
    if before == after:
        return []
    old, new = (_View(_masked(one, secrets), []).text for one in (before, after))
    head, tail = shared_ends(old, new)
    first = new.count(b"\n", 0, head)
    last = new.count(b"\n", 0, max(len(new) - tail - 1, head))
    lines = _without_keys(new).removesuffix(b"\n").split(b"\n") if new else []
    rows = list(range(max(first - _CONTEXT_LINES, 0), min(last + _CONTEXT_LINES + 1, len(lines))))
    if len(rows) > _MOST_LINES:
        del rows[_MOST_LINES // 2 : -_MOST_LINES // 2]
    column = head - new.rfind(b"\n", 0, head) - 1
    return [(row + 1, _clipped(lines[row], column if row == first else 0)) for row in rows]


def _masked(text: bytes, secrets: list[bytes]) -> bytes:
    masker = SplitMasker(secrets, wraps=False)
    return masker.feed(text) + masker.rest()


def _without_keys(text: bytes) -> bytes:
    """Mask each line of a private key. It is not known by one line alone, as a token is."""
    if b"PRIVATE KEY" not in text:
        return text
    pieces = []
    at = 0
    for start, stop in sorted(leaks.spans_in_output(text)):
        start = max(start, at)
        at_its_end = max(stop, at)
        pieces += [text[at:start], re.sub(rb"[^\n]+", MASK, text[start:at_its_end])]
        at = at_its_end
    return b"".join([*pieces, text[at:]])


def _clipped(line: bytes, column: int) -> str:
    """A line for the answer, which is stored for a repeat, and so has no token either."""
    line = _View(line, list(leaks.spans_in_output(line))).text
    start = max(min(column - _MOST_LINE_BYTES // 3, len(line) - _MOST_LINE_BYTES), 0)
    stop = start + _MOST_LINE_BYTES
    shown = line[start:stop].decode(errors="replace").replace("\0", "\ufffd")
    return ("…" if start else "") + shown + ("…" if stop < len(line) else "")
