"""Citations: a file's ref with a member, a range, or both, as in `SHOP-F4:logs/a.log#L1-9`."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, unquote

from afterchat.domain.refs import KEY
from afterchat.domain.vocabulary import quoted

Unit = Literal["L", "p"]
NOUNS: dict[Unit, str] = {"L": "line", "p": "page"}
# The one spelling that is stored and shown.
RANGE = r"[Lp][0-9]+(?:-[0-9]+)?|L[0-9]+B[0-9]+-[0-9]+"

_FILE = rf"{KEY}-F[1-9][0-9]{{0,8}}"
_N = r"([0-9]{1,12})"
_RANGE = rf"(L|p|page=?){_N}(?:B{_N}-{_N}|(?:[-–—]|\.\.)[Lp]?{_N})?"
_FLAGS = re.IGNORECASE | re.ASCII
_WHOLE = re.compile(rf"({_FILE})(?::(.+?))?(?:#{_RANGE})?", _FLAGS)
_MEMBER = rf"(?:(?!{_FILE}[:#])[^#\n]){{1,1500}}+"
IN_TEXT = re.compile(rf"(?<![A-Z0-9])(?<![A-Z0-9]-)({_FILE})(?::({_MEMBER}))?#{_RANGE}(?![A-Z0-9])", _FLAGS)
_ASKED = re.compile(rf"#?[Lp]?{_N}?\s*(?:(-|–|\.\.|:|,|to)\s*[Lp]?(?:{_N}|end|\$)?)?", _FLAGS)
# What would end a citation in a sentence, a list or a Markdown link.
_ESCAPED = re.compile(r"""[\s#%,;"'`<>()\[\]]""")


@dataclass(frozen=True)
class Range:
    unit: Unit
    # A negative one counts from the end.
    first: int
    # None for all the rest.
    last: int | None
    # The first and last byte counted from the start of a line that is too long to read whole.
    bytes: tuple[int, int] | None = None

    def __str__(self) -> str:
        if self.bytes:
            return f"{self.unit}{self.first}B{self.bytes[0]}-{self.bytes[1]}"
        return f"{self.unit}{self.first}" + ("" if self.last == self.first else f"-{self.last}")


@dataclass(frozen=True)
class Citation:
    file: str
    # As it was written. `members` has its readings.
    member: str = ""
    range: Range | None = None

    def __str__(self) -> str:
        return self.file + (f":{self.member}" if self.member else "") + (f"#{self.range}" if self.range else "")

    @property
    def has_place(self) -> bool:
        return bool(self.member or self.range)

    @property
    def may_be_prose(self) -> bool:
        """Whether its member has a space or a bracket. Then it is a citation only if there is such a member."""
        return bool(_ESCAPED.search(self.member.replace("%", "")))

    @property
    def members(self) -> list[str]:
        return list(dict.fromkeys([unquote(self.member).replace("\0", ""), self.member]))


def place(member: str, where: Range | None = None) -> str:
    """Write the part of a citation that follows the file's ref."""
    return str(Citation("", _ESCAPED.sub(lambda found: quote(found[0], safe=""), member), where))


def parse(text: str) -> Citation | None:
    return _citation(match) if (match := _WHOLE.fullmatch(text.strip())) else None


def in_text(text: str) -> set[Citation]:
    return {_citation(match) for match in IN_TEXT.finditer(text)} if "#" in text else set()


def _citation(match: re.Match[str]) -> Citation:
    file, member, unit, first, from_byte, to_byte, last = match.groups()
    where = None
    if unit:
        within = (int(from_byte), int(to_byte)) if from_byte else None
        where = Range("L" if unit in "Ll" else "p", int(first), int(last or first), within)
    return Citation(file.upper(), member or "", where)


def asked(unit: Unit, text: str) -> Range:
    """Parse a range that is given as an argument."""
    written = re.sub(r"(?i)^(?:last|tail)\s*", "-", text.strip().strip("[]").strip())
    if (match := _ASKED.fullmatch(written)) and (match[1] or match[3]):
        first, joiner, last = match.groups()
        if first:
            return Range(unit, int(first), None if joiner and not last else int(last or first))
        return Range(unit, -int(last), None) if joiner in "-–" else Range(unit, 1, int(last))
    raise ValueError(f"{quoted(text)} is not a range. Write 10, 10-20, 10- for the rest, or -20 for the last twenty.")
