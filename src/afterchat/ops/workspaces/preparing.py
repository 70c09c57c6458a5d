"""The command that clones the repository or clears the checkout, gathers a task's work and runs the set-up."""

import re
import secrets
import shlex
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction

from afterchat.domain import git_hosts, limits, repositories
from afterchat.domain.caller import Caller
from afterchat.errors import Refused
from afterchat.ops.workspaces import commands, ending, jobs, output, risk, snapshot
from afterchat.schemas.runners import Asked
from afterchat.store.models import Job, Record, Workspace

# Exit codes of preparing.sh.
_CLONE_FAILED, _CHECKOUT_FAILED, _SETUP_FAILED = 10, 11, 13
_ASKS_FOR_A_LOGIN = ("authentication failed", "could not read username", "could not read password", "error: 403")
_REFUSES_A_KEY = ("permission denied", "host key verification failed")


@dataclass(frozen=True)
class Plan:
    branch: str
    # Where the task was last worked on, if that was on another branch.
    earlier_branch: str
    earlier_head: str
    # For each task that this one builds on, by its ref: the commits that have its work, the best first.
    groundwork: dict[str, list[str]]
    # The refs of the stored bundles, the latest first.
    bundles: list[str]
    # The commits that its earlier workspaces have pushed, the latest first.
    pushed: list[str]
    # The main branch's commit with which `land` has refused it.
    refused_at: str


def start(caller: Caller, workspace: Workspace, task: Record, plan: Plan, *, is_repeated: bool = False) -> Job:
    project = task.project
    is_switch = ending.is_switching(workspace)
    for ref in plan.bundles:
        jobs.add(caller, workspace, "write", Asked(path=f".git/afterchat/{ref}.bundle", source=ref))
    values = {
        "address": _address(workspace),
        "main": project.main_branch,
        "usual": " ".join(repositories.USUAL_MAIN_BRANCHES),
        "author": workspace.creator_id,
        "branch": plan.branch,
        "earlier_branch": plan.earlier_branch,
        "earlier_head": plan.earlier_head,
        "groundwork": " ".join(f"{ref}={','.join(commits)}" for ref, commits in plan.groundwork.items()),
        "bundles": " ".join(plan.bundles),
        "pushed": " ".join(plan.pushed),
        "refused_at": plan.refused_at,
        "task": task.ref,
        "began_ref": snapshot.began_ref(task.pk),
        "aside": f"refs/afterchat/aside/{workspace.last_command + 1}" if is_switch else "",
        "is_repeated": "yes" if is_repeated else "",
    }
    lines = [f"{name}={shlex.quote(value)}" for name, value in values.items()]
    lines += [_unquoted("setup", project.setup), Path(__file__).with_suffix(".sh").read_text()]
    seconds = 60 * (limits.CLONE_MINUTES + project.verify_minutes)
    asked = Asked(command="\n".join(lines), timeout_s=seconds, close_stdin=True)
    title = f"Switch to {task.ref}" if is_switch else f"Clone, and check out {task.ref}"
    shown = risk.masked(f"# {title}\n{project.setup}", asked, jobs.secrets(workspace)).strip()
    facts = {"prepares": [*plan.bundles, *plan.pushed]}
    return commands.start(caller, workspace, asked, risk.Judgement("allow"), command=shown, cwd=".", facts=facts)


def _unquoted(name: str, command: str) -> str:
    """Assign a command as it is written, so that the runner finds and masks the secrets that it sets."""
    end = secrets.token_hex(16)
    return f"{name}_text() {{ cat <<'{end}'\n{command}\n{end}\n}}\n{name}=$({name}_text)"


def _address(workspace: Workspace) -> str:
    """Give the project's address. A person's origin is often ssh, while the workspace has a token for that host."""
    address = workspace.project.repository or ""
    https = repositories.over_https(address)
    hosts = [git_hosts.authority(one["git"]) for one in workspace.bound if one.get("git")]
    return https if https and any(https.startswith(f"https://{host}/") for host in hosts) else address


def has_code(workspace: Workspace) -> bool:
    """Whether it has its task's checkout, or is still getting that."""
    if "switch" in workspace.spec:
        return True
    job = ending.preparation(workspace)
    if not job or job.state not in ("queued", "running", "exited"):
        return False
    return job.exit_code not in (_CLONE_FAILED, _CHECKOUT_FAILED)


