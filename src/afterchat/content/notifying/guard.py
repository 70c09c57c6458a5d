"""The rules for fetching URLs, held on every connection that this process makes, by whichever library.

The address is checked as the socket connects. So it holds after a redirect, and when a name's address changes.
"""

import socket
import sys
from collections.abc import Sequence
from typing import Any

from afterchat.content import addresses

NOT_PUBLIC = "it does not lead to a public address. The owner can allow its host in AFTERCHAT_FETCH_HOSTS"
_SENDING = ("socket.connect", "socket.sendto", "socket.sendmsg")


class NotPublic(OSError):
    pass


def allow_only_public_hosts(allowed: Sequence[str]) -> None:
    """Refuse other connections for the rest of this process's life, but to the hosts that the owner has named."""
    resolve = socket.getaddrinfo
    # What the name that was last looked up resolves to, if the owner has named it.
    named: set[tuple[Any, ...]] = set()

    def resolve_and_note(host: Any, port: Any, *rest: Any, **more: Any) -> Any:
        named.clear()
        answers = resolve(host, port, *rest, **more)
        if isinstance(host, str) and isinstance(port, int) and addresses.is_allowed(host, port, allowed):
            named.update(answer[4][:2] for answer in answers)
        return answers

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _SENDING or arguments[1] is None:
            return
        place = arguments[1]
        if not (isinstance(place, tuple) and (place[:2] in named or addresses.is_public(place[0]))):
            raise NotPublic

    socket.getaddrinfo = resolve_and_note
    sys.addaudithook(check)
