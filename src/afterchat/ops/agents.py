from afterchat.errors import Conflict, Invalid, NotFound
from afterchat.ops import lookup
from afterchat.ops.access import Rights, rights
from afterchat.schemas.agents import AgentOut, AgentRights, Agents, ListAgents, NewAgent
from afterchat.schemas.caller import Caller
from afterchat.store.ledger import writing
from afterchat.store.models import Actor, Token


def add_agent(caller: Caller, args: AgentRights) -> NewAgent:
    """Add an agent and give it a token. It reads everything, unless `read` lists what it reads."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("add an agent")
        agent, _ = Actor.objects.get_or_create(name=args.name, defaults={"person_id": caller.actor, "password": "!"})
        if agent.person_id is None:
            raise Conflict(f"{args.name} is a person's name. Choose another for the agent.")
        # One that is revoked, or that only named itself after its MCP client, has no token, and can be given one.
        if agent.tokens.exists():
            raise Conflict(
                f"The agent {args.name} exists. Widen its rights with `afterchat agent grant`. For a new token, run "
                f"`afterchat agent revoke {args.name}` and add it again."
            )
        agent.is_active, agent.reads_all = True, not args.read
        agent.save()
        _grant(may, agent, args)
        token = Token.issue(agent)
        write.event("agent_added", agent=agent.name, write=args.write, read=args.read, reads_all=agent.reads_all)
        return NewAgent(**_describe(agent).model_dump(), token=token)


def grant_agent(caller: Caller, args: AgentRights) -> AgentOut:
    """Let an agent write to, or read, more projects."""
    if not (args.write or args.read):
        raise Invalid("Name what to grant: --write KEY or --read KEY.")
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change an agent's rights")
        agent = _agent(caller, args.name)
        if not agent.is_active:
            raise Conflict(f"The agent {agent.name} is revoked. `afterchat agent add {agent.name}` brings it back.")
        _grant(may, agent, args)
        write.event("agent_granted", agent=agent.name, write=args.write, read=args.read)
        return _describe(agent)


def revoke_agent(caller: Caller, args: AgentRights) -> AgentOut:
    """Take the named rights from an agent. With none named, revoke the agent and its token."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change an agent's rights")
        agent = _agent(caller, args.name)
        for key in args.write + args.read:
            lookup.project(may, key)
        if args.read and agent.reads_all:
            raise Conflict(
                f"{agent.name} reads every project. To narrow that, revoke it, and add it again with --read KEY."
            )
        agent.grants.filter(project__in=args.write).update(writes=False)
        agent.grants.filter(project__in=args.read).delete()
        if not (args.write or args.read):
            agent.is_active = False
            agent.save()
            agent.grants.all().delete()
            agent.tokens.all().delete()
        write.event("agent_revoked", agent=agent.name, write=args.write, read=args.read)
        return _describe(agent)


def list_agents(caller: Caller, args: ListAgents) -> Agents:
    """List a person's agents. An agent sees itself."""
    whose = {"person": caller.actor} if rights(caller).is_person else {"name": caller.actor}
    agents = Actor.objects.filter(**whose).order_by("name").prefetch_related("grants", "tokens")
    return Agents(agents=[_describe(agent) for agent in agents])


def _agent(caller: Caller, name: str) -> Actor:
    if not (agent := Actor.objects.filter(name=name, person__name=caller.actor).first()):
        raise NotFound(f"No agent is named {name}. `afterchat agent list` shows them, and `agent add` adds one.")
    return agent


def _grant(may: Rights, agent: Actor, args: AgentRights) -> None:
    for key in args.read:
        agent.grants.get_or_create(project=lookup.project(may, key), defaults={"writes": False})
    for key in args.write:
        agent.grants.update_or_create(project=lookup.project(may, key), defaults={"writes": True})


def _describe(agent: Actor) -> AgentOut:
    grants = sorted((grant.project_id, grant.writes) for grant in agent.grants.all())
    return AgentOut(
        name=agent.name,
        person=agent.person_id or "",
        write=[key for key, writes in grants if writes],
        read=[] if agent.reads_all else [key for key, _ in grants],
        reads_all=agent.reads_all,
        has_token=bool(agent.tokens.all()),
        revoked=not agent.is_active,
        created_at=agent.created_at,
    )
