from typing import Any

from django.db.models import Q, QuerySet

from afterchat.domain.caller import Caller
from afterchat.errors import Conflict, Forbidden, Invalid, NotFound
from afterchat.messages import Arg, Op, say
from afterchat.ops.actors import apps, tokens
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.workspaces import credentials, ending, runners
from afterchat.schemas.agents import AgentOut, AgentRights, Agents, Connect, ExactRights, Granted, ListAgents, NewAgent
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Actor, Credential, Event, Runner, Token


def add_agent(caller: Caller, args: AgentRights) -> NewAgent:
    """Add an agent and give it a token. It reads all that its person reads, unless `read` lists what it reads."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("add an agent")
        agent = _named(tokens.person_meant(may, args.person).name, args.name)
        # One that is revoked, or that only named itself after its MCP client, has no token, and can be given one.
        was_added = Event.objects.filter(kind="agent_added", facts__agent=agent.name).exclude(actor=agent.name)
        if agent.tokens.exists() or (agent.is_active and was_added.exists()):
            raise Conflict(
                f"The agent {args.name} exists. Widen its rights with `afterchat agent grant {args.name}`, or "
                f"give it a new token with `afterchat agent token {args.name}`."
            )
        _admit(write, may, agent, args, reads_all=args.read_all or not args.read)
        token = Token.issue(agent, Token.Purpose.BEARER, args.expires)
        return NewAgent(**_describe(may, agent).model_dump(), token=token)


def connect_app(caller: Caller, args: Connect) -> AgentOut:
    """Make an agent for an app that signs in over OAuth, with exactly these rights. The consent page calls it."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("connect an app")
        agent = _named(caller.actor, args.name, is_active=False)
        if agent.is_active and not apps.is_agent_of(agent, args):
            raise Conflict(f"You have an agent named {args.name}. Choose another name, or revoke that one first.")
        # An app that has registered again leaves its earlier registration, and that one's tokens, behind.
        agent.tokens.exclude(client_id=args.client_id).delete()
        consent = agent.tokens.filter(purpose=Token.Purpose.APP)
        apps.remember(write, agent, args)
        agent.grants.all().delete()
        agent.credentials.clear()
        agent.runners.clear()
        agent.executes = agent.dispatches = False
        _admit(write, may, agent, args, reads_all=args.read_all, strings={"app": args.client_id})
        ending.end_what_is_due()
        if not consent.exists():
            Token.issue(agent, Token.Purpose.APP, client_id=args.client_id, client_name=args.client_name)
        # No token counts that is dated before it, so one from a clock that was ahead would shut the app out.
        consent.filter(created_at__gt=write.now).update(created_at=write.now)
        return _describe(may, agent)


def grant_agent(caller: Caller, args: AgentRights) -> AgentOut:
    """Give an agent more permissions, within those of its person.

    When a person loses a permission, so do their agents. If the person gets it back, it must be granted to them again.
    """
    if not _names_rights(args):
        raise Invalid(
            "Name what to grant: --write KEY, --read KEY, --read-all, --exec, --dispatch, --runner NAME or "
            "--credential NAME."
        )
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change an agent's rights")
        agent = _active(may, args.name)
        agent.reads_all |= args.read_all
        write.event("agent_granted", agent=agent.name, **_grant(may, agent, args))
        return _describe(may, agent)


def revoke_agent(caller: Caller, args: AgentRights) -> AgentOut:
    """Take the named permissions from an agent. If none is named, revoke the agent and its token."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change an agent's rights")
        agent = managed(may, args.name)
        # A grant can be taken back in a project that its person has since lost.
        for key in {*args.write, *args.read} - set(agent.grants.values_list("project", flat=True)):
            lookup.project(may, key)
        if args.read and agent.reads_all and not args.read_all:
            raise Conflict(
                f"{agent.name} reads all that its person reads. Remove that with `afterchat agent revoke {agent.name} "
                "--read-all`, and then grant what it should read."
            )
        facts = _take(may, agent, args)
        if not _names_rights(args):
            agent.shut_out()
        write.event("agent_revoked", agent=agent.name, **facts)
        ending.end_what_is_due()
        return _describe(may, agent)


def set_agent_rights(caller: Caller, args: ExactRights) -> AgentOut:
    """Give an agent exactly these permissions, and remove all others. Its token stays valid."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("change an agent's rights")
        agent = _active(may, args.name)
        wanted = args.model_copy(update={"read": sorted({*args.read, *args.write})})
        if taken := _beyond(_stored(agent), wanted):
            write.event("agent_revoked", agent=agent.name, **_take(may, agent, taken))
        if added := _beyond(wanted, _stored(agent)):
            added.read = [key for key in added.read if key not in added.write]
            agent.reads_all |= added.read_all
            write.event("agent_granted", agent=agent.name, **_grant(may, agent, added))
        ending.end_what_is_due()
        return _describe(may, agent)


def list_agents(caller: Caller, args: ListAgents) -> Agents:
    """List a person's agents. The owner sees everyone's, and an agent itself."""
    may = rights(caller)
    agents = _managed(may) if may.is_person else Actor.objects.filter(name=caller.actor)
    agents = agents.order_by("name").prefetch_related("grants", "tokens", "credentials", "runners")
    return Agents(agents=[_describe(may, one) for one in agents])


def managed(may: Rights, name: str) -> Actor:
    if not (agent := _managed(may).filter(name=name).first()):
        raise NotFound(f"You have no agent named {name}. `afterchat agent list` shows them, and `agent add` adds one.")
    return agent


def _managed(may: Rights) -> QuerySet[Actor]:
    return Actor.objects.filter(~Q(person=None) if may.is_owner else Q(person=may.caller.actor, left_behind=False))


