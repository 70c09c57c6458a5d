"""Names for what let a caller in: a token, an app's sign-in or a browser's session.

A name opens nothing, so a signed link can carry it, and ask at each use whether that key still works.
"""

from uuid import UUID

from django.apps import apps
from django.db.models import Q
from django.utils import timezone

from afterchat.store.models import Token

# Enough to find a row by. Of a session's 32 random characters, it leaves 24 secret.
_DIGEST_CHARS = 16
_SESSION_CHARS = 8


def of_a_token(digest: str) -> str:
    return f"token:{digest[:_DIGEST_CHARS]}"


def of_an_app(consent: str, family: UUID) -> str:
    # `consent` names the agent's own row for the app. A family of refresh tokens lasts while they rotate.
    return f"{consent} app:{family.hex}"


def of_a_session(session_key: str | None) -> str:
    return f"session:{session_key[:_SESSION_CHARS]}" if session_key else ""


def held_by(actor: str) -> str:
    """Name the actor's token, if any, for a caller on the store's machine, who came with no key."""
    tokens = Token.objects.filter(actor__name=actor).exclude(purpose=Token.Purpose.SIGN_IN).filter(_is_unexpired())
    return " ".join(of_a_token(digest) for digest in tokens.values_list("digest", flat=True))


def works(key: str) -> bool:
    return all(_works(*part.split(":")) for part in key.split())


def _works(kind: str, name: str) -> bool:
    if kind == "token":
        return Token.objects.filter(_is_unexpired(), digest__startswith=name).exists()
    # Only a server loads these models, and only a server is asked about a link.
    if kind == "app":
        refresh_tokens = apps.get_model("oauth2_provider", "RefreshToken").objects
        return bool(refresh_tokens.filter(token_family=name, revoked=None).exclude(access_token=None).exists())
    sessions = apps.get_model("sessions", "Session").objects
    return bool(sessions.filter(session_key__startswith=name, expire_date__gt=timezone.now()).exists())


def _is_unexpired() -> Q:
    return Q(expires_at=None) | Q(expires_at__gt=timezone.now())
