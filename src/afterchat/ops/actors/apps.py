"""Telling which of a person's agents an OAuth app was, when it connects again."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from afterchat.content.addresses import is_loopback
from afterchat.domain.caller import usual_name
from afterchat.ops.core import lookup
from afterchat.schemas.agents import App
from afterchat.store.ledger import Write
from afterchat.store.models import Actor, KnownApp, Token


@dataclass(frozen=True)
class Recognised:
    """`name` is the agent that the app was if `is_back`, and else a free one."""

    name: str
    is_back: bool = False
    # An agent that may be this app, though that cannot be told; or that is, and has another address.
    resembles: str | None = None


def recognise(person: str, app: App, called: str) -> Recognised:
    """Find the agent that an app was, or a free name after `called` for a new one."""
    known = KnownApp.objects.filter(agent__person__name=person).select_related("agent")
    alike = [one for one in known.order_by("-agent__is_active", "-connected_at") if _resembles(one, app)]
    # Its own registration goes before one that it may have replaced.
    alike.sort(key=lambda one: one.client_id != app.client_id)
    for one in alike:
        if one.only_reads == app.only_reads and is_agent_of(one.agent, app):
            return Recognised(one.agent.name, is_back=True)
    names = lookup.numbered(usual_name(called, person))
    free = next(name for name in names if not Actor.objects.filter(name=name).exists())
    # Which of them it is cannot be told, so it is offered the least that any of its kind reads.
    of_its_kind = [one.agent for one in alike if one.only_reads == app.only_reads] or [one.agent for one in alike]
    narrowest = min(of_its_kind, key=lambda one: (not one.is_active, one.reads_all, one.grants.count()), default=None)
    return Recognised(free, resembles=narrowest.name if narrowest else None)


def is_agent_of(agent: Actor, app: App) -> bool:
    known = KnownApp.objects.filter(agent=agent).first()
    if not known or agent.tokens.filter(purpose=Token.Purpose.BEARER).exists():
        return False
    return known.client_id == app.client_id or (known.name == app.client_name and _has_its_addresses(known, app))


def remember(write: Write, agent: Actor, app: App) -> None:
    about = {
        "client_id": app.client_id,
        "name": app.client_name,
        "redirect_uris": " ".join(app.redirect_uris),
        "only_reads": app.only_reads,
        "connected_at": write.now,
    }
    KnownApp.objects.update_or_create(agent=agent, defaults=about)


def _has_its_addresses(known: KnownApp, app: App) -> bool:
    """Whether the app's addresses prove it. An https address does, since access goes only to whoever serves it.

    Any program on a computer can listen on loopback or claim a scheme, so one such address spoils the proof.
    """
    earlier = known.redirect_uris.split()
    return bool(app.redirect_uris) and all(uri in earlier and _is_hosted(uri) for uri in app.redirect_uris)


def _is_hosted(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
    except ValueError:
        return False
    return parts.scheme == "https" and not is_loopback(parts.hostname)


def _resembles(known: KnownApp, app: App) -> bool:
    return known.client_id == app.client_id or known.name == app.client_name or _has_its_addresses(known, app)
