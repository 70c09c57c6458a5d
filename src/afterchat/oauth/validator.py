"""Where we differ from the toolkit's own rules for codes and tokens."""

import hashlib
import json
import secrets
import uuid
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from oauth2_provider.models import Grant, RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauthlib.oauth2 import InvalidGrantError

from afterchat.domain.caller import APP_TOKEN_PREFIX
from afterchat.errors import Unauthorized
from afterchat.ops.actors import identity

# Two windows of one client may refresh at once. The loser is refused, but is not taken for a thief.
RACE = timedelta(minutes=1)


def new_token(request: Any) -> str:
    return APP_TOKEN_PREFIX + secrets.token_urlsafe(32)


def revoke_tokens_of_code(code: str, verifier: str | None) -> None:
    """Revoke the tokens of a code that is used a second time, since one of its two users may have stolen it."""
    family = _family(code, verifier)
    if RefreshToken.objects.filter(token_family=family, revoked=None).exists():
        RefreshToken.revoke_family(family)


def _family(code: str, verifier: str | None) -> uuid.UUID:
    """The id by which a code's tokens are found, since the toolkit deletes a code that is used.

    The verifier is in it so that one who has only seen the code, as in a browser's history, cannot sign the app out.
    """
    return uuid.UUID(bytes=hashlib.sha256(json.dumps([code, verifier]).encode()).digest()[:16])


class Validator(OAuth2Validator):  # type: ignore[misc]
    def validate_scopes(self, client_id: str, scopes: Any, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        """Accept any scopes. Clients invent their own, and none of them widens a grant."""
        request.scopes = ["mcp"]
        return True

    def validate_code(self, client_id: str, code: str, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        grant = Grant.objects.filter(code=code, application=client).first()
        if not grant:
            revoke_tokens_of_code(code, request.code_verifier)
            return False
        return bool(
            super().validate_code(client_id, code, client, request) and _is_consent_valid(request, grant.created)
        )

    def invalidate_authorization_code(self, client_id: str, code: str, request: Any, *_: Any, **__: Any) -> None:
        try:
            super().invalidate_authorization_code(client_id, code, request)
        except InvalidGrantError:
            # Another request has used it since this one looked.
            revoke_tokens_of_code(code, request.code_verifier)
            raise

    def validate_refresh_token(self, refresh_token: str, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        checksum = _checksum(refresh_token)
        # Locked, or a rotation between this look and the toolkit's own would pass for a theft.
        with transaction.atomic():
            stored = RefreshToken.objects.select_for_update().filter(token_checksum=checksum).first()
            if stored and stored.revoked and abs(timezone.now() - stored.revoked) < RACE:
                return False
            is_valid = super().validate_refresh_token(refresh_token, client, request)
        return bool(is_valid and _is_consent_valid(request, request.refresh_token_instance.created))

    def save_bearer_token(self, token: dict[str, Any], request: Any, *_: Any, **__: Any) -> None:
        with transaction.atomic():
            super().save_bearer_token(token, request)
            if request.grant_type == "authorization_code":
                first = RefreshToken.objects.filter(token_checksum=_checksum(token["refresh_token"]))
                first.update(token_family=_family(request.code, request.code_verifier))
        # The loser of a race is given the winner's tokens, of which only the hashes are stored.
        if not token["access_token"]:
            raise InvalidGrantError(request=request)


def _checksum(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _is_consent_valid(request: Any, issued_at: datetime) -> bool:
    try:
        return bool(identity.agent_of_app(request.user.pk, request.client.client_id, issued_at))
    except Unauthorized:
        return False
