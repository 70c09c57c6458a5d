"""From what a face knows of a caller to an actor's name."""

from datetime import datetime, timedelta
from itertools import chain, count

from django.utils import timezone
from django.utils.crypto import salted_hmac

from afterchat.domain import limits
from afterchat.domain.caller import APP_TOKEN_PREFIX, OWNER, Caller, Holder, usual_name
from afterchat.errors import Forbidden, Unauthorized
from afterchat.ops.core import keys
from afterchat.store import engine
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, SigningKey, Token
from afterchat.store.prepared import Prepared

_LAST_USE_STEP = timedelta(minutes=1)
_LIVE = Token.objects.filter(actor__is_active=True).values_list(
    "pk", "digest", "actor__name", "actor__person", "expires_at", "last_used_at"
)
_bearer_token = Prepared(lambda digest: _LIVE.filter(digest=digest, purpose=Token.Purpose.BEARER))
_own_agent = Prepared(
    lambda name, person: Actor.objects.filter(name=name, person__name=person, left_behind=False).values_list("pk")
)


def token_in(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def holder_of(token: str) -> Holder:
    if found := _bearer_token.first(Token.digest_of(token)):
        return _used(*found)
    if token.startswith(APP_TOKEN_PREFIX):
        raise Unauthorized("An app's token works only for MCP. For the API, `afterchat agent add` prints one.")
    if token:
        raise Unauthorized(
            "This token is revoked, replaced or mistyped. `afterchat agent token NAME` prints an agent's new one, and "
            "`afterchat user token` a person's."
        )
    raise Unauthorized(
        "This needs a valid token, sent as `Authorization: Bearer TOKEN`. "
        "On the server's machine, `afterchat agent add NAME --write KEY` prints one."
    )


def agent_of_app(actor: int, client_id: str, issued_at: datetime) -> Holder:
    # A token from before the present consent belongs to one that was revoked.
    for consent in _LIVE.filter(actor=actor, client_id=client_id, purpose=Token.Purpose.APP, created_at__lte=issued_at):
        return _used(*consent)
    raise Unauthorized("This app's access is revoked. Connect it again.")


def _used(
    pk: int, digest: str, name: str, person: object, expires_at: datetime | None, last_used_at: datetime | None
) -> Holder:
    now = timezone.now()
    if expires_at and expires_at <= now:
        raise Unauthorized(
            f"This token expired on {expires_at:%Y-%m-%d at %H:%M} UTC. "
            f"`afterchat {'agent' if person else 'user'} token {name}` prints a new one."
        )
    if not last_used_at or abs(now - last_used_at) > _LAST_USE_STEP:
        with engine.unless_busy(patience_s=0.005):
            Token.objects.filter(pk=pk).update(last_used_at=now)
    return Holder(name, is_agent=person is not None, key=keys.of_a_token(digest))


def agent_for_client(client: str, person: str = OWNER, *, writes_to: str | None = None) -> str:
    """Find the person's agent that is named after their MCP client. It is made on first use, with no token."""
    name = usual_name(client, person)
    if _own_agent(name, person):
        return name
    for candidate in chain([name, f"{name}-agent"], (f"{name}-{n}" for n in count(2))):
        if not Actor.objects.filter(name=candidate).exists():
            with writing(Caller(candidate, client)) as write:
                made = {"person_id": person, "password": "!"}
                agent, is_new = Actor.objects.get_or_create(name=candidate, defaults=made)
                if is_new and writes_to:
                    agent.grants.create(project_id=writes_to, writes=True)
                    write.event("agent_added", agent=candidate, reads_all=True, write=[writes_to])
                elif is_new:
                    write.event("agent_added", agent=candidate, reads_all=True)
        if Actor.objects.filter(name=candidate, person__name=person, left_behind=False).exists():
            break
    return candidate


def require_agent_of(holder: Holder, agent: str) -> None:
    if holder.is_agent and agent != holder.name:
        raise Forbidden(f"This token is {holder.name}'s, and cannot act as {agent}. Leave the agent's name out.")
    if not holder.is_agent and not Actor.objects.filter(name=agent, person__name=holder.name).exists():
        raise Forbidden(f"{holder.name} has no agent named {agent}. `afterchat agent list` shows them.")


def sign_in_path(person: Actor, expires_at: datetime) -> str:
    return f"/sign-in/{Token.issue(person, Token.Purpose.SIGN_IN, expires_at)}"


def first_sign_in_path() -> str | None:
    """Make a sign-in link's path for the owner, until they have signed in."""
    now = timezone.now()
    owner = Actor.objects.get(is_owner=True)
    if owner.last_login or owner.has_usable_password():
        return None
    owner.tokens.filter(purpose=Token.Purpose.SIGN_IN, expires_at__lt=now).delete()
    return sign_in_path(owner, now + timedelta(seconds=limits.FIRST_LINK_S))


def redeem(secret: str) -> Actor | None:
    """Use up a sign-in link, with all of its person's others, and return that person."""
    links = Token.objects.filter(purpose=Token.Purpose.SIGN_IN)
    live = links.filter(digest=Token.digest_of(secret), expires_at__gt=timezone.now(), actor__is_active=True)
    link = live.first()
    # Of two who open it at once, only one deletes the row.
    if not (link and links.filter(pk=link.pk).delete()[0]):
        return None
    links.filter(actor=link.actor).delete()
    return link.actor


def session_key() -> str:
    # Kept in the store, so that a session outlives a restart and is good at every process.
    return salted_hmac("sessions", "", SigningKey.objects.get().secret, algorithm="sha256").hexdigest()
