"""Replacing secrets in a stream. It stops accidents: what was given a secret can always disguise it."""

import base64
import json
import math
import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from afterchat.content import leaks, variables
from afterchat.content.projection import Projection

MASK = leaks.MASK.encode()
# Anything shorter is found in ordinary text all the time.
SHORTEST = 4
_SHORTEST_PART = 8
# Each is bounded, so that no secret takes long to look through.
_TOKEN = re.compile(rb"[\w+/=.-]{16,200}")
_NAMED = rb"(?i)(?:pass|pwd|token|secret|key|auth)\w{0,40}[\"']?"
_VALUES = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        _NAMED + rb"[ \t=:]{1,20}[\"']?([^\s\"',]{1,500})",
        _NAMED + rb" ?[=:] ?[\"']?([^\r\n\"']{1,500})",
        rb"^[\w .-]{1,80}= ?[\"']?([^\r\n\"']{16,500})",
        rb"://[^/:@\s]{0,200}:([^@\s]{1,500})@",
    )
)
# `base64` breaks its lines, so a long secret is also known by its pieces.
_PIECE, _MOST_IN_PIECES = 12, 600
# Wherever so many bytes stand, one aligned word of 8 lies within them.
_SIEVED_BYTES = 15
# Fewer forms are sooner looked for one by one.
_SIEVED_FROM = 100
# The end of the data, where it may be an unfinished token. A shorter one may be a prompt that waits for an answer.
_OPEN_WORD = re.compile(rb"(?<![\w+/=.-])[\w+/=.-]{12,}+\Z")
_OPEN_URL = re.compile(rb"://[^\s/@]{0,500}+\Z")
_OPEN_TRACE = re.compile(rb"\+ (?:export )?'?\w{1,100}=[^\r\n]{0,2000}+\Z")
_OPEN_KEY = re.compile(rb"-----BEGIN[ A-Z0-9]{0,40}(?:\Z|PRIVATE KEY(?!.*-----END))", re.DOTALL)
_MOST_HELD = 16 * 1024
# Some tokens are known only by the name that stands before them.
_CONTEXT = 200


def forms_of(secret: bytes) -> set[bytes]:
    """A secret as it is, as it is commonly encoded, and those of its parts that may be printed alone."""
    values = [value.strip() for pattern in _VALUES for value in pattern.findall(secret)]
    wholes = {secret.strip(), *(one for one in values if len(one) >= _SHORTEST_PART)}
    parts = {line.strip() for line in secret.splitlines()}
    parts |= {token for token in _TOKEN.findall(secret) if re.search(rb"\d", token)}
    for whole in wholes:
        parts |= {quote(whole, safe="").encode(), json.dumps(whole.decode(errors="replace")).encode()[1:-1]}
        for before in range(3):  # Where it stands in what is encoded, as after `user:` in a header.
            start, end = math.ceil(4 * before / 3), 4 * (before + len(whole)) // 3
            encoded = base64.b64encode(bytes(before) + whole)[start:end]
            parts.add(encoded)
            if len(secret) <= _MOST_IN_PIECES:
                parts |= {encoded[at : at + _PIECE] for at in range(0, len(encoded) - _PIECE + 1, _PIECE)}
    return {one for one in wholes if len(one) >= SHORTEST} | {one for one in parts if len(one) >= _SHORTEST_PART}


