"""Changing a person's role in a project, and what follows from that."""

from typing import Any

from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import ROLES, Role
from afterchat.store.ledger import Write
from afterchat.store.models import Actor


def is_promotion(person: Actor, key: str, role: Role) -> bool:
    grant = person.grants.filter(project=key).first()
    return grant is None or ROLES.index(role) > ROLES.index(grant.role)


def give(write: Write, person: Actor, key: str, role: Role) -> None:
    """Give a role, in place of the one that the person has there and of any that they were offered."""
    # First too, or a grant that an agent kept from an earlier role would come to life with this one.
    settle(write, person)
    as_grant = {"writes": role != "reader", "administers": role == "admin"}
    person.grants.update_or_create(project_id=key, defaults=as_grant)
    person.offers.filter(project=key).delete()
    settle(write, person)


def record(write: Write, kind: str, person: str, key: str, role: str) -> None:
    """Write the event of an offer."""
    facts: dict[str, Any] = {role: [key]}
    write.event(kind, user=person, **facts)


def settle(write: Write, person: Actor) -> None:
    """Take from a person's agents what the person lacks, and withdraw the offers that they may not make."""
    administered = person.grants.filter(administers=True).values("project")
    for offer in person.offers_made.exclude(project__in=administered).select_related("person"):
        offer.delete()
        record(write, "role_withdrawn", offer.person.name, offer.project_id, offer.role)
    for agent in person.agents.filter(is_active=True):
        _keep_within(write, agent, person)


def _keep_within(write: Write, agent: Actor, person: Actor) -> None:
    written = person.grants.filter(writes=True).values("project")
    unwritten = agent.grants.filter(writes=True).exclude(project__in=written)
    # Everyone reads GLOBAL, with or without a role.
    unread = agent.grants.exclude(project__in=person.grants.values("project")).exclude(project=GLOBAL)
    lost_write = sorted(unwritten.values_list("project", flat=True))
    lost_read = sorted(unread.values_list("project", flat=True))
    loses_exec = agent.executes and not person.executes
    if not (lost_write or lost_read or loses_exec):
        return
    agent.stop_writing(lost_write)
    agent.grants.filter(project__in=lost_read).delete()
    agent.executes &= person.executes
    agent.save(update_fields=["executes"])
    more: dict[str, Any] = {"exec": True} if loses_exec else {}
    write.event("agent_revoked", agent=agent.name, write=lost_write, read=lost_read, **more)
