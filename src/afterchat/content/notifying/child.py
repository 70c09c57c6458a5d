"""The process that uses an address. It reads one request from standard input, and prints the answer."""

import json
import os
import sys
import threading
from typing import TYPE_CHECKING, Any

from afterchat.content.notifying import guard, webhooks
from afterchat.content.notifying.faults import Unusable, described
from afterchat.domain import limits
from afterchat.system import processes

if TYPE_CHECKING:
    from afterchat.content.notifying.services import Service


def _service(url: str, is_owners: bool, allowed: list[str]) -> "webhooks.Webhook | Service":
    if webhooks.is_plain(url):
        return webhooks.Webhook(url, is_owners=is_owners, allowed=allowed)
    # Apprise loads all of its plugins, which a webhook need not wait for.
    from afterchat.content.notifying import services

    return services.find(url, is_owners=is_owners)


def _answer(url: str, message: dict[str, Any] | None, is_owners: bool, allowed: list[str]) -> dict[str, str]:
    if not is_owners:
        guard.allow_only_public_hosts(allowed)
    try:
        service = _service(url, is_owners, allowed)
        if message:
            service.send(message)
    except Unusable as error:
        return {"error": str(error)}
    except Exception as error:  # noqa: BLE001  Its text may quote the address.
        return {"error": described(error)}
    return {"service": service.name}


def main() -> None:
    # The parent keeps the time too, but it may be killed first.
    timer = threading.Timer(limits.NOTIFY_SEND_S + 1, os._exit, [1])
    timer.daemon = True
    timer.start()
    # A server may answer without end.
    processes.limit_this_one(limits.EXTRACTION_MEMORY, limits.NOTIFY_SEND_S)
    print(json.dumps(_answer(**json.load(sys.stdin))))


if __name__ == "__main__":
    main()
