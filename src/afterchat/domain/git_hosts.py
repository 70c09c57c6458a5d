"""The host that a git credential is for. It is stored as `host` or `host:port`, after `http://` if so declared."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

_PLAIN = "http://"
_NAME = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9_])?")
# As in git@github.com:shop/shop.git.
_LIKE_SCP = re.compile(r"(?:[\w.-]+@)?([\w.-]+):(?!\d*(?:/|$))[^@]*")
# It does not repeat what was given, which may hold the secret.
_ADVICE = "name one host, such as github.com or git.example.com:8443, or paste a repository's address."


def declared(text: str) -> str:
    """Give the stored form of a host, or of the host in a repository's address."""
    text = text.strip()
    if like_scp := _LIKE_SCP.fullmatch(text):
        text = like_scp[1]
    try:
        address = urlsplit(text if "://" in text else f"https://{text}")
        port = None if address.scheme == "ssh" else address.port
        host = (address.hostname or "").encode("idna").decode()
        is_named = bool(_NAME.fullmatch(host)) or ("%" not in host and bool(ip_address(host)))
    except ValueError:
        raise ValueError(_ADVICE) from None
    if not is_named or port == 0 or address.scheme not in ("https", "http", "ssh"):
        raise ValueError(_ADVICE)
    if address.password is not None:
        raise ValueError("leave the password out of the address. The secret goes apart.")
    is_plain = address.scheme == "http"
    host = f"[{host}]" if ":" in host else host
    if port not in (None, 80 if is_plain else 443):
        host = f"{host}:{port}"
    return _PLAIN + host if is_plain else host


def authority(stored: str) -> str:
    return stored.removeprefix(_PLAIN)


def origins(stored: str) -> list[str]:
    """List the origins that git may give the secret to. The one to prefer comes first."""
    host = authority(stored)
    if stored.startswith(_PLAIN):
        return [stored, f"https://{host}"]
    return [f"https://{host}", _PLAIN + host] if is_loopback(host) else [f"https://{host}"]


def is_loopback(host: str) -> bool:
    name = urlsplit(f"//{host}").hostname or ""
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
