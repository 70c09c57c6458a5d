"""Files into and out of a workspace, and its commands' output as files."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from afterchat.domain import limits, workspace_refs
from afterchat.domain.caller import Caller
from afterchat.domain.vocabulary import Source
from afterchat.errors import Refused, TooLarge
from afterchat.messages import Arg, Op, say
from afterchat.ops.core.access import Rights
from afterchat.ops.file_contents import members
from afterchat.ops.workspaces import commands, finding, jobs, other_tasks, output
from afterchat.schemas.files import file_name
from afterchat.schemas.runners import Asked
from afterchat.schemas.workspaces import OPEN_STATES, Seed, WriteWorkspaceFile, Written
from afterchat.store.models import Job, Workspace

_READ_S = 30


def write(may: Rights, workspace: Workspace, args: WriteWorkspaceFile) -> Written:
    caller = may.caller
    commands.require_executor(workspace)
    if args.old_text is not None:
        return _edit(caller, workspace, args)
    asked = to_write(may, args)
    asked.path = commands.path_in(workspace, asked.path)
    with jobs.done(caller, workspace, "write", asked, f"{workspace.ref}:{asked.path} was not written") as job:
        facts = job.facts
        return Written(ref=f"{workspace.ref}:{facts['path']}", size=facts["size"], replaced=facts["replaced"])


def _edit(caller: Caller, workspace: Workspace, args: WriteWorkspaceFile) -> Written:
    path = commands.path_in(workspace, args.path or "")
    asked = Asked(path=path, old_text=args.old_text or "", text=args.new_text or "")
    with jobs.done(caller, workspace, "edit", asked, f"{workspace.ref}:{path} was not edited") as job:
        facts = {name: job.facts[name] for name in ("size", "replaced", "lines", "encoding")}
        return Written(ref=f"{workspace.ref}:{job.facts['path']}", **facts)


def to_write(may: Rights, seed: Seed) -> Asked:
    if not seed.source:
        text = seed.text or ""
        if len(text.encode()) > limits.INLINE_BYTES:
            most = limits.in_words(limits.INLINE_BYTES)
            raise TooLarge(say("That is over the limit of {} for text. Pass {}.", most, Arg("source")))
        if (seed.path or "").endswith("/"):
            raise Refused(f"{seed.path} is a folder. Name a file in it.")
        return Asked(path=seed.path or "", text=text)
    if workspace_refs.parse(seed.source):
        how = say("Copy within a workspace with {}; from another, save it with {}.", Op("exec"), Op("create_file"))
        raise Refused(say("{} takes a stored file. {}", Arg("source"), how))
    record, part = members.whole(may, seed.source)
    path = seed.path or "./"
    if path.endswith("/") or path == ".":
        path = posixpath.join(path, file_name(part.name) if part else record.title)
    return Asked(path=path, source=seed.source)


@dataclass
class Taken:
    ref: str
    name: str
    source: Source
    # Where it came from, in words that outlast the workspace.
    origin: str
    pieces: Iterator[bytes]
    is_folder: bool = False
    notices: list[str] = field(default_factory=list)


@contextmanager
def taken(may: Rights, text: str, most_bytes: int = limits.WORKSPACE_FILE_BYTES) -> Iterator[Taken]:
    """Take a file, a command's output, or the whole transcript out of a workspace."""
    workspace = finding.workspace(may, text)
    place = workspace_refs.parse(text)
    where = f"{workspace.spec['executor']} on {workspace.runner.ref}"
    if place and place.path:
        commands.require_executor(workspace)
        asked = Asked(path=place.path, most_bytes=most_bytes)
        failure = f"{workspace.ref}:{place.path} cannot be read"
        with jobs.done(may.caller, workspace, "read", asked, failure, _READ_S) as job:
            ref = f"{workspace.ref}:{job.facts['path']}"
            name = file_name(job.facts["path"])
            notices = ["A secret in it is masked as ***."] if job.facts["is_masked"] else []
            notices += other_tasks.for_a_reader(may.caller, workspace)
            yield Taken(ref, name, "workspace", f"{ref} ({where})", _all_of(job), job.facts["is_folder"], notices)
    elif place and place.command:
        job = finding.command(workspace, text)
        origin = f"{job.command[:1500]} ({job.ref}, {where}, {_ending(job)})"
        notices = ["It has not ended, so this is its output so far."] if job.state in OPEN_STATES else []
        if missing := job.size - output.kept_bytes(job):
            notices.append(
                f"{limits.in_words(missing)} of its output were not kept; a line says where. Redirect it to a file."
            )
        yield Taken(job.ref, f"{job.ref}.log", "output", origin, output.whole(job), notices=notices)
    else:
        origin = f"{workspace.ref} ({where}), to its command {workspace.last_command}"
        yield Taken(workspace.ref, f"{workspace.ref}-transcript.log", "transcript", origin, _transcript(workspace))


def _all_of(job: Job) -> Iterator[bytes]:
    size = 0
    for _, data in output.pieces(job):
        size += len(data)
        yield data
    if size != job.size:
        raise Refused(f"{job.workspace.ref} ended while that was read, so nothing was taken.")


def _ending(job: Job) -> str:
    return f"exit {job.exit_code}" if job.state == "exited" else job.state.replace("_", " ")


def record_of(job: Job) -> Iterator[bytes]:
    heading = f"[{job.ref} by {job.actor}, {job.created_at:%Y-%m-%d %H:%M:%S} UTC, in {job.cwd}]\n$ {job.command}\n"
    for piece in filter(None, chain([heading.encode()], output.whole(job))):
        yield piece
    line_end = "" if piece.endswith(b"\n") else "\n"
    detail = f": {job.detail}" if job.detail else ""
    yield f"{line_end}[{_ending(job)}, {job.duration_ms / 1000:.1f} s{detail}]\n\n".encode()


def _transcript(workspace: Workspace) -> Iterator[bytes]:
    for first in range(1, workspace.last_command + 1, 100):
        for job in workspace.jobs.filter(number__range=(first, first + 99)).defer("sealed").order_by("number"):
            yield from record_of(job)
