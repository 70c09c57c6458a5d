"""A project's repository: the address that is cloned, and the usual names of its main branch."""

import re
from urllib.parse import urlsplit

USUAL_MAIN_BRANCHES = ("main", "master", "trunk", "develop", "development", "dev")
_SCHEMES = ("https", "http", "ssh", "git")
_HOST = r"(?:[a-zA-Z0-9][\w.-]*|\[[0-9a-fA-F:]+\])"
_USER = r"[a-zA-Z0-9_][\w.-]*"
# One letter before the colon is a drive, and a second colon names a program that git would run.
_SCP = re.compile(rf"(?![a-zA-Z]:|file:)(?:{_USER}@)?({_HOST}):(?![:-]|//)([^@?#]+)")


def clone_address(url: str) -> str | None:
    """Give the address without any password or token. None if another machine could not clone from it."""
    url = url.strip()
    if not url.isprintable():
        return None
    if "://" not in url:
        return url if _SCP.fullmatch(url) else None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2]
    # An @ further on is the end of a password that had a slash or a question mark in it.
    rest = url.partition("://")[2].removeprefix(parts.netloc)
    has_stray_password = "@" in (rest if ":" in parts.netloc else rest.replace("/@", ""))
    if parts.scheme not in _SCHEMES or not re.fullmatch(rf"{_HOST}(:[0-9]+)?", host) or has_stray_password:
        return None
    if not parts.path.strip("/"):
        return None
    # Over HTTP the user is often the token. Over ssh it is the account, which is needed.
    is_account = parts.scheme == "ssh" and re.fullmatch(_USER, parts.username or "")
    user = f"{parts.username}@" if is_account else ""
    return f"{parts.scheme}://{user}{host}{parts.path}"


def over_https(address: str) -> str | None:
    """Give the address at which a forge serves an ssh address's repository. None for any other kind."""
    if scp := _SCP.fullmatch(address):
        return f"https://{scp[1]}/{scp[2].lstrip('/')}"
    parts = urlsplit(address)
    return f"https://{parts.hostname}{parts.path}" if parts.scheme == "ssh" else None
