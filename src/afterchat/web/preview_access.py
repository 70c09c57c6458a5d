"""Who may see a preview. A link and a cookie are each the key of a session that signs nobody in to the web app."""

from typing import NamedTuple
from urllib.parse import urlsplit

from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest

from afterchat import config
from afterchat.content.addresses import is_loopback
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, Refused
from afterchat.ops import gateway
from afterchat.ops.workspaces import previews

ENTRANCE = "/.afterchat/enter"
OFF = (
    "Previews are off at this address, since a workspace's pages need a domain of their own. "
    "The server's owner can name one in AFTERCHAT_PREVIEW_URL."
)
_AGAIN = "Open the preview from its workspace's page in Afterchat."


class Grant(NamedTuple):
    origin: str
    workspace: str
    port: int
    # The key of the person's session in the web app.
    session: str


def base_url(request: HttpRequest) -> str:
    """Give the address under which each preview has its name, or nothing where previews are off."""
    here = urlsplit(request.build_absolute_uri("/"))
    if here.scheme == "http" and is_loopback(here.hostname):
        return f"http://localhost:{here.port}" if here.port else "http://localhost"
    return config.preview_url()


def link(request: HttpRequest, workspace: str, port: int) -> str:
    if not (base := base_url(request)):
        raise Refused(OFF)
    with gateway.using_store():
        found, label = previews.names(_caller(request.user.get_username()), workspace, port)
        origin = base.replace("://", f"://{label}.")
        grant = Grant(origin, found, port, request.session.session_key or "")
        return f"{origin}{ENTRANCE}?{_keep('link', grant, limits.PREVIEW_LINK_S)}"


def redeem(secret: str, origin: str) -> str:
    """Use up a link, and give the value of the preview's cookie."""
    with gateway.using_store():
        grant = _find("link", secret, origin)
        # Of two who open it at once, only one deletes the row.
        if not (grant and SessionStore.get_model_class().objects.filter(pk=secret).delete()[0]):
            raise Forbidden(f"This link has been used, or has expired. {_AGAIN}")
        SessionStore.clear_expired()
        return _keep("cookie", grant, limits.PREVIEW_COOKIE_S)


def admitted(cookie: str, origin: str) -> tuple[Caller, Grant]:
    """Find whose cookie this is, if they are still signed in. The operation checks their rights."""
    with gateway.using_store():
        if grant := _find("cookie", cookie, origin):
            request = HttpRequest()
            request.session = SessionStore(grant.session)
            person = auth.get_user(request)
            if person.is_authenticated:
                return _caller(person.get_username()), grant
    raise Forbidden(f"You are not signed in to this preview. {_AGAIN}")


def _caller(person: str) -> Caller:
    # The form that made the link was their consent.
    return Caller(person, "web", consent="page")


def _keep(kind: str, grant: Grant, seconds: int) -> str:
    session = SessionStore()
    session[f"preview_{kind}"] = grant
    session.set_expiry(seconds)
    session.create()
    return session.session_key or ""


def _find(kind: str, key: str, origin: str) -> Grant | None:
    kept = SessionStore(key).get(f"preview_{kind}") if key.isascii() and key.isalnum() else None
    return Grant(*kept) if kept and Grant(*kept).origin == origin else None
