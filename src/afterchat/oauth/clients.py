"""How an app says who it is: by registering, or by the address of a metadata document."""

import json
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from oauth2_provider.cimd import CIMDError
from oauth2_provider.models import Application
from oauth2_provider.settings import oauth2_settings

from afterchat import config
from afterchat.content import fetch
from afterchat.content.addresses import is_loopback
from afterchat.domain.limits import CLIENT_METADATA_BYTES, in_words
from afterchat.errors import AfterchatError, BadArgument, Invalid
from afterchat.text.controls import UNSTORABLE

_FETCH_S = 5
_KEPT_S = 3600
_MOST_REDIRECT_URIS, _URI_CHARS = 10, 500
# The toolkit keeps the reason to itself, and the person who is connecting needs it.
last_fault: ContextVar[str] = ContextVar("last_fault", default="")


def parse_metadata(body: bytes) -> dict[str, Any]:
    """An app's metadata, less what we do not offer: ChatGPT's signed assertion, or Claude's further grant."""
    try:
        metadata = json.loads(body) if len(body) <= CLIENT_METADATA_BYTES else None
    except (ValueError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict):
        raise Invalid(f"The metadata must be a JSON object of at most {in_words(CLIENT_METADATA_BYTES)}.")
    if "authorization_code" not in (_strings(metadata.get("grant_types")) or ["authorization_code"]):
        raise Invalid("grant_types must have authorization_code.")
    uris = [uri for uri in _strings(metadata.get("redirect_uris")) if _is_safe(uri)][:_MOST_REDIRECT_URIS]
    if not uris:
        raise BadArgument("redirect_uris", "redirect_uris must have an https address, or an http one on loopback.")
    name = metadata.get("client_name")
    return {
        "client_id": metadata.get("client_id"),
        # Marks of direction and the like could make one name look like another.
        "client_name": " ".join("".join(filter(str.isprintable, name)).split())[:100] if isinstance(name, str) else "",
        "redirect_uris": uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": _method(metadata),
    }


def _strings(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    return [one for one in value if isinstance(one, str) and not UNSTORABLE.search(one)]


def _is_safe(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
        _ = parts.port
    except ValueError:
        return False
    # A browser reads a backslash or a user name otherwise than the consent page would.
    is_plain = uri.isascii() and uri.isprintable() and not {*" \\#"} & {*uri} and "@" not in parts.netloc
    is_private = parts.scheme != "http" or is_loopback(parts.hostname)
    has_known_scheme = parts.scheme in oauth2_settings.ALLOWED_REDIRECT_URI_SCHEMES
    return is_plain and is_private and has_known_scheme and len(uri) <= _URI_CHARS


def _method(metadata: dict[str, Any]) -> str | None:
    preferred = metadata.get("token_endpoint_auth_method")
    if "none" in (preferred, *_strings(metadata.get("token_endpoint_auth_methods_supported"))):
        return "none"
    if preferred not in (None, "client_secret_basic", "client_secret_post"):
        raise Invalid("token_endpoint_auth_method must be none, client_secret_basic or client_secret_post.")
    return str(preferred) if preferred else None


class Fetcher:
    """Fetches a metadata document, under the same rule for addresses as a file's URL, and with no redirect."""

    def fetch(self, client_id: str) -> tuple[dict[str, Any], int]:
        try:
            metadata = parse_metadata(_document(client_id))
            if metadata["client_id"] != client_id:
                raise Invalid("The document's client_id is not its own address.")
            if metadata["token_endpoint_auth_method"] not in (None, "none"):
                raise Invalid("A client with a public document cannot have a secret.")
        except AfterchatError as error:
            last_fault.set(str(error))
            raise CIMDError(str(error)) from None
        return metadata | {"token_endpoint_auth_method": "none"}, _KEPT_S


def _document(client_id: str) -> bytes:
    url = fetch.parse(client_id)
    body = bytearray()
    steps = client_id.partition("?")[0].split("/")[3:]
    if url.userinfo or "#" in client_id or not any(steps) or {".", ".."} & {*steps} or len(client_id) > 255:
        raise Invalid("Its URL needs a path, no password, fragment or dot segment, and at most 255 characters.")

    def take(piece: bytes) -> None:
        body.extend(piece)
        if len(body) > CLIENT_METADATA_BYTES:
            raise Invalid(f"The document is over the limit of {in_words(CLIENT_METADATA_BYTES)}.")

    fetch.fetch(client_id, take, config.fetch_hosts(), seconds=_FETCH_S, redirects=0)
    return bytes(body)


class AskedForByAPerson:
    """Allows a new address to be fetched only for the consent page, so that no stranger can cause a fetch."""

    def has_permission(self, request: Any, client_id: str) -> bool:
        is_consenting = urlsplit(request.uri).path == "/oauth/authorize"
        return is_consenting or bool(Application.objects.filter(client_id=client_id).exists())