class Sieve:
    """Tells in one pass which forms may be in some data. A long secret has thousands."""

    def __init__(self, forms: set[bytes]) -> None:
        long = {form for form in forms if len(form) >= _SIEVED_BYTES}
        self.sieved = sorted(long) if len(long) >= _SIEVED_FROM else []
        self.others = forms.difference(self.sieved)
        self.by_word: dict[int, list[bytes]] = {}
        for form in self.sieved:
            for at in range(8):
                self.by_word.setdefault(int.from_bytes(form[at : at + 8], sys.byteorder), []).append(form)

    def likely(self, data: bytes) -> set[bytes]:
        """Every form of which the data has the first `_SIEVED_BYTES`, or ends in fewer, and some more."""
        if not self.sieved:
            return self.others
        words = self.by_word.keys() & memoryview(data)[: len(data) // 8 * 8].cast("Q")
        # Any one form that begins with such an ending is enough to hold it back.
        nearest = (bisect_left(self.sieved, data[-length:]) for length in range(1, _SIEVED_BYTES))
        return self.others.union(*(self.by_word[word] for word in words), *(self.sieved[at : at + 1] for at in nearest))


class _TokenMasker:
    """Masks what has the shape of a token, a private key or a URL's password."""

    def __init__(self) -> None:
        self.given = self.held = b""
        self.has_masked = False

    def feed(self, data: bytes, *, is_last: bool) -> bytes:
        text = self.given + self.held + data
        at = len(self.given)
        end = len(text) if is_last else max(_open_end(text), at)
        pieces = []
        for start, stop in _token_spans(text):
            if start >= end or stop <= at:
                continue
            if stop >= end and not is_last and len(text) - start < _MOST_HELD:
                end = max(start, at)  # It may go on.
                break
            pieces += [text[at:start], MASK]
            at = stop
            self.has_masked = True
        end = max(at, end)
        pieces.append(text[at:end])
        # What was masked is no context: its start would be taken for a new token.
        self.given = text[max(end - _CONTEXT, at if len(pieces) > 1 else 0) : end]
        self.held = text[end:]
        return b"".join(pieces)


def _token_spans(text: bytes) -> list[tuple[int, int]]:
    """Find the tokens, also those that colour codes split, as grep's do. Spans that overlap are one."""
    spans = list(leaks.spans_in_output(text))
    if b"\x1b" in text:
        seen = Projection(text)
        spans += [seen.span(*span) for span in leaks.spans_in_output(seen.text)]
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined


def _open_end(text: bytes) -> int:
    """Where the text may end in the middle of a secret, or else its length."""
    end = _open_end_as_it_is(text)
    if b"\x1b" in text[-_MOST_HELD:]:
        seen = Projection(text[-_MOST_HELD:])
        if open_bytes := len(seen.text) - _open_end_as_it_is(seen.text):
            end = min(end, len(text) - len(seen.filled) + seen.place_of_last(open_bytes))
    return end


def _open_end_as_it_is(text: bytes) -> int:
    patterns = [_OPEN_KEY, _OPEN_URL, _OPEN_TRACE]
    if not text.endswith(b".."):  # Dots that show progress.
        patterns.append(_OPEN_WORD)
    found = (pattern.search(text, max(len(text) - _MOST_HELD, 0)) for pattern in patterns)
    return min((match.start() for match in found if match), default=len(text))


class Masker:
    """Masks the given secrets, and with `tokens` also those that are known by their shape."""

    def __init__(self, secrets: Iterable[bytes], *, tokens: bool = False) -> None:
        self.tokens = _TokenMasker() if tokens else None
        self.sieve = Sieve(set[bytes]().union(*map(forms_of, secrets)))
        self.held = b""
        self.has_masked = False
        # So many of the held bytes belong to a secret whose mask has been given.
        self.covered = 0

    def feed(self, data: bytes) -> bytes:
        """Mask more data. What may be the start of a secret is held back until what follows tells."""
        data = self.held + data
        forms = self.sieve.likely(data)
        end = min((start_of(form, data) for form in forms), default=len(data))
        return self._without_tokens(self._release(data, forms, end), is_last=False)

    def at_a_pause(self) -> bytes:
        """Give what was held back only in case more followed at once."""
        return b""

    def rest(self) -> bytes:
        data = self._release(self.held, self.sieve.likely(self.held), len(self.held))
        return self._without_tokens(data, is_last=True)

    def _without_tokens(self, data: bytes, *, is_last: bool) -> bytes:
        if not self.tokens:
            return data
        data = self.tokens.feed(data, is_last=is_last)
        self.has_masked |= self.tokens.has_masked
        return data

    def _release(self, data: bytes, forms: set[bytes], end: int) -> bytes:
        pieces = []
        at = self.covered
        for start, stop in sorted(span for form in forms for span in spans_of(form, data) if span[0] < end):
            if start >= at:
                pieces += [data[at:start], MASK]
            at = max(at, stop)
            self.has_masked = True
        self.held = data[end:]
        self.covered = max(at - end, 0)
        return b"".join([*pieces, data[at:end]])


def spans_of(form: bytes, data: bytes) -> Iterable[tuple[int, int]]:
    at = -1
    while (at := data.find(form, at + 1)) >= 0:
        yield at, at + len(form)


def start_of(form: bytes, data: bytes) -> int:
    """Where the data ends in the form's beginning, or else its end."""
    at = max(len(data) - len(form), -1)
    while (at := data.find(form[:1], at + 1)) >= 0:
        if form.startswith(memoryview(data)[at:]):
            return at
    return len(data)


def secrets_in(environment: Mapping[str, str]) -> list[bytes]:
    return [value.encode(errors="replace") for value in variables.secret_values(environment)]


def secrets_in_commands(*commands: str) -> list[bytes]:
    return [value.encode(errors="replace") for command in commands for value in variables.assigned_secrets(command)]


def secrets_in_env_files(folder: Path) -> list[bytes]:
    """Read a folder's env files, which frameworks load by themselves, outside our own environment."""
    secrets = []
    for file in folder.glob("*.env*"):
        with suppress(OSError):
            if variables.is_env_file(file.name) and file.is_file():
                secrets += [value.encode(errors="replace") for _, value in variables.in_env_file(file)]
    return secrets


def scrubbed(text: str, environment: Mapping[str, str]) -> str:
    """What a program with this environment has printed, made fit to be stored."""
    return masked(text, secrets_in(environment), tokens=True)


def shown_command(command: str) -> str:
    """A command as it may be stored: without tokens, or the passwords that it sets."""
    return masked(command, secrets_in_commands(command), tokens=True)


def masked(text: str, secrets: Iterable[bytes], *, tokens: bool = False) -> str:
    masker = Masker(secrets, tokens=tokens)
    return (masker.feed(text.encode(errors="replace")) + masker.rest()).decode(errors="replace").replace("\0", "")
