"""Roles that wait for acceptance.

A project's notes are put before the agents of its members, so nobody but the owner can make a person a member unasked.
The owner has every role already, and accepts the projects that other people make.
"""

from typing import cast

from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.vocabulary import Role, quoted
from afterchat.errors import NotFound, Refused
from afterchat.ops.actors import roles
from afterchat.ops.core import access
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.people import AnswerOffer, ListOffers, OfferOut, Offers
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Actor, Event, Offer, Project


def list_offers(caller: Caller, args: ListOffers) -> Offers:
    """List the roles that wait for the caller to accept them. For the owner: the projects that others have made."""
    may = rights(caller)
    may.require_person("see the roles that they are offered", consent=False)
    return Offers(offers=_waiting(may))


def accept_role(caller: Caller, args: AnswerOffer) -> OfferOut:
    """Accept an offered role. From then on, the project's notes reach the caller's agents.

    The owner uses this to accept a project that another person created. Until then, the project is left out of the
    briefings and runbooks of the owner and the owner's agents, and none of their folders belongs to it. They can still
    search it or ask for it by key, and an agent that is granted the project by name has it at once.
    """
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("accept a role")
        offer = _find(may, args.project)
        if may.is_owner:
            Project.objects.filter(key=offer.project).update(awaits_owner=False)
        else:
            roles.give(write, Actor.objects.get(name=may.person), offer.project, offer.role)
        roles.record(write, "role_accepted", may.person, offer.project, offer.role)
        return offer.model_copy(update={"state": "accepted"})


def decline_role(caller: Caller, args: AnswerOffer) -> OfferOut:
    """Decline an offered role. Any role that the caller already has in the project stays."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("decline a role")
        offer = _find(may, args.project)
        if may.is_owner:
            raise Refused(f"The owner keeps every role. {offer.project} stays out of briefings until you accept it.")
        Offer.objects.filter(person__name=may.person, project=offer.project).delete()
        roles.record(write, "role_declined", may.person, offer.project, offer.role)
        return offer.model_copy(update={"state": "declined"})


def make(write: Write, person: Actor, key: str, role: Role) -> None:
    offered = {"role": role, "offered_by": Actor.objects.get(name=write.caller.actor), "created_at": write.now}
    person.offers.update_or_create(project_id=key, defaults=offered)
    roles.record(write, "role_offered", person.name, key, role)


def require_accepted(may: Rights, key: str | None) -> None:
    """Refuse to bind the owner's repository to another person's project that the owner has not accepted."""
    if may.person == OWNER and key in access.unaccepted(may.caller.actor):
        raise Refused(
            f"{key} was made by another person. To work in it, the owner first runs `afterchat user accept {key}`. "
            "To bind this repository to another project, run `afterchat init KEY --rebind`."
        )


def _find(may: Rights, key: str) -> OfferOut:
    for offer in _waiting(may):
        if offer.project == key:
            return offer
    raise NotFound(f"You have no offer of a role in {quoted(key)}. `afterchat user offers` lists yours.")


def _waiting(may: Rights) -> list[OfferOut]:
    # Only keys and names, since a project's name and description are a stranger's words.
    if may.is_owner:
        awaiting = Project.objects.filter(awaits_owner=True).values("key")
        made = Event.objects.filter(kind="project_created", project__in=awaiting).order_by("project")
        return [OfferOut(project=one.project, role="admin", offered_by=one.actor, created_at=one.time) for one in made]
    offers = Offer.objects.filter(person__name=may.person).select_related("offered_by").order_by("project")
    return [
        OfferOut(
            project=one.project_id, role=cast(Role, one.role), offered_by=one.offered_by.name, created_at=one.created_at
        )
        for one in offers
    ]
