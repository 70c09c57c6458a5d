"""Which variables hold secrets, by their names and values: in an environment, a command or an env file."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|TOKENS?(?![A-Z])"
    r"|(API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE)_?KEYS?(?![A-Z])"
    r"|(?<![A-Z])(PASS|PW|PAT|AUTH|AUTHORIZATION|DSN|COOKIE|JWT|SALT|WEBHOOK)(?![A-Z])|_PWD"
)
# STRIPE_KEY is a secret and SORT_KEY is not. Only the value tells them apart.
_ANY_KEY = re.compile(r"KEYS?(?![A-Z])")
# These say where a secret is, or how it is used.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|BACKEND|HELPER|HOST|PREFIX)$"
    r"|^GIT_CONFIG_KEY_|^AFTERCHAT_HARNESS_KEY$|PUBLIC"
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]{0,200}+:([^/\s]{1,500})@")
_NAMED_PASSWORD = re.compile(r"(?i)(?:password|pwd)=([^\s;&]{1,500})")
# A bare value that a bracket follows is a call or an index, in a program that the command holds.
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{1,100}+)=(?:"([^"$`\n]+)"|'([^'\n]+)'|([^\s;&|'"`$()\[]++)(?![(\[]))""")
_ENV_FILE = re.compile(r"\.env(\.(?!example|sample|template|dist|default)[\w.]+)?|[\w.-]+\.env")
_PATH = re.compile(r"~?(/[\w.-]{1,30}){2,}/?")
_PLACEHOLDER = re.compile(r"\$[A-Z_][A-Z\d_]*|\$[{(].*|\{.*\}|<.*>|%\w+%|\*+")
# A development password such as `postgres` would be masked wherever that word is printed.
_ORDINARY_WORD = re.compile(r"[a-z]{0,9}|[A-Z]{0,9}|[A-Z][a-z]{0,8}|[\d.]{0,7}")
_WORD = r"(?:[A-Za-z][a-z]{0,13}(?:[A-Z][a-z]{1,13})?+(?:[A-Z][a-z]{2,13})*+|[A-Z]{1,14}|v?\d{1,4})"
_WORDS = re.compile(rf"{_WORD}(?:[_./:,-]{_WORD}){{0,20}},?")
_TWO_WORDS = re.compile(rf"{_WORD}(?:[_.-]{_WORD})?")
_SHORTEST = 6
_LARGEST_ENV_FILE = 1024 * 1024


def secret_values(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret(name, value):
            yield value
        # A database's address, or a proxy's, under any name.
        for password in _URL_PASSWORD.findall(value) + _NAMED_PASSWORD.findall(value):
            yield from filter(is_real_password, {password, unquote(password)})


def assigned_secrets(command: str) -> Iterator[str]:
    for start, end in assigned_spans(command):
        yield from {command[start:end], unquote(command[start:end])}


def assigned_spans(command: str) -> Iterator[tuple[int, int]]:
    """Where a command has a secret, as `NAME=value` or as the password of a URL."""
    for match in _URL_PASSWORD.finditer(command):
        if is_real_password(match[1]):
            yield match.span(1)
    for match in _ASSIGNMENT.finditer(command):
        name = match[1]
        start, end = match.span(match.lastindex or 0)
        value = command[start:end]
        # Such as `token=self.token`, in a program that the command holds.
        is_code = not name.isupper() and not name.startswith("-") and is_words(value)
        if is_secret(name, value) and not is_code:
            yield start, end
        for inner in _NAMED_PASSWORD.finditer(command, start, end):
            if is_real_password(inner[1]):
                yield inner.span(1)


def in_env_file(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each secret with the number of its line."""
    from dotenv.parser import parse_stream

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_LARGEST_ENV_FILE)
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string
        blank_lines = source.removesuffix(source.lstrip()).count("\n")
        # A shell reads some lines differently, and one that is commented out still holds its password.
        values = {*secret_values({binding.key or "": binding.value or ""}), *assigned_secrets(source)}
        yield from ((binding.original.line + blank_lines, value) for value in sorted(values))


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    if not is_secret_name(name) or not _may_be_secret(value):
        return False
    return bool(_SECRET_NAME.search(_normalised(name))) or not is_words(value)


def is_secret_name(name: str) -> bool:
    name = _normalised(name)
    return bool(_SECRET_NAME.search(name) or _ANY_KEY.search(name)) and not _ABOUT_A_SECRET.search(name)


def is_words(value: str) -> bool:
    """Whether it is like `created_at` or `package-lock.json`, which a text may hold for other reasons."""
    return bool(_WORDS.fullmatch(value))


def is_real_password(value: str) -> bool:
    """Whether a URL's password is more than a development one, such as `shop_test`."""
    return _may_be_secret(value) and not _TWO_WORDS.fullmatch(value)


def _normalised(name: str) -> str:
    return name.upper().replace("-", "_")


def _may_be_secret(value: str) -> bool:
    if len(value) < _SHORTEST or _ORDINARY_WORD.fullmatch(value) or _PLACEHOLDER.fullmatch(value):
        return False
    is_path = bool(_PATH.fullmatch(value)) and value.startswith(("~", "/home/", "/Users/", "/etc/", "/run/", "/var/"))
    return not is_path
