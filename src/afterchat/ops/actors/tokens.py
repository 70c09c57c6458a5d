"""An actor has at most one token."""

from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, NotFound
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.agents import Issued, IssueToken, TokenOf, TokenOut
from afterchat.store import tables
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, Token

_KEYS = (Token.Purpose.BEARER, Token.Purpose.APP)


def issue_token(caller: Caller, args: IssueToken) -> Issued:
    """Give an agent or a person a new token.

    The previous token or OAuth sign-in stops working, and so do the signed links that were made with it.
    """
    with writing(caller) as write:
        actor = _holder(rights(caller), args.name)
        replaced = actor.tokens.filter(purpose__in=_KEYS).delete()[0]
        token = Token.issue(actor, Token.Purpose.BEARER, args.expires)
        write.event("token_issued", holder=actor.name)
        return Issued(name=actor.name, token=token, expires_at=args.expires, replaced=bool(replaced))


def revoke_token(caller: Caller, args: TokenOf) -> Issued:
    """Revoke a token. Its holder keeps their permissions."""
    with writing(caller) as write:
        actor = _holder(rights(caller), args.name)
        if replaced := actor.tokens.filter(purpose__in=_KEYS).delete()[0]:
            write.event("token_revoked", holder=actor.name)
        return Issued(name=actor.name, token=None, expires_at=None, replaced=bool(replaced))


def _holder(may: Rights, name: str | None) -> Actor:
    may.require_person("issue or revoke a token")
    actor = Actor.objects.filter(name=name or may.person).first()
    if not (actor and (may.is_owner or may.person in (actor.name, actor.person_id))):
        raise NotFound(f"You have no agent named {name}. `afterchat agent list` shows them.")
    if not actor.is_active:
        raise Conflict(f"{name} is revoked. `afterchat {'agent' if actor.person_id else 'user'} add` brings it back.")
    return actor


def person_meant(may: Rights, name: str | None) -> Actor:
    """Find the named person, who must be the caller unless the owner asks."""
    if name not in (None, may.person):
        may.require_owner("act for another person")
    if not (person := Actor.objects.filter(name=name or may.person, person=None, is_active=True).first()):
        raise NotFound(f"No person is named {name}. `afterchat user list` shows them, and `user add` adds one.")
    return person


def describe(actor: Actor) -> TokenOut | None:
    for token in actor.tokens.all():
        if token.purpose in _KEYS:
            is_an_app = token.purpose == Token.Purpose.APP
            return TokenOut(
                is_signed_out=is_an_app and not tables.has_oauth_tokens(actor.pk, token.client_id),
                app=token.client_name or token.client_id or None,
                client_id=token.client_id or None,
                **{name: getattr(token, name) for name in ("created_at", "expires_at", "last_used_at")},
            )
    return None