def printed(job: Job) -> str:
    start = b"".join(data for _, data in output.pieces(job, 0, limits.OUTPUT_HEAD_BYTES))
    return start.decode(errors="replace")


def has_switched(job: Job) -> bool:
    """Whether the new task's checkout is complete, whatever became of the set-up."""
    return bool(re.search(r"(?m)^Switched to \S+$", printed(job)))


def note_result(job: Job) -> None:
    """Record the bundles and commits that the command has taken up, and whether it has completed a switch.

    The workspace's own work now replaces what it has taken up.
    """
    restored = re.findall(r"(?m)^Restored (\S+):", printed(job))
    with transaction.atomic():
        workspace = ending.live().select_for_update().filter(pk=job.workspace_id).first()
        if not workspace or workspace.spec.get("switch", 1) != job.number:
            return
        if ending.is_switching(workspace) and not has_switched(job):
            return
        workspace.facts.pop("is_switching", None)
        workspace.facts["restored"] = [ref for ref in job.facts["prepares"] if ref in restored]
        workspace.save(update_fields=["facts"])


def require_code(job: Job, task: Record, notices: list[str]) -> None:
    """Refuse if the command has ended without a checkout."""
    if job.state == "exited" and job.exit_code in (_CLONE_FAILED, _CHECKOUT_FAILED):
        quoted = [f"  > {line}" for line in output.last_lines(job).splitlines()[-8:]]
        raise Refused("\n".join([job.detail, f"{job.ref} printed:", *quoted, *notices, f"You hold {task.ref}."]))


def what_failed(job: Job) -> str:
    """Name the step at which the ended command failed, and the remedy."""
    workspace = job.workspace
    key = workspace.project_id
    said = output.last_lines(job).lower()
    then = f"Then destroy {workspace.ref}, and create a workspace for the task again. Until then it has no code."
    if job.number != 1 and job.exit_code != _SETUP_FAILED:
        return ""
    if job.state != "exited":
        return "The clone or the setup did not finish. Its output shows how far it got."
    if job.exit_code == _CLONE_FAILED:
        return f"Cloning {_address(workspace)} failed. {_remedy(workspace, said)} {then}"
    if job.exit_code == _CHECKOUT_FAILED and "has no branch" in said:
        name_it = f"`afterchat project set {key} --main-branch NAME`"
        return f"The checkout failed. Push the main branch, or have an admin name it with {name_it}. {then}"
    if job.exit_code == _CHECKOUT_FAILED:
        return f"The checkout failed. If a copied file or a credential's file is in the way, leave it out. {then}"
    if job.exit_code == _SETUP_FAILED:
        command = job.command.partition("\n")[2][:500]
        return (
            f"The setup failed, and the code is checked out. Fix the cause, and run it yourself: `{command}`. "
            f"An admin changes it with `afterchat project set {key} --setup CMD`."
        )
    return ""


def _remedy(workspace: Workspace, said: str) -> str:
    key = workspace.project_id
    names = [one["name"] for one in workspace.bound if one.get("git")]
    change = f"`afterchat project set {key} --repository URL`"
    add = f"`afterchat credential add NAME --git HOST --allow {workspace.creator_id}`"
    name_it = f"`afterchat project set {key} --credential NAME`"
    if "git is not installed" in said:
        return "The owner must install git on the runner, or choose an image that has it."
    if any(words in said for words in _ASKS_FOR_A_LOGIN) and names:
        return (
            f"The git server refused the login. A person must check that the credential {' or '.join(names)} is for "
            f"this host and may read the repository. `afterchat credential set {names[0]}` replaces the token."
        )
    if any(words in said for words in (*_ASKS_FOR_A_LOGIN, *_REFUSES_A_KEY)):
        return f"The git server wants a login, and git has none for it. A person gives one with {add} and {name_it}."
    if not workspace.spec["network"]:
        return "This workspace has no network, and a clone needs one."
    reach = ""
    if workspace.spec["executor"] != "native":
        reach = " For a server on the runner's own machine, the owner must open its port (`--open-port`)."
    return f"Check that the address is right, and that its server is up. An admin changes it with {change}.{reach}"
