"""Who may do what. `rights` answers, and every operation asks it."""

from dataclasses import dataclass, replace

from django.db.models import Q

from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Forbidden, NeedsConsent, Unauthorized
from afterchat.store import bindings
from afterchat.store.models import Actor, Grant, Project
from afterchat.store.prepared import Prepared

_grant_rows = Prepared(
    lambda name: Actor.objects.filter(name=name).values_list(
        *("is_active", "is_owner", "person", "reads_all", "executes"),
        *("grants__project", "grants__writes", "grants__administers"),
    )
)
_unaccepted_keys = Prepared(
    lambda name: (
        Project.objects.filter(awaits_owner=True)
        .exclude(key__in=Grant.objects.filter(actor__name=name).values("project"))
        .values_list("key")
    )
)
# Projects' keys. None stands for every project.
Keys = frozenset[str] | None


@dataclass(frozen=True)
class Rights:
    caller: Caller
    # The caller, or the person whose agent it is.
    person: str
    readable: Keys
    writable: Keys
    administered: Keys
    executes: bool
    # The project of the caller's repository, if it has one that the caller may read.
    folder_project: str | None = None

    @property
    def is_person(self) -> bool:
        return self.person == self.caller.actor

    @property
    def is_owner(self) -> bool:
        return self.administered is None

    def reads(self, project: str) -> bool:
        return self.readable is None or project in self.readable

    def writes(self, project: str) -> bool:
        return self.writable is None or project in self.writable

    def administers(self, project: str) -> bool:
        return self.administered is None or project in self.administered

    def visible(self, project_field: str = "project") -> Q:
        return Q() if self.readable is None else Q(**{f"{project_field}__in": self.readable})

    def require_write(self, project: str) -> None:
        if self.writes(project):
            if project == GLOBAL and self.is_person:
                self.require_person("write to GLOBAL, which every project reads")
            return
        name = self.caller.actor
        granted = ", ".join(sorted(self.writable or ())) or "no project"
        role = f"An admin of {project} can allow it with `afterchat user grant {self.person} --writer {project}`"
        grant = f"`afterchat agent grant {name} --write {project}`"
        if self.is_person:
            raise Forbidden(f"{name} may only read {project}. {role}.")
        if rights(Caller(self.person, "")).writes(project):
            raise Forbidden(
                f"The agent {name} may not write to {project}; it writes to {granted}. "
                f"Its person can allow it with {grant}."
            )
        raise Forbidden(
            f"The agent {name} may not write to {project}, and neither may its person, {self.person}. "
            f"{role}, and then {self.person} with {grant}."
        )

    def require_exec(self) -> None:
        if self.executes:
            return
        name = self.caller.actor
        role = f"`afterchat user grant {self.person} --exec`"
        grant = f"`afterchat agent grant {name} --exec`"
        if self.is_person:
            raise Forbidden(f"{name} may not use workspaces. The owner can allow it with {role}.")
        if rights(Caller(self.person, "")).executes:
            raise Forbidden(f"The agent {name} may not use workspaces. Its person can allow it with {grant}.")
        raise Forbidden(
            f"The agent {name} may not use workspaces, and neither may its person, {self.person}. "
            f"The owner can allow it with {role}, and then {self.person} with {grant}."
        )

    def require_person(self, deed: str, *, consent: bool = True) -> None:
        if not self.is_person:
            raise Forbidden(f"Only a person may {deed}, and {self.caller.actor} is an agent. Ask your person to do it.")
        if consent and not self.caller.consent:
            raise NeedsConsent(deed)

    def require_admin(self, project: str, deed: str, *, consent: bool = True) -> None:
        # The refusal names the project, so it must be one that the caller may read.
        if self.is_person and not self.administers(project):
            raise Forbidden(
                f"Only an admin of {project} may {deed}. One of them can do it, or allow it with "
                f"`afterchat user grant {self.person} --admin {project}`."
            )
        self.require_person(deed, consent=consent)

    def require_owner(self, deed: str, *, consent: bool = True) -> None:
        if self.is_person and not self.is_owner:
            raise Forbidden(f"Only the owner of this Afterchat may {deed}. Ask them to do it.")
        self.require_person(deed, consent=consent)


def rights(caller: Caller) -> Rights:
    """Read the caller's rights afresh, so that a change of grants holds from the next call on."""
    if not (rows := _grant_rows(caller.actor)):
        raise Unauthorized(f"No agent is named {quoted(caller.actor)}. Add it: `afterchat agent add NAME --write KEY`.")
    is_active, is_owner, person, reads_all, executes = rows[0][:5]
    if caller.is_agent and person is None:
        raise Unauthorized(f"{caller.actor} is a person, not an agent. `afterchat agent list` shows the agents.")
    if not is_active:
        noun, command = ("agent", "agent") if person else ("person", "user")
        raise Unauthorized(
            f"The {noun} {caller.actor} is revoked. `afterchat {command} add {caller.actor}` brings it back."
        )
    folder_project = bindings.project_of(caller.checkout)
    if folder_project and (is_owner or person == OWNER) and folder_project in unaccepted(caller.actor):
        # Anybody can bind a repository's address to a project of their own, with its rules and its verify command.
        folder_project = None
    if is_owner:
        return Rights(caller, caller.actor, None, None, None, True, folder_project)

    grants = {project: writes for *_, project, writes, _ in rows if project}
    if caller.writes_to_folder and folder_project:
        grants[folder_project] = True
    may = Rights(
        caller,
        person or caller.actor,
        readable=None if reads_all and person else frozenset([GLOBAL, *grants]),
        writable=frozenset(project for project, writes in grants.items() if writes),
        administered=frozenset(project for *_, project, _, administers in rows if administers and not person),
        executes=executes,
    )
    if person not in (None, OWNER):
        may = _capped(may, rights(Caller(person, "")))
    return replace(may, folder_project=folder_project) if folder_project and may.reads(folder_project) else may


def unaccepted(actor: str) -> set[str]:
    """Find other people's projects that the owner has neither accepted nor granted to this agent of theirs."""
    return {key for (key,) in _unaccepted_keys(actor)}


def without_unaccepted(may: Rights, asked_for: str | None) -> Rights:
    """Narrow the rights for what a model is shown unasked. The owner reads every project, and anybody can make one."""
    if may.readable is not None:
        return may
    left_out = unaccepted(may.caller.actor) - {asked_for}
    if not left_out:
        return may
    return replace(may, readable=frozenset(Project.objects.values_list("key", flat=True)) - left_out)


def _capped(agent: Rights, person: Rights) -> Rights:
    def both(one: Keys, other: Keys) -> Keys:
        if one is None or other is None:
            return other if one is None else one
        return one & other

    return replace(
        agent,
        readable=both(agent.readable, person.readable),
        writable=both(agent.writable, person.writable),
        executes=agent.executes and person.executes,
    )
