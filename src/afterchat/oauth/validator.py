"""Where we differ from the toolkit's own rules for codes and tokens."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from oauth2_provider.models import Grant, RefreshToken
from oauth2_provider.oauth2_validators import OAuth2Validator
from oauthlib.oauth2 import InvalidGrantError

from afterchat.errors import Unauthorized
from afterchat.ops.actors import identity
from afterchat.schemas.caller import APP_TOKEN_PREFIX

# Two windows of one client may refresh at once. The loser is refused, but is not taken for a thief.
RACE = timedelta(minutes=1)


def new_token(request: Any) -> str:
    return APP_TOKEN_PREFIX + secrets.token_urlsafe(32)


class Validator(OAuth2Validator):  # type: ignore[misc]
    def validate_scopes(self, client_id: str, scopes: Any, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        """Clients ask for scopes of their own invention, and none of them widens a grant."""
        request.scopes = ["mcp"]
        return True

    def validate_code(self, client_id: str, code: str, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        grant = Grant.objects.filter(code=code, application=client).first()
        return bool(
            grant and super().validate_code(client_id, code, client, request) and _stands(request, grant.created)
        )

    def validate_refresh_token(self, refresh_token: str, client: Any, request: Any, *_: Any, **__: Any) -> bool:
        checksum = hashlib.sha256(refresh_token.encode()).hexdigest()
        # Locked, or a rotation between this look and the toolkit's own would pass for a theft.
        with transaction.atomic():
            stored = RefreshToken.objects.select_for_update().filter(token_checksum=checksum).first()
            if stored and stored.revoked and abs(timezone.now() - stored.revoked) < RACE:
                return False
            is_valid = super().validate_refresh_token(refresh_token, client, request)
        return bool(is_valid and _stands(request, request.refresh_token_instance.created))

    def save_bearer_token(self, token: dict[str, Any], request: Any, *_: Any, **__: Any) -> None:
        super().save_bearer_token(token, request)
        # The loser of a race is given the winner's tokens, of which only the hashes are stored.
        if not token["access_token"]:
            raise InvalidGrantError(request=request)


def _stands(request: Any, issued_at: datetime) -> bool:
    try:
        return bool(identity.agent_of_app(request.user.pk, request.client.client_id, issued_at))
    except Unauthorized:
        return False
