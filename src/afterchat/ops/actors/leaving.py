"""Revoking a person, so that nothing of theirs is there for the next person under that name."""

from afterchat.ops.actors import roles
from afterchat.ops.workspaces import credentials
from afterchat.store.ledger import Write
from afterchat.store.models import Actor, Credential, KnownApp, LastSeen, Receipt, Run, Visit


def revoke_person(write: Write, person: Actor) -> None:
    """It does no harm to repeat it. Their workspaces are then due to end."""
    person.last_login = None
    person.shut_out()
    for agent in person.agents.filter(is_active=True):
        agent.shut_out()
        write.event("agent_revoked", agent=agent.name, write=[], read=[])
    person.agents.update(left_behind=True)
    KnownApp.objects.filter(agent__person=person).delete()
    person.offers.all().delete()
    roles.settle(write, person)
    for credential in Credential.objects.filter(person=person).exclude(sealed=""):
        credentials.erase(write, credential)

    names = [person.name, *person.agents.values_list("name", flat=True)]
    # Their claims lapse, so that anybody may resume those tasks.
    Run.objects.filter(actor__name__in=names, ending="", live_until__gt=write.now).update(live_until=write.now)
    for model in (Receipt, Visit, LastSeen):
        model.objects.filter(actor__in=names).delete()
