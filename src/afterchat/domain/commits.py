"""Commits as people write and read them."""

import re

_HASH = re.compile(r"[0-9a-f]{7,64}", re.IGNORECASE | re.ASCII)
_SHORTEST = 7
_WITH_LINES = re.compile(r"(.+?)(?::|#L)([0-9]{1,9})(?:-L?([0-9]{1,9})|:[0-9]{1,9})?:?", re.DOTALL)
# Such as Signed-off-by. They would make every commit match a name.
_SIGNATURE = re.compile(r"^(?:[\w-]+-by|change-id|cc): .*\n?", re.IGNORECASE | re.MULTILINE)


def is_hash(text: str) -> bool:
    """Whether it may be a commit's hash, or the start of one."""
    return bool(_HASH.fullmatch(text))


def short(commit: str, among: int) -> str:
    """Abbreviate a hash as git does, to more digits in a larger history."""
    return commit[: max(_SHORTEST, (among.bit_length() + 1) // 2)]


def split_message(message: str) -> tuple[str, str]:
    """Give the subject and the body."""
    subject, _, body = message.strip().partition("\n")
    return subject.strip(), body.strip("\r\n")


def without_signatures(body: str) -> str:
    return _SIGNATURE.sub("", body).strip()


def split_lines(place: str) -> tuple[str, tuple[int, int] | None]:
    """Part `PATH:LINE` or `PATH:FIRST-LAST` into the path and its first and last line. A column is ignored."""
    if not (match := _WITH_LINES.fullmatch(place)):
        return place, None
    first = int(match[2])
    last = int(match[3] or first)
    return match[1], (min(first, last), max(first, last))
