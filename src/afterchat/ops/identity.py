"""From what a face knows of a caller to an actor's name."""

import re

from afterchat.errors import Unauthorized
from afterchat.schemas.caller import OWNER, Caller
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, Token


def agent_with_token(token: str) -> str:
    holders = Token.objects.filter(digest=Token.digest_of(token), actor__is_active=True)
    if not (name := holders.values_list("actor__name", flat=True).first()):
        raise Unauthorized(
            "This needs a valid token, sent as `Authorization: Bearer TOKEN`. "
            "On the server's machine, `afterchat agent add NAME --write KEY` prints one."
        )
    return name


def agent_for_client(client: str) -> str:
    """The agent that is named after a local MCP client. It is made on first use, with no token and no grant."""
    name = re.sub(r"[^a-z0-9._]+", "-", client.lower()).strip("-._")[:50] or "mcp-client"
    if Actor.objects.filter(name=name, person=None).exists():
        name += "-agent"
    if not Actor.objects.filter(name=name).exists():
        with writing(Caller(name, client)) as write:
            if Actor.objects.get_or_create(name=name, defaults={"person_id": OWNER, "password": "!"})[1]:
                write.event("agent_added", agent=name, reads_all=True)
    return name
