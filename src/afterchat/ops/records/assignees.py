"""Whose a task is, and who answers to a name."""

import difflib
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q

from afterchat.domain import names
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import OPEN_STATUSES
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.releases import Assignees, ListAssignees
from afterchat.store.ledger import Write
from afterchat.store.models import Actor, Record
from afterchat.store.models.records import ASSIGNED
from afterchat.store.prepared import Prepared

_TYPO_LIKENESS = 0.75
_people_among = Prepared(lambda wanted: Actor.objects.filter(name__in=wanted, person=None).values_list("name"))
_assigned = Prepared(
    lambda keys: (
        Record.objects.live()
        .filter(ASSIGNED, project__in=keys, type="task", status__in=OPEN_STATUSES)
        .values_list("rank", "position", "pk", "status", "assignee")
    )
)


class Assigned(NamedTuple):
    pk: int
    status: str
    assignee: str


def names_of(actor: str, person: str) -> set[str]:
    """Give the names that an actor answers to: its own, and for an agent its client's, unless a person has that."""
    if actor == person:
        return {actor}
    plain = names.plain_names(actor, person)
    return {actor} | plain - set(_people_among.flat(plain))


def own_names(may: Rights) -> set[str]:
    return names_of(may.caller.actor, may.person)


def meant(may: Rights, given: str) -> str:
    """Give the assignee as it is stored."""
    return {names.ME: may.caller.actor, names.NOBODY: ""}.get(given, given)


def open_assigned(keys: Collection[str]) -> list[Assigned]:
    """List the projects' open tasks that have an assignee, in the order of the queue."""
    return [Assigned(*row[2:]) for row in sorted(_assigned(keys))]


def list_assignees(caller: Caller, args: ListAssignees) -> Assignees:
    """Suggest assignees: the caller's person, the names on open tasks by their use, and the person's clients."""
    may = rights(caller)
    key = lookup.project_to_read(may, args.project or "ALL")
    used = Counter(one.assignee for one in open_assigned([key] if key else lookup.project_keys(may)))
    agents = Actor.objects.filter(person__name=may.person, is_active=True).values_list("name", flat=True)
    clients = {min({agent, *names.plain_names(agent, may.person)}, key=len) for agent in agents}
    return Assignees(
        names=list(dict.fromkeys([may.person, *(name for name, _ in used.most_common()), *sorted(clients)]))
    )


def warn_of_typos(write: Write, may: Rights, project: str, given: Collection[str]) -> None:
    """Tell of a name that is nearly a known one. Any name is accepted, since a dispatcher may map it to a role."""
    if not given:
        return
    near = (
        Q(is_owner=True)
        | Q(name=may.person)
        | Q(person__name=may.person)
        | Q(grants__project=project, grants__writes=True)
    )
    known: set[str] = set()
    for actor, person in Actor.objects.filter(near, is_active=True).values_list("name", "person__name").distinct():
        known |= {actor, *names.plain_names(actor, person)} if person else {actor}
    for name in sorted(set(given) - known):
        for guess in difflib.get_close_matches(name, sorted(known), n=1, cutoff=_TYPO_LIKENESS):
            write.notices.append(f"Nobody here answers to {name} yet. Did you mean {guess}?")
