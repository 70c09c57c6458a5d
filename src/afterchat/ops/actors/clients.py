"""The agents of the clients that `afterchat connect` sets up: one for each client and project."""

from dataclasses import replace

from afterchat.domain.caller import BY_PROJECT, Caller, usual_name
from afterchat.errors import Conflict
from afterchat.ops.actors import identity
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.schemas.agents import EnlistClient, Enlisted
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, Token


def enlist_client(caller: Caller, args: EnlistClient) -> Enlisted:
    """Name the agent for a client in a project, and with `apply` make it. `afterchat connect` calls it."""
    with writing(caller) as write:
        may = rights(caller)
        key = lookup.project_to_write(may, args.project).key if args.project else None
        if not may.is_person and args.needs_token:
            return Enlisted(agent=caller.actor, notices=["The token is that agent's, so the client shares it."])
        may.require_person("connect a client", consent=False)
        if not key:
            told = "To act as an agent for each project, it keeps your own token, in a private file."
            return Enlisted(agent=f"{args.client}-{BY_PROJECT}", notices=[told] if args.needs_token else [])
        name, agent, has_token = _free(may, args, key)
        if agent and not agent.is_active:
            raise Conflict(f"The agent {name} is revoked. `afterchat agent add {name} --write {key}` brings it back.")
        token = args.token if has_token else None
        if args.apply:
            has_grant = bool(agent and agent.grants.filter(project=key, writes=True).exists())
            gets_token = args.needs_token and not has_token
            # A new agent gets no more than any client that is started in that folder, or holds that token, would have.
            is_usual = not agent and key == may.folder_project and bool(caller.server or not gets_token)
            if (gets_token or not has_grant) and not is_usual:
                may.require_person(f"give {name} {'a token' if has_grant else f'the right to write to {key}'}")
            is_new = not agent
            agent = agent or Actor.objects.create(name=name, person_id=caller.actor, password="!")
            if not has_grant:
                agent.grants.update_or_create(project_id=key, defaults={"writes": True})
                write.event("agent_added" if is_new else "agent_granted", agent=name, write=[key], read=[])
            if gets_token:
                token = Token.issue(agent, Token.Purpose.BEARER)
                write.event("token_issued", holder=name)
        return Enlisted(agent=name, token=token)


def _free(may: Rights, args: EnlistClient, key: str) -> tuple[str, Actor | None, bool]:
    """Choose the name. Returns it, its agent if there is one, and whether the given token is that agent's."""
    # An agent with another token is passed over, since a new token would shut another machine out.
    for name in lookup.numbered(usual_name(f"{args.client}-{key}", may.person)):
        if not (agent := Actor.objects.filter(name=name).first()):
            break
        digests = set(agent.tokens.values_list("digest", flat=True)) if args.needs_token else set()
        is_theirs = agent.person_id == may.person and not agent.left_behind
        if is_theirs and (not digests or Token.digest_of(args.token or "") in digests):
            return name, agent, bool(digests)
    return name, None, False


def resolved(caller: Caller, person: str) -> Caller:
    # A client that is connected for all of a person's folders acts as another agent in each project.
    project = rights(Caller(person, "", caller.checkout)).folder_project
    name = identity.agent_for_client(caller.actor.replace(BY_PROJECT, project or ""), person, writes_to=project)
    return replace(caller, actor=name, writes_to_folder=False)