def _active(may: Rights, name: str) -> Actor:
    agent = managed(may, name)
    if not agent.is_active:
        raise Conflict(f"The agent {agent.name} is revoked. `afterchat agent add {agent.name}` brings it back.")
    return agent


def _named(person: str, name: str, **new: bool) -> Actor:
    agent, _ = Actor.objects.get_or_create(name=name, defaults={"person_id": person, "password": "!", **new})
    if agent.person_id is None:
        raise Conflict(f"{name} is a person's name. Choose another for the agent.")
    if agent.person_id != person:
        raise Conflict(f"The name {name} is taken by another person's agent. Choose another, such as {person}-{name}.")
    return agent


def _admit(
    write: Write, may: Rights, agent: Actor, args: Granted, *, reads_all: bool, strings: dict[str, object] | None = None
) -> None:
    if agent.left_behind:
        agent.left_behind = False
        agent.created_at = write.now
    agent.is_active = True
    agent.reads_all = reads_all
    facts: dict[str, Any] = _grant(may, agent, args) | {"reads_all": reads_all}
    write.event("agent_added", agent=agent.name, strings=strings, **facts)


def _grant(may: Rights, agent: Actor, args: Granted) -> dict[str, Any]:
    """Give the agent these rights. Returns the facts for the event."""
    its_person = rights(Caller(agent.person_id or "", ""))
    for key in args.read:
        agent.grants.get_or_create(project=lookup.project(its_person, key), defaults={"writes": False})
    for key in args.write:
        project = lookup.project(its_person, key)
        if not its_person.writes(key):
            its_person.require_write(key)
        agent.grants.update_or_create(project=project, defaults={"writes": True})
    if args.exec and not its_person.executes:
        raise Forbidden(
            f"{agent.person_id} may not run commands, so neither may an agent of theirs. The owner can allow it with "
            f"`afterchat user grant {agent.person_id} --exec`."
        )
    agent.executes |= args.exec
    agent.dispatches |= args.dispatch
    agent.save()
    secrets = credentials.granted(may, agent, args.credentials)
    machines = runners.granted(may, agent, args.runners)
    agent.credentials.add(*secrets)
    agent.runners.add(*machines)
    return _facts(args, secrets, machines)


def _take(may: Rights, agent: Actor, args: Granted) -> dict[str, Any]:
    """Take these rights from the agent. Returns the facts for the event."""
    agent.stop_writing(args.write)
    agent.grants.filter(project__in=args.read).delete()
    agent.reads_all &= not args.read_all
    agent.executes &= not args.exec
    agent.dispatches &= not args.dispatch
    agent.save()
    secrets = credentials.granted(may, agent, args.credentials)
    machines = runners.granted(may, agent, args.runners)
    agent.credentials.remove(*secrets)
    agent.runners.remove(*machines)
    return _facts(args, secrets, machines)


def _stored(agent: Actor) -> Granted:
    grants = dict(agent.grants.values_list("project", "writes"))
    return Granted.model_construct(
        name=agent.name,
        write=[key for key, writes in grants.items() if writes],
        read=list(grants),
        read_all=agent.reads_all,
        exec=agent.executes,
        dispatch=agent.dispatches,
        credentials=[one.name for one in agent.credentials.all()],
        runners=[one.name for one in agent.runners.all()],
    )


def _beyond(these: Granted, those: Granted) -> Granted | None:
    """Find the rights that are in `these` and not in `those`, if there are any."""
    more: dict[str, Any] = {}
    for name in ("write", "read", "credentials", "runners"):
        more[name] = sorted(set(getattr(these, name)) - set(getattr(those, name)))
    for name in ("read_all", "exec", "dispatch"):
        more[name] = getattr(these, name) and not getattr(those, name)
    return Granted.model_construct(name=these.name, **more) if any(more.values()) else None


def _names_rights(args: AgentRights) -> bool:
    if args.person or args.expires:
        fault = say("{} and {} go with {}", Arg("person"), Arg("expires"), Op("add_agent"))
        raise Invalid(say("{}. {} gives an agent a token with another expiry.", fault, Op("issue_token")))
    return any([args.write, args.read, args.exec, args.dispatch, args.read_all, args.credentials, args.runners])


def _facts(args: Granted, secrets: list[Credential], machines: list[Runner]) -> dict[str, Any]:
    more: dict[str, Any] = {"exec": args.exec, "dispatch": args.dispatch, "reads_all": args.read_all}
    more["credentials"] = [one.ref for one in secrets]
    more["runners"] = [one.ref for one in machines]
    return {"write": args.write, "read": args.read} | {name: value for name, value in more.items() if value}


def _describe(may: Rights, agent: Actor) -> AgentOut:
    # It shows the rights that are in force, which are never more than those of its person.
    # A revoked agent has no grants left to limit, and its person may be revoked too.
    limit = rights(Caller(agent.person_id or "", "")) if agent.is_active else may
    grants = [one for one in agent.grants.all() if may.reads(one.project_id) and limit.reads(one.project_id)]
    written = {one.project_id for one in grants if one.writes and limit.writes(one.project_id)}
    read = {one.project_id for one in grants if not (agent.reads_all and one.writes)}
    key = tokens.describe(agent)
    return AgentOut(
        name=agent.name,
        person=agent.person_id or "",
        write=sorted(written),
        read=sorted(read),
        reads_all=agent.reads_all,
        exec=agent.executes and limit.executes,
        dispatch=agent.dispatches,
        credentials=sorted(one.name for one in agent.credentials.all()),
        runners=sorted(one.name for one in agent.runners.all()),
        has_token=bool(key),
        key=key,
        revoked=not agent.is_active,
        created_at=agent.created_at,
    )
