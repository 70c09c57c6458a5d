"""Taking away again, in a store that has just been loaded from a copy, what was taken away since the copy was made.

Each holder is left with what it had both in the copy and at the last word on it.
"""

import json
from collections.abc import Iterator
from typing import Any

from afterchat.ops.actors import people, roles
from afterchat.ops.core import channels
from afterchat.ops.workspaces import credentials, ending, enrolment, settings
from afterchat.store import latest_rights
from afterchat.store.latest_rights import LatestRights
from afterchat.store.ledger import Write
from afterchat.store.models import Actor, Channel, Credential, Event, Project, Runner, Setting, Token

# The settings that let a workspace's commands reach the server's machine.
_HOST_SETTINGS = ("native", "host_ports", "host_network")


def since_the_copy(latest: LatestRights) -> dict[str, set[str]]:
    """Give the latest rights of each holder whose last change is not in the copy's ledger."""
    hashes = {held.event for held in latest.held.values()}
    known = hashes.intersection(Event.objects.filter(kind__in=latest_rights.KINDS).values_list("hash", flat=True))
    return {name: set(held.rights) for name, held in latest.held.items() if held.event not in known}


def nothing_for_anyone() -> dict[str, set[str]]:
    """Give the rights for when nothing is known of what was revoked. The owner needs none at the store's machine."""
    holders: list[Actor | Channel | Credential | Runner] = [*Actor.objects.all(), *Credential.objects.all()]
    holders += Channel.objects.all()
    holders += Runner.objects.exclude(person=None)
    rights: dict[str, set[str]] = {latest_rights.name_of(one): set() for one in holders}
    rights[latest_rights.name_of(Actor.objects.get(is_owner=True))] = {"active", "read all", "exec"}
    for value in Setting.objects.filter(name="workspaces").values_list("value", flat=True):
        closed = {name: one for name, one in value.items() if name not in _HOST_SETTINGS}
        if closed.get("executor") == "native":
            del closed["executor"]
        rights[latest_rights.SETTINGS] = {json.dumps(closed, sort_keys=True)}
    return rights


def limit_to(write: Write, rights: dict[str, set[str]]) -> list[str]:
    """Take from each named holder all but these rights. Returns what was taken, in words."""
    taken: list[str] = []
    # People first, since their agents, credentials and runners go with them.
    for actor in [*Actor.objects.filter(person=None), *Actor.objects.exclude(person=None)]:
        actor.refresh_from_db()
        if actor.is_active and (name := latest_rights.name_of(actor)) in rights:
            taken += _limit_actor(write, actor, rights[name])
    _remember_revoked_agents(write, rights)
    for credential in Credential.objects.exclude(sealed=""):
        name = latest_rights.name_of(credential)
        if name in rights and not (rights[name] and latest_rights.rights_of(name) <= rights[name]):
            credentials.erase(write, credential)
            taken.append(f"the credential {credential.name} of {credential.person_id}")
    for channel in Channel.objects.all():
        if rights.get(latest_rights.name_of(channel)) == set():
            channels.erase(write, channel)
            taken.append(f"the notification channel {channel.pk} of {channel.person_id}")
    for runner in Runner.objects.exclude(state="revoked").exclude(person=None):
        name = latest_rights.name_of(runner)
        if name in rights and not latest_rights.rights_of(name) <= rights[name]:
            # It was revoked, or another machine has taken its name. Either way it must be enrolled again.
            enrolment.shut_out(write, runner)
            taken.append(f"the runner {runner.name} of {runner.person_id}")
    kept = rights.get(latest_rights.SETTINGS)
    if kept is not None and latest_rights.rights_of(latest_rights.SETTINGS) != kept:
        _keep_settings(write, kept)
        taken.append("the earlier settings of workspaces")
    if taken:
        for workspace in ending.live().filter(runner__state="revoked"):
            ending.end(write, workspace, "revoked")
        ending.end_what_is_due()
    return taken


