"""What passes between a browser and a workspace's server, and what does not."""

import re

from starlette.requests import Request

from afterchat.schemas.runners import ResponseHead

_OUR_COOKIE = re.compile(r"\s*=?\s*(__host-)?(afterchat_|demo_(session|csrf))", re.IGNORECASE)
# Those of the connection, and what a proxy says of the person. A compressed or partial answer could not be masked.
_NOT_SENT = re.compile(
    r"host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|content-length|cookie"
    r"|accept-encoding|range|if-range|forwarded|via|x-real-ip"
    r"|(proxy|cf|tailscale|remote|x-forwarded|x-auth-request|x-amzn|x-goog)-.*"
)
# Any other might instruct the browser about the whole domain, or a proxy to cache or serve something.
_RETURNED = re.compile(
    r"content-(type|disposition|encoding|language|security-policy)|location|set-cookie|etag|last-modified|vary|allow"
    r"|retry-after|hx-[a-z-]+|x-(?!accel-|sendfile|lighttpd-|litespeed-|reproxy-|frame-options)[a-z0-9-]+"
)
_CONTROLS = re.compile(r"[^\x20-\x7e\xa0-\xff]")


def protections(*, has_network: bool = False) -> dict[str, str]:
    # No plain HTTP elsewhere, or a page could use the browser to reach the services on the person's machine.
    sources = "'self' data: blob: 'unsafe-inline' 'unsafe-eval'" + (" https:" if has_network else "")
    return {
        "content-security-policy": f"default-src {sources}; form-action 'self'; frame-ancestors 'self'",
        "cross-origin-opener-policy": "same-origin",
        "cross-origin-resource-policy": "same-origin",
        "origin-agent-cluster": "?1",
        "referrer-policy": "same-origin",
        # The browser asks each time, so rights are checked each time.
        "cache-control": "private, no-cache",
    }


def request_bytes(request: Request, body: bytes, origin: str, port: int) -> bytes:
    """Write the request as a browser inside the workspace would, since dev servers refuse other host names."""
    target = request.scope["raw_path"].decode("latin-1")
    if query := request.scope["query_string"].decode("latin-1"):
        target += f"?{query}"
    lines = [f"{request.method} {target} HTTP/1.1", f"Host: localhost:{port}"]
    lines += ["Connection: close", "Accept-Encoding: identity"]
    if body or request.method not in ("GET", "HEAD"):
        lines.append(f"Content-Length: {len(body)}")
    for name, value in request.headers.items():
        if name in ("origin", "referer"):
            value = value.replace(origin, f"http://localhost:{port}", 1)
        # A browser sends by itself the password that a proxy has asked for.
        is_a_password = name == "authorization" and value.lower().startswith("basic ")
        if not (is_a_password or _NOT_SENT.fullmatch(name)):
            lines.append(f"{name}: {value}")
    cookies = ";".join(request.headers.getlist("cookie")).split(";")
    if theirs := [one.strip() for one in cookies if one.strip() and not _OUR_COOKIE.match(one)]:
        lines.append(f"Cookie: {'; '.join(theirs)}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


def returned(head: ResponseHead, origin: str, port: int) -> list[tuple[str, str]]:
    kept = []
    for name, value in head.headers:
        if not _RETURNED.fullmatch(name) or _CONTROLS.search(value):
            continue
        if name == "set-cookie":
            if _OUR_COOKIE.match(value):
                continue
            value = re.sub(r";\s*domain\s*=[^;]*", "", value, flags=re.IGNORECASE)
        if name == "location":
            value = re.sub(rf"^http://(localhost|127\.0\.0\.1):{port}(?=[/?#]|$)", origin, value)
        kept.append((name, value.strip()))
    return kept
