"""ChatGPT and claude.ai have no files to change. They need an address that works from outside."""

from collections.abc import Iterator
from urllib.parse import urlsplit

import httpx2

from afterchat.content import addresses
from afterchat.content.web_client import client_for
from afterchat.schemas.health import Finding

_CONSENT = "Sign in to Afterchat when asked, tick the chat's projects, and allow it."
STEPS = {
    "chatgpt": (
        "In ChatGPT's settings, turn on developer mode, and create a connector.",
        "Give it {url}/mcp with OAuth and no client ID. For deep research, give it {url}/mcp/research instead.",
        _CONSENT,
        'In a chat, turn the connector on, and say "Get the Afterchat briefing."',
    ),
    "claude-ai": (
        "In claude.ai's settings, under connectors, add a custom connector.",
        "Give it {url}/mcp with no client ID.",
        _CONSENT,
        'In a chat, turn the connector on, and say "Get the Afterchat briefing."',
    ),
}
_HOSTING = (
    "Put a tunnel or a proxy in front, and run `afterchat serve --public-url https://HOST`, as docs/hosting.md shows."
)


def findings(url: str) -> Iterator[Finding]:
    host = urlsplit(url).hostname or ""
    is_a_name = "." in host and host[-1].isalpha() and not host.endswith((".local", ".localhost", ".internal", ".lan"))
    is_public = url.startswith("https://") and (is_a_name or addresses.is_public(host))
    yield _finding("address", is_public, f"{url} {'is' if is_public else 'is not'} a public HTTPS address", _HOSTING)
    try:
        with client_for(url) as http:
            refusal = http.post(f"{url}/mcp", json={})
            resource = http.get(f"{url}/.well-known/oauth-protected-resource/mcp")
            server = http.get(f"{url}/.well-known/oauth-authorization-server")
        named, issuer = resource.json().get("resource"), server.json().get("issuer")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        fix = "Start `afterchat serve`, and its tunnel or proxy."
        yield _finding("server", False, f"it cannot be reached from here ({error})", fix)
        return
    except (ValueError, AttributeError):
        fix = "Have the proxy pass on every path, /.well-known/ too."
        yield _finding("server", False, "it does not answer as Afterchat does", fix)
        return
    asks = refusal.status_code == 401 and "resource_metadata" in refusal.headers.get("WWW-Authenticate", "")
    again = f"Run `afterchat serve --public-url {url}`, with no login of the proxy's own in front."
    detail = f"/mcp answers {refusal.status_code}, and {'asks' if asks else 'does not ask'} for OAuth"
    yield _finding("server", asks, detail, again)
    is_ours = named == f"{url}/mcp" and issuer == url
    yield _finding("discovery", is_ours, f"its metadata names {named or 'no address'}", again)


def _finding(name: str, holds: bool, detail: str, fix: str) -> Finding:
    return Finding(name=name, result="pass" if holds else "fail", detail=detail, fix=None if holds else fix)
