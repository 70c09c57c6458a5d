"""Apprise's services. Only the child process imports this."""

import logging
import re
from typing import Any

import apprise
from apprise.plugins import url_to_dict

from afterchat.content.notifying import faults, layout
from afterchat.content.notifying.faults import FORMS, Unusable

# For other people than the owner. These use nothing but the network, and none of these parameters names a file.
_SCHEMES = (
    *("ntfy", "ntfys", "tgram", "telegram", "slack", "discord", "gchat", "mmost", "mmosts", "matrix", "matrixs"),
    *("pover", "gotify", "gotifys", "mailto", "mailtos", "json", "jsons", "form", "forms"),
)
_PARAMETERS = {
    *("user", "pass", "password", "token", "key", "auth", "mode", "port", "verify", "method", "format"),
    *("to", "cc", "bcc", "from", "name", "reply", "smtp", "channel", "channels", "team", "botname", "topic", "thread"),
    *("priority", "sound", "silent", "preview", "image", "click", "tags", "xtags"),
}


class Service:
    def __init__(self, parsed: dict[str, Any]) -> None:
        # A redirect turns a POST into a GET, whose success would pass for a delivery.
        asset = apprise.AppriseAsset(
            app_id="Afterchat", app_desc="Afterchat", image_url_mask="", image_url_logo="", http_redirects=False
        )
        self.scheme = parsed["schema"]
        plugin = apprise.Apprise.instantiate({"rto": faults.ANSWER_S, **parsed}, asset=asset)
        if plugin is None:
            raise Unusable(f"that {self.scheme}:// address is incomplete, or its service cannot be used here. {FORMS}")
        self.plugin = plugin
        self.name = str(plugin.service_name)

    def send(self, message: dict[str, Any]) -> None:
        listener = faults.Listener()
        logging.getLogger("apprise").addHandler(listener)
        body = layout.body(message["items"], message["more"], message["url"], layout.escape_for(self.scheme))
        is_sent = self.plugin.notify(
            body=body,
            title=message["title"],
            body_format=apprise.NotifyFormat.TEXT,
            overflow=apprise.OverflowMode.SPLIT,
        )
        if not is_sent:
            raise Unusable(listener.why)


def find(url: str, *, is_owners: bool) -> Service:
    if not (is_owners or url.partition("://")[0].lower() in ("https", *_SCHEMES)):
        raise Unusable(f"only the owner may use that kind of address. Yours may be https, {', '.join(_SCHEMES)}")
    parsed = url_to_dict(url)  # type: ignore[no-untyped-call]
    if not parsed:
        raise Unusable(f"that is not a whole address of a service that Apprise knows. {FORMS}")
    if not is_owners:
        _require_harmless(parsed)
    return Service(parsed)


def _require_harmless(parsed: dict[str, Any]) -> None:
    # Those with a sign are the request's own headers and fields.
    names = {name for name in parsed.get("qsd") or () if not re.match("[-+: ]", name)}
    if parsed["schema"] not in _SCHEMES or not names <= _PARAMETERS:
        listed = ", ".join(sorted(_PARAMETERS))
        raise Unusable(f"only the owner may use that service or one of those parameters. Yours may be {listed}")
