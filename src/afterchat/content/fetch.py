"""Fetching a URL once, from a public address."""

import re
import socket
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.message import Message
from urllib.parse import unquote

import anyio
import httpx2

from afterchat import __version__
from afterchat.content import addresses, media
from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Forbidden, Invalid, Refused, TooLarge

_MOST_REDIRECTS = 10
_CONNECT_S = 8
_PORTS = {"http": 80, "https": 443}
_SECRET_PARAMETER = re.compile(
    r"(?i)((?:^|&)[^=&]*(?:token|sig|key|secret|credential|auth|pass|pwd|jwt|session|code)[^=&]*=)[^&]*"
)
_INSTEAD = "Check the address, or download it yourself and store the file."


@dataclass(frozen=True)
class Fetched:
    name: str
    media_type: str
    encoding: str


def parse(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        if _is_http(url):
            return url
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise Invalid(f"{quoted(text)} is not a whole http or https address. A file on your machine goes in path.")


def without_secrets(text: str) -> str:
    url = parse(text)
    query = _SECRET_PARAMETER.sub(r"\1REDACTED", url.query.decode())
    return str(url.copy_with(userinfo=b"", fragment=None, query=query.encode() or None))


def fetch(
    text: str,
    write: Callable[[bytes], object],
    allowed: Sequence[str],
    *,
    seconds: float | None = None,
    redirects: int = _MOST_REDIRECTS,
) -> Fetched:
    url = parse(text)
    seconds = seconds or limits.FETCH_S
    try:
        return anyio.run(_follow, url, write, allowed, seconds, redirects)
    except TimeoutError:
        raise Refused(f"{url.host} did not send it all within {seconds} seconds. {_INSTEAD}") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        fault = str(error)[:200] or type(error).__name__
        raise Refused(
            f"The file could not be fetched from {url.host} ({fault}). Nothing was stored. {_INSTEAD}"
        ) from None


async def _follow(
    url: httpx2.URL, write: Callable[[bytes], object], allowed: Sequence[str], seconds: float, redirects: int
) -> Fetched:
    with anyio.fail_after(seconds):
        for _ in range(redirects + 1):
            # A transport of its own each time: no proxy, no cookies, and no connection shared between two names.
            async with httpx2.AsyncHTTPTransport() as transport:
                response = await _get(transport, url, await _addresses(url, allowed))
                async with aclosing(response):
                    if not response.has_redirect_location:
                        return await _receive(response, url, write)
            url = url.join(response.headers["location"])
            if not _is_http(url):
                raise Refused(f"The URL redirects to something that is not an http or https address. {_INSTEAD}")
    raise Refused(f"The URL redirects more than {redirects} times. {_INSTEAD}")


def _is_http(url: httpx2.URL) -> bool:
    return url.scheme in _PORTS and bool(url.host) and 0 < _port(url) < 65536


def _port(url: httpx2.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


async def _addresses(url: httpx2.URL, allowed: Sequence[str]) -> list[str]:
    host = url.raw_host.decode()
    try:
        answers = await anyio.to_thread.run_sync(
            socket.getaddrinfo, host, _port(url), 0, socket.SOCK_STREAM, abandon_on_cancel=True
        )
    except OSError:
        raise Refused(f"No host is named {quoted(url.host)}, or it cannot be looked up from here. {_INSTEAD}") from None
    found = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if addresses.is_allowed(host, _port(url), allowed):
        return found
    if public := list(filter(addresses.is_public, found)):
        return public
    raise Forbidden(
        f"{url.netloc.decode()} is not a public address, so it is not fetched. The owner can allow it by naming it in "
        "AFTERCHAT_FETCH_HOSTS where Afterchat runs. Or download it yourself, and store the file."
    )


async def _get(transport: httpx2.AsyncHTTPTransport, url: httpx2.URL, found: list[str]) -> httpx2.Response:
    """Connect to an address that was checked, and never to the name, which might now resolve to another."""
    headers = {
        "Host": url.netloc.decode(),
        "User-Agent": f"Afterchat/{__version__}",
        "Accept": "*/*",
        "Accept-Encoding": "identity",
    }
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_S}}
    request = httpx2.Request("GET", url.copy_with(host=found[0], userinfo=b""), headers=headers, extensions=extensions)
    if url.userinfo:
        request = next(httpx2.BasicAuth(url.username, url.password).auth_flow(request))
    try:
        return await transport.handle_async_request(request)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        if len(found) == 1:
            raise
    return await _get(transport, url, found[1:])


async def _receive(response: httpx2.Response, url: httpx2.URL, write: Callable[[bytes], object]) -> Fetched:
    if response.status_code != 200:
        raise Refused(f"{url.host} answered {response.status_code}, and nothing was stored. {_INSTEAD}")
    too_large = TooLarge(
        f"The file is over the limit of {limits.in_words(limits.URL_BYTES)} for a URL. Download it yourself and "
        f"store it, which works up to {limits.in_words(limits.FILE_BYTES)}."
    )
    if int(response.headers.get("content-length", 0)) > limits.URL_BYTES:
        raise too_large
    fetched = _described(response, url)
    # Some servers call a .gz file's own compression an encoding, and undoing that would store other bytes.
    is_packed = media.by_name(fetched.name) in media.COMPRESSED
    size = 0
    async for piece in response.aiter_raw() if is_packed else response.aiter_bytes():
        size += len(piece)
        if size > limits.URL_BYTES:
            raise too_large
        write(piece)
    return fetched


def _described(response: httpx2.Response, url: httpx2.URL) -> Fetched:
    headers = Message()
    for header in ("content-type", "content-disposition"):
        headers[header] = response.headers.get(header, "")
    media_type = headers.get_content_type() if headers["content-type"] else ""
    name = unquote(url.path.rstrip("/").rpartition("/")[2])
    encoding = ""
    with suppress(TypeError, ValueError, LookupError):  # As `email` takes a malformed parameter.
        # Many servers say Latin-1 of whatever they send.
        encoding = headers.get_content_charset("").replace("iso-8859-1", "")
        name = headers.get_filename() or name
    return Fetched(name or url.host + media.extension(media_type or media.HTML), media_type, encoding)
