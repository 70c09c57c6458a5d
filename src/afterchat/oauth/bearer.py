"""An app's access token at an MCP address."""

import hashlib

from oauth2_provider.models import AccessToken

from afterchat.domain.caller import APP_TOKEN_PREFIX, Holder
from afterchat.errors import Unauthorized
from afterchat.ops.actors import identity
from afterchat.ops.core import keys

# The only one. What an app may do is chosen at its consent.
SCOPE = "mcp"


def holder_of(token: str, url: str) -> Holder | None:
    """The agent that an app's token stands for. None if it is another kind of token."""
    if not token.startswith(APP_TOKEN_PREFIX):
        return None
    checksum = hashlib.sha256(token.encode()).hexdigest()
    found = AccessToken.objects.select_related("application", "refresh_token").filter(token_checksum=checksum).first()
    if not found or found.is_expired() or not hasattr(found, "refresh_token"):
        raise Unauthorized("This access token has expired or is revoked. Refresh it, or connect the app again.")
    if not (found.resource and found.allows_audience(url)):
        raise Unauthorized(f"This access token is for another address. Connect the app to {url} instead.")
    holder = identity.agent_of_app(found.user_id, found.application.client_id, found.created)
    return holder._replace(key=keys.of_an_app(holder.key, found.refresh_token.token_family))


def challenge(server: str, endpoint: str, *, had_token: bool) -> dict[str, str]:
    fault = ', error="invalid_token"' if had_token else ""
    metadata = f"{server}/.well-known/oauth-protected-resource{endpoint}"
    return {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}", scope="{SCOPE}"{fault}'}
