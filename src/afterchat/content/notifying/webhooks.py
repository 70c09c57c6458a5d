"""A plain webhook, which gets the message as JSON."""

import re
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx2

from afterchat import __version__
from afterchat.content import addresses
from afterchat.content.notifying import faults, guard
from afterchat.content.notifying.faults import FORMS, Unusable

# These want a body of their own, and Apprise knows them by their https:// addresses.
_OF_A_SERVICE = re.compile(
    r"https://(hooks\.slack\.com/services|discord(app)?\.com/api/webhooks|ntfy\.sh|chat\.googleapis\.com)/", re.I
)


def is_plain(url: str) -> bool:
    return url.lower().startswith(("http://", "https://")) and not _OF_A_SERVICE.match(url)


class Webhook:
    name = "webhook"

    def __init__(self, url: str, *, is_owners: bool, allowed: Sequence[str]) -> None:
        _require_a_host(url, is_owners=is_owners, allowed=allowed)
        self.url = url
        self.uses_proxies = is_owners and not addresses.is_loopback(urlsplit(url).hostname)

    def send(self, message: dict[str, Any]) -> None:
        headers = {"User-Agent": f"Afterchat/{__version__}"}
        verify = self.url.lower().startswith("https:") and httpx2.create_ssl_context()
        client = httpx2.Client(headers=headers, verify=verify, trust_env=self.uses_proxies, timeout=faults.ANSWER_S)
        with client, client.stream("POST", self.url, json=message) as response:
            if not response.is_success:
                raise Unusable(faults.of_a_status(response.status_code))


def _require_a_host(url: str, *, is_owners: bool, allowed: Sequence[str]) -> None:
    """Refuse at once what could never be sent to. The guard decides on names, each time that they are used."""
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        host = ""
    if not host:
        raise Unusable(f"that address has no valid host and port. {FORMS}")
    if not (is_owners or addresses.is_allowed(host, port, allowed)) and _is_plainly_private(host):
        raise Unusable(guard.NOT_PUBLIC)


def _is_plainly_private(host: str) -> bool:
    try:
        return not addresses.is_public(str(ip_address(host)))
    except ValueError:
        return host == "localhost"
