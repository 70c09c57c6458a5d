"""Finding tokens and private keys by their shape. The patterns are Kingfisher's, and a few of our own."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, AnyStr, NamedTuple

from afterchat import config
from afterchat.content import variables

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "***"
# Kingfisher does not know our tokens. It reports an AWS key only beside its secret, and the others only whole.
# Each begins with fixed letters, which the regex engine skips to.
_OWN_SHAPES = {
    "afterchat-token": re.compile(rb"(af[cero]_[\w-]{32,200})"),
    "aws-access-key": re.compile(rb"(A[KS]IA[A-Z2-7]{16})\b"),
    "model-provider-api-key": re.compile(rb"(sk-(?:(?:ant|proj|svcacct|or)-|(?=[A-Za-z0-9]{32}))[\w-]{32,400})"),
    "private-key": re.compile(
        rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[A-Z][\w-]{2,20}: .{1,80}+){1,40}"
        rb"([A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=]|(?:\s|\\[rn]){1,20}+(?=[A-Za-z0-9+/=]{4,}+[\r\n\\]|[A-Za-z0-9+/]{40})){0,16000}+)"
    ),
}
_URL_PASSWORD = re.compile(rb"://[^/:@\s]{0,200}+:(?![$%{<*])([^/\s'\"]{1,500})@")
# What `set -x` prints for a variable that a script sets.
_TRACED = re.compile(rb"\+ (?:export )?'?(\w{1,100})='?([^'\r\n]{1,2000})")
_PLACEHOLDER = re.compile(rb"(?i)example|redacted|your[_-]|xxxxx")
_FEWEST_DIFFERENT = 8

_LONG_WORD = re.compile(rb"[\w+/=~-]{16,}")
# Looking for a run of one letter is several times as fast as that pattern.
_WORDS_TO_W = bytes(ord("w" if _LONG_WORD.match(bytes([byte]) * 16) else " ") for byte in range(256))
_SWITCH = re.compile(rb"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_CAPITALS = re.compile(rb"[A-Z\d]{16}")
_HASH = re.compile(rb"(?:^|(?<=[/=]))(?:[\da-f]{40}|[\da-f]{64}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?=/|$)")
_NAMES_A_SECRET = re.compile(rb"(?i)key|token|secret|pass|auth")
# Past this, the scanner is quicker than looking for a reason to load it.
_LARGE = 1024 * 1024
_PIECE, _OVERLAP = 4 * 1024 * 1024, 16 * 1024


class Leak(NamedTuple):
    # The name of its pattern, such as `github-pat`.
    kind: str
    start: int
    end: int


def find(text: bytes) -> list[Leak]:
    """Find the secrets, in order and each once."""
    # Every secret has one, and most texts have none.
    if b"w" * 16 not in text.translate(_WORDS_TO_W):
        return []
    leaks: list[Leak] = []
    for leak in sorted([*_by_own_shapes(text), *_by_scanner(text)], key=lambda one: (one.start, -one.end)):
        secret = text[leak.start : leak.end]
        if len(set(secret)) < _FEWEST_DIFFERENT or _PLACEHOLDER.search(secret):
            continue
        if leaks and leak.start < leaks[-1].end:
            leaks[-1] = leaks[-1]._replace(end=max(leak.end, leaks[-1].end))
        else:
            leaks.append(leak)
    return leaks


def in_file(path: Path) -> Iterator[Leak]:
    """Find a file's secrets. One that lies across two pieces may come twice, the second time whole."""
    covered = 0
    for offset, piece in pieces_of(path):
        for leak in find(piece):
            if offset + leak.end > covered:
                covered = offset + leak.end
                yield Leak(leak.kind, offset + leak.start, covered)


def pieces_of(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield a file's pieces with their offsets. They overlap, so that every secret is whole in one."""
    with path.open("rb") as file:
        offset = 0
        while piece := file.read(_PIECE + _OVERLAP):
            yield offset, piece
            offset = file.seek(offset + _PIECE)


def hidden(text: str) -> str:
    """The text with a mask in place of each secret."""
    data = text.encode(errors="replace")
    spans = [(leak.start, leak.end) for leak in find(data)]
    return with_masks(data, spans, MASK.encode()).decode(errors="replace") if spans else text


def with_masks(text: AnyStr, spans: Iterable[tuple[int, int]], mask: AnyStr) -> AnyStr:
    pieces: list[AnyStr] = []
    at = 0
    for start, end in sorted(spans):
        if start >= at:
            pieces.append(text[at:start])
        at = max(at, end)
    pieces.append(text[at:])
    return mask.join(pieces)


def hidden_within(value: Any, hide: Callable[[str], str] = hidden) -> Any:
    """Mask all the texts in a JSON value."""
    if isinstance(value, list):
        return [hidden_within(item, hide) for item in value]
    if isinstance(value, dict):
        return {name: hidden_within(item, hide) for name, item in value.items()}
    return hide(value) if isinstance(value, str) else value


def spans_in_output(text: bytes) -> Iterator[tuple[int, int]]:
    """What to mask in a program's output, where a false alarm costs little. So any password in a URL counts."""
    yield from ((leak.start, leak.end) for leak in find(text))
    yield from (match.span(1) for match in _URL_PASSWORD.finditer(text))
    yield from _traced(text)


def passwords_in_output(text: bytes) -> Iterator[tuple[int, int]]:
    """Find the passwords that are known only by where they stand, but not those of development."""
    for match in _URL_PASSWORD.finditer(text):
        if variables.is_real_password(match[1].decode(errors="replace")):
            yield match.span(1)
    yield from _traced(text)


def _traced(text: bytes) -> Iterator[tuple[int, int]]:
    for match in _TRACED.finditer(text):
        if variables.is_secret(match[1].decode(), match[2].decode(errors="replace")):
            yield match.span(2)


def _by_own_shapes(text: bytes) -> Iterator[Leak]:
    for kind, pattern in _OWN_SHAPES.items():
        for match in pattern.finditer(text):
            # Base64 holds every run of letters sooner or later.
            before = text[max(match.start() - 2, 0) : match.start()]
            is_in_a_word = before[-1:].isalnum() and before not in (b"\\n", b"\\r", b"\\t")
            if not is_in_a_word and _looks_random(match[1]):
                yield Leak(kind, *match.span(1))


def _by_scanner(text: bytes) -> Iterator[Leak]:
    if len(text) < _LARGE and not _has_a_candidate(text):
        return
    # It takes bytes with NULs or a byte order mark for UTF-16, and would then count in other units.
    for finding in _scanner().scan(b" " + text.replace(b"\0", b" ")):
        start, end = finding.location["start_offset"] - 1, finding.location["end_offset"] - 1
        if finding.visible and any(map(_looks_random, _LONG_WORD.findall(text, start, end))):
            yield Leak(re.sub(r"^.*/|^\w+\.|\.\d+$", "", finding.rule_id), start, end)


def _has_a_candidate(text: bytes) -> bool:
    """Whether the scanner is worth its third of a second to load. Words and commits' hashes are not."""
    for match in _LONG_WORD.finditer(text):
        without_hashes, hashes = _HASH.subn(b"", match[0])
        if _looks_random(without_hashes):
            return True
        if hashes and _looks_random(match[0]) and _NAMES_A_SECRET.search(text, max(match.start() - 80, 0), match.end()):
            return True
    return False


def _looks_random(word: bytes) -> bool:
    return len(_SWITCH.findall(word)) >= 3 or bool(_CAPITALS.search(word))


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=config.cache_folder() / "secret-patterns"), base64=False)
