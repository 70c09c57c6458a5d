"""Refs: the short names by which everything is addressed."""

import re
from dataclasses import dataclass

from afterchat.domain.vocabulary import RecordType

GLOBAL = "GLOBAL"
ALL = "ALL"
RESERVED_KEYS = ("WS", "CRED", "RN", ALL)

KEY = r"[A-Z][A-Z0-9]{1,9}"
OBJECT_ID = r"[0-9a-f]{40}(?:[0-9a-f]{24})?"
ACTOR_NAME = r"[a-z0-9][a-z0-9._-]{0,63}"
_LETTERS: dict[RecordType, str] = {"task": "", "note": "N", "file": "F"}
_TYPES = {letter: record_type for record_type, letter in _LETTERS.items()}
_NUMBER = r"[1-9][0-9]{0,8}"
_REF = re.compile(rf"({KEY})-([NF]?)({_NUMBER})(?:\.({_NUMBER}))?", re.IGNORECASE | re.ASCII)
_ISSUE = re.compile(rf"(?:(?:[\w.-]+/)?[\w.-]+)?#{_NUMBER}", re.ASCII)
# A hyphen on either side makes it part of a longer name, such as a branch's.
MENTION = re.compile(rf"(?<![A-Z0-9])(?<![A-Z0-9]-){KEY}-[NF]?{_NUMBER}(?!-?[A-Z0-9])", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Ref:
    project: str
    type: RecordType
    number: int
    entry: int | None = None

    @property
    def record(self) -> str:
        return f"{self.project}-{_LETTERS[self.type]}{self.number}"


def parse(text: str) -> Ref | None:
    if not (match := _REF.fullmatch(text.strip())):
        return None
    key, letter, number, entry = match.groups()
    return Ref(key.upper(), _TYPES[letter.upper()], int(number), int(entry) if entry else None)


def is_issue(text: str) -> bool:
    """Whether it names an issue of a tracker: #432, shop#432 or acme/shop#432."""
    return _ISSUE.fullmatch(text.strip()) is not None and not parse(text.partition("#")[0])


def is_key(text: str) -> bool:
    return re.fullmatch(KEY, text, re.IGNORECASE | re.ASCII) is not None


def mentioned(text: str) -> set[str]:
    return {ref.upper() for ref in MENTION.findall(text)}
