"""Which of an environment's variables hold secrets, by their names and values."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|(TOKEN|KEY)S?(?![A-Z])"
    r"|(?<![A-Z])(PASS|PW|PAT|AUTH|AUTHORIZATION|DSN|COOKIE|JWT|SALT|WEBHOOK)(?![A-Z])|_PWD"
)
# These say where a secret is, or how it is used.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|ID|NAME|USER|USERNAME|TYPE|MODE|METHOD|PROVIDER|BACKEND|HELPER|HOST|PREFIX)$"
    r"|^GIT_CONFIG_KEY_|^AFTERCHAT_HARNESS_KEY$|PUBLIC"
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]{0,200}:([^/\s]{1,500})@")
_NAMED_PASSWORD = re.compile(r"(?i)(?:password|pwd)=([^\s;&]{1,500})")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{1,100}+)=(?:"([^"$\n]+)"|'([^'\n]+)'|([^\s;&|'"$]+))""")
_ENV_FILE = re.compile(r"\.env(\.(?!example|sample|template|dist|default)[\w.]+)?|[\w.-]+\.env")
_PATH = re.compile(r"~?(/[\w.-]{1,30}){2,}/?")
# A development password such as `postgres` would be masked wherever that word is printed.
_ORDINARY_WORD = re.compile(r"[a-z]{0,9}|[A-Z]{0,9}|[A-Z][a-z]{0,8}|[\d.]{0,7}")
_SHORTEST = 6


def secret_values(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret(name, value):
            yield value
        # A database's address, or a proxy's, under any name.
        for password in _URL_PASSWORD.findall(value) + _NAMED_PASSWORD.findall(value):
            yield from filter(_may_be_secret, {password, unquote(password)})


def assigned_secrets(text: str) -> Iterator[str]:
    """The same for the `NAME=value` in a command or an env file."""
    yield from secret_values({"": text})
    for name, *values in _ASSIGNMENT.findall(text):
        yield from secret_values({name: "".join(values)})


def is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name))


def is_secret(name: str, value: str) -> bool:
    return is_secret_name(name) and _may_be_secret(value)


def is_secret_name(name: str) -> bool:
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _may_be_secret(value: str) -> bool:
    if len(value) < _SHORTEST or _ORDINARY_WORD.fullmatch(value):
        return False
    is_path = bool(_PATH.fullmatch(value)) and value.startswith(("~", "/home/", "/Users/", "/etc/", "/run/", "/var/"))
    return not is_path