def _limit_actor(write: Write, actor: Actor, kept: set[str]) -> Iterator[str]:
    if "active" not in kept:
        if actor.person_id:
            actor.shut_out()
            write.event("agent_revoked", agent=actor.name, write=[], read=[])
        else:
            write.event("user_revoked", user=actor.name)
            people.revoke_person(write, actor)
        yield actor.name
        return
    keys = actor.tokens.exclude(purpose=Token.Purpose.SIGN_IN)
    if ended := [one.pk for one in keys if latest_rights.of_a_token(one) not in kept]:
        keys.filter(pk__in=ended).delete()
        write.event("token_revoked", holder=actor.name)
        yield f"the token of {actor.name}"
    if actor.has_usable_password() and latest_rights.of_a_password(actor) not in kept:
        actor.set_unusable_password()
        actor.save()
        write.event("password_set", user=actor.name)
        yield f"the password of {actor.name}"
    held = latest_rights.rights_of(latest_rights.name_of(actor))
    lost = held - kept
    if actor.person_id and "read all" in kept:
        lost = {one for one in lost if not one.startswith("read ")}
    if actor.person_id and "read all" in lost:
        # Both moments let it read these.
        for project in Project.objects.all():
            if f"read {project.key}" in kept:
                actor.grants.get_or_create(project=project, defaults={"writes": False})
    if lost := {one for one in lost if not one.startswith("agent of")}:
        _take_rights(write, actor, lost)
        yield f"some rights of {actor.name}"


def _take_rights(write: Write, actor: Actor, lost: set[str]) -> None:
    def projects(verb: str) -> list[str]:
        return sorted(one.project_id for one in actor.grants.all() if f"{verb} {one.project_id}" in lost)

    admin, writer, reader = projects("admin"), projects("write"), projects("read")
    secrets = [one for one in actor.credentials.all() if latest_rights.name_of(one) in lost]
    machines = [one for one in actor.runners.all() if latest_rights.name_of(one) in lost]
    actor.grants.filter(project__in=admin).update(administers=False)
    actor.grants.filter(project__in=writer).update(writes=False)
    actor.grants.filter(project__in=reader).delete()
    actor.credentials.remove(*secrets)
    actor.runners.remove(*machines)
    actor.reads_all &= "read all" not in lost
    actor.executes &= "exec" not in lost
    actor.dispatches &= "dispatch" not in lost
    actor.save()

    facts: dict[str, object] = {"exec": "exec" in lost}
    if actor.person_id:
        facts |= {"write": writer, "read": reader, "reads_all": "read all" in lost, "dispatch": "dispatch" in lost}
        facts |= {"credentials": [one.ref for one in secrets], "runners": [one.ref for one in machines]}
        write.event("agent_revoked", agent=actor.name, **_those_set(facts))
    else:
        facts |= {"admin": admin, "writer": writer, "reader": reader}
        write.event("user_revoked", user=actor.name, **_those_set(facts))
        roles.settle(write, actor)


def _those_set(facts: dict[str, object]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value}


def _remember_revoked_agents(write: Write, rights: dict[str, set[str]]) -> None:
    """Add the revoked agents that the copy lacks, or a client on this machine would get its name anew."""
    for name, kept in rights.items():
        agent = name.removeprefix("actor ")
        owners = [one.removeprefix("agent of ") for one in kept if one.startswith("agent of ")]
        is_as_new = {"active", "read all"} <= kept
        if is_as_new or Actor.objects.filter(name=agent).exists():
            continue
        for person in Actor.objects.filter(name__in=owners, person=None):
            Actor.objects.create(name=agent, person=person, is_active=False, password="!")
            write.event("agent_revoked", agent=agent, write=[], read=[])


def _keep_settings(write: Write, kept: set[str]) -> None:
    # The settings say what commands may do, and are kept whole.
    value = json.loads(min(kept, default="{}"))
    Setting.objects.update_or_create(name="workspaces", defaults={"value": value})
    write.event("workspaces_configured", fields=sorted(value), native=value.get("native", False))
    for workspace in ending.live():
        if _reaches_too_far(workspace.spec):
            ending.end(write, workspace, "revoked")


def _reaches_too_far(spec: dict[str, Any]) -> bool:
    allowed = settings.current()
    if spec["executor"] == "native":
        return False
    if spec.get("network") and not allowed.network:
        return True
    if spec.get("host_network") and not allowed.host_network:
        return True
    return not set(spec.get("host_ports", ())) <= set(allowed.host_ports)
