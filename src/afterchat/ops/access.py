"""Who may do what. `rights` answers, and every operation asks it."""

from dataclasses import dataclass

from django.db.models import Q

from afterchat.errors import Forbidden, NeedsConsent, Unauthorized
from afterchat.schemas.caller import Caller
from afterchat.schemas.refs import GLOBAL
from afterchat.schemas.vocabulary import quoted
from afterchat.store import bindings
from afterchat.store.models import Actor
from afterchat.store.prepared import Prepared, Slot

_GRANTS = Prepared(
    Actor.objects.filter(name=Slot("name")).values_list(
        "is_active", "is_owner", "person", "reads_all", "grants__project", "grants__writes"
    )
)


@dataclass(frozen=True)
class Rights:
    caller: Caller
    is_person: bool
    # Projects' keys. None stands for every project.
    readable: frozenset[str] | None
    writable: frozenset[str] | None
    # The project of the caller's repository, if it has one that the caller may read.
    folder_project: str | None

    def reads(self, project: str) -> bool:
        return self.readable is None or project in self.readable

    def writes(self, project: str) -> bool:
        return self.writable is None or project in self.writable

    def visible(self, project_field: str = "project") -> Q:
        return Q() if self.readable is None else Q(**{f"{project_field}__in": self.readable})

    def require_write(self, project: str) -> None:
        if not self.writes(project):
            name, granted = self.caller.actor, ", ".join(sorted(self.writable or ())) or "no project"
            raise Forbidden(
                f"The agent {name} may not write to {project}; it writes to {granted}. "
                f"Its person can allow it with `afterchat agent grant {name} --write {project}`."
            )

    def require_person(self, deed: str, *, consent: bool = True) -> None:
        if not self.is_person:
            raise Forbidden(f"Only a person may {deed}, and {self.caller.actor} is an agent. Ask your person to do it.")
        if consent and not self.caller.consent:
            raise NeedsConsent(deed)


def rights(caller: Caller) -> Rights:
    """Read afresh for each operation, so that a change of grants holds from the next call on."""
    if not (rows := _GRANTS.rows(name=caller.actor)):
        raise Unauthorized(f"No agent is named {quoted(caller.actor)}. Add it: `afterchat agent add NAME --write KEY`.")
    is_active, is_owner, person, reads_all = rows[0][:4]
    if caller.is_agent and person is None:
        raise Unauthorized(f"{caller.actor} is a person, not an agent. `afterchat agent list` shows the agents.")
    if not is_active:
        raise Unauthorized(f"The agent {caller.actor} is revoked. `afterchat agent add {caller.actor}` brings it back.")
    folder_project = bindings.project_of(caller.checkout)
    if is_owner:
        return Rights(caller, True, None, None, folder_project)

    grants = {project: writes for *_, project, writes in rows if project}
    if caller.writes_to_folder and folder_project:
        grants[folder_project] = True
    readable = None if reads_all else frozenset([GLOBAL, *grants])
    writable = frozenset(project for project, writes in grants.items() if writes)
    folder_project = folder_project if readable is None or folder_project in readable else None
    return Rights(caller, person is None, readable, writable, folder_project)
