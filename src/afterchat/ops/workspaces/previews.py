"""A person's requests to a server in a workspace. Each is a job that has no number, and goes once it is answered."""

from typing import NamedTuple

from pydantic import ValidationError

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Refused
from afterchat.ops.core import consent
from afterchat.ops.core.access import rights
from afterchat.ops.workspaces import commands, finding, jobs, output
from afterchat.schemas.runners import Asked, Fetch, ResponseHead
from afterchat.store import hashing
from afterchat.store.models import Workspace

_TRAVEL_S = 10


class Fetched(NamedTuple):
    head: ResponseHead
    body: bytes
    has_network: bool


def _usable(caller: Caller, ref: str) -> Workspace:
    may = rights(caller)
    workspace = finding.workspace(may, ref)
    consent.require_to_use(may, workspace)
    commands.require_executor(workspace)
    if not workspace.runner.about.get("has_previews"):
        raise Refused(f"The runner of {workspace.ref} is too old for previews. Upgrade Afterchat on its machine.")
    return workspace


def names(caller: Caller, ref: str, port: int) -> tuple[str, str]:
    """Give the workspace's ref, and the first part of a preview's host name, which no other has in any store."""
    workspace = _usable(caller, ref)
    return workspace.ref, f"ws{workspace.pk}-{port}-{hashing.digest('preview', workspace.uuid.hex)[:16]}"


def fetch(caller: Caller, ref: str, asked: Fetch) -> Fetched:
    workspace = _usable(caller, ref)
    failure = f"Port {asked.port} of {workspace.ref} cannot be shown"
    seconds = limits.PREVIEW_S + _TRAVEL_S
    with jobs.done(caller, workspace, "fetch", Asked(text=asked.model_dump_json()), failure, seconds) as job:
        answer = b"".join(data for _, data in output.pieces(job))
    if len(answer) != job.size:
        raise Refused(f"{failure}: the workspace has ended.")
    head, _, body = answer.partition(b"\n")
    try:
        return Fetched(ResponseHead.model_validate_json(head), body, workspace.spec["network"])
    except ValidationError:
        raise Refused(f"{failure}: its runner's answer is malformed.") from None
