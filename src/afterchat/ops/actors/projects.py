import shlex
from typing import Literal

from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.refs import GLOBAL
from afterchat.errors import Conflict, Forbidden, Invalid, Refused
from afterchat.messages import PerFace, say
from afterchat.ops.actors import offers
from afterchat.ops.core import binding, lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import claims, describe
from afterchat.schemas.projects import BindProject, Bound, CreateProject, ProjectOut, UpdateProject
from afterchat.store import bindings
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Actor, Grant, Project, Run
from afterchat.store.models.work import ENDED_PROCESS

_CHECKS = ("verify", "require_proof", "require_review")
_LOGGED = ("verify", "setup", "repository", "credentials")


def create_project(caller: Caller, args: CreateProject) -> ProjectOut:
    """Create a project. An agent that does so may write to it, and its person is its admin."""
    with writing(caller) as write:
        project = create(write, rights(caller), args.key, args.name, args.description)
        return describe.projects(rights(caller), [project])[0]


def create(write: Write, may: Rights, key: str, name: str | None = None, description: str = "") -> Project:
    """Create a project. `may` is out of date afterwards."""
    if Project.objects.filter(key=key).exists():
        use_it = PerFace(
            f"Pass project={key} to use it, or choose", cli=f"Use it with --project {key}, or choose", web="Choose"
        )
        raise Conflict(say("The key {} is taken. {} another key.", key, use_it if may.reads(key) else "Choose"))
    project = Project.objects.create(
        key=key, name=name or key, description=description, created_at=write.now, awaits_owner=may.person != OWNER
    )
    write.event("project_created", key)
    # An agent never exceeds its person, so they get the project too.
    for actor in Actor.objects.filter(name__in=(write.caller.actor, may.person), is_owner=False):
        Grant.objects.create(actor=actor, project=project, writes=True, administers=actor.name == may.person)
    return project


def update_project(caller: Caller, args: UpdateProject) -> ProjectOut:
    """Change a project's name, description, checks or workspace settings."""
    with writing(caller) as write:
        may = rights(caller)
        project = lookup.project_to_write(may, args.key)
        wanted = dict.fromkeys(args.clear, "") | args.model_dump(
            exclude={"key", "clear", "credentials"}, exclude_none=True
        )
        if args.credentials:
            wanted["credentials"] = " ".join(dict.fromkeys(args.credentials))
        changed = [name for name, value in wanted.items() if value != getattr(project, name)]
        # An agent with a shell is taken for its person, and must not be able to lift a check in passing.
        is_laxer = any(name in _CHECKS and getattr(project, name) for name in changed)
        if is_laxer:
            may.require_admin(project.key, "change or remove a project's checks")
        elif "verify" in changed:
            may.require_admin(project.key, "set the project's verify command")
        elif "setup" in changed:
            may.require_admin(project.key, "choose the command that sets up a project's worktrees")
        elif "repository" in changed or "credentials" in changed:
            may.require_admin(project.key, "choose where a project's workspaces send code and credentials")
        else:
            may.require_admin(project.key, "change a project", consent=False)
        if changed:
            for name in changed:
                setattr(project, name, wanted[name])
            if "main_branch" in changed:
                project.looks = None
            project.save(update_fields=[*changed, "looks"])
            strings: dict[str, object] = {name: getattr(project, name) for name in _LOGGED if name in changed}
            write.event("project_updated", project.key, strings=strings, fields=changed)
        if "idle_hours" in changed:
            for run in Run.objects.filter(task__project=project, ending="").exclude(process=ENDED_PROCESS):
                claims.heard_from(run, project, run.seen_at)
        return describe.projects(may, [project])[0]


def bind_project(caller: Caller, args: BindProject) -> Bound:
    """Bind the caller's git repository to a project, creating the project if there is none."""
    if caller.checkout is None or not caller.checkout.own_marks:
        raise Refused(
            "This folder is not in a git repository, so there is nothing to bind. Run `git init` first, or make a "
            "project with `afterchat project add KEY` and pass --project KEY."
        )
    if args.key == GLOBAL:
        raise Invalid("GLOBAL is for notes that hold in every project, and has no repository. Choose another key.")
    with writing(caller) as write:
        may = rights(caller)
        current = bindings.project_of(caller.checkout)
        if not args.rebind:
            offers.require_accepted(may, current)
        key = args.key or may.folder_project or _free_key(args.suggested_key)
        offers.require_accepted(may, key)
        if current not in (None, key) and not args.rebind:
            raise Conflict(
                f"This repository belongs to {may.folder_project or 'another project'}. "
                f"To bind it to {key} instead, run `afterchat init {key} --rebind`."
            )
        for other in binding.holders(caller.checkout) - {key} if args.rebind else ():
            if not may.reads(other):
                raise Forbidden("This repository belongs to another project, and only its admin may take it away.")
            may.require_admin(other, "take a repository from its project")
        outcome: Literal["created", "bound", "unchanged"] = "unchanged" if current == key else "bound"
        if not Project.objects.filter(key=key).exists():
            create(write, may, key, args.name)
            may = rights(caller)
            outcome = "created"
        project = lookup.project_to_write(may, key)
        binding.bind(write, caller.checkout, key, take=args.rebind)
        if args.repository and project.repository is None:
            _record_address(write, may, project, args.repository, is_new=outcome == "created")
        return Bound(**describe.projects(may, [project])[0].model_dump(), outcome=outcome, notices=write.notices)


def _record_address(write: Write, may: Rights, project: Project, address: str, *, is_new: bool) -> None:
    # Any writer may bind a clone, and must not thereby choose the code that others' workspaces run.
    if not (is_new or (may.administers(project.key) and may.caller.consent)):
        command = f"afterchat project set {project.key} --repository {shlex.quote(address)}"
        write.notices.append(f"Workspaces do not have this repository's URL yet. An admin can set it: `{command}`.")
        return
    project.repository = address
    project.save(update_fields=["repository"])
    write.event("project_updated", project.key, strings={"repository": address}, fields=["repository"])
    write.notices.append(f"Workspaces will clone {address} for each task.")


def _free_key(suggested: str | None) -> str:
    if suggested is None:
        raise Invalid("No key can be made from this folder's name. Give one: `afterchat init KEY`.")
    # A folder's name may suggest a new project, but it is no evidence for joining one that exists.
    if Project.objects.filter(key=suggested).exists():
        raise Conflict(
            f"There is a project {suggested} already, and this repository is not bound to it. "
            f"Run `afterchat init {suggested}` to join it, or `afterchat init KEY` to start another."
        )
    return suggested
