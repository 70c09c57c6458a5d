"""Keeping and reading what jobs print. A command's start and end are kept, and its middle is let go."""

from collections.abc import Iterator

from django.db.models import F, Sum

from afterchat.content.text import shown, whole_characters
from afterchat.domain import limits
from afterchat.messages import Op, say
from afterchat.schemas.workspaces import OPEN_STATES, CommandOut
from afterchat.store.models import Job, Output, Workspace

PAGE_BYTES = 16_000
_HEAD_BYTES = 5000
_PIECE_BYTES = 256 * 1024
_MOST_COMMAND_CHARS = 2000


def append(job: Job, offset: int, data: bytes) -> None:
    data = data[max(job.size - offset, 0) :]
    start = max(job.size, offset)
    if not data:
        return
    pieces = [(start + at, data[at : at + _PIECE_BYTES]) for at in range(0, len(data), _PIECE_BYTES)]
    Output.objects.bulk_create(Output(job=job, start=at, end=at + len(piece), data=piece) for at, piece in pieces)
    was = job.size
    job.size = start + len(data)
    if job.kind == "run" and job.size > limits.OUTPUT_HEAD_BYTES:
        job.pieces.filter(start__gte=limits.OUTPUT_HEAD_BYTES, end__lte=job.size - limits.OUTPUT_TAIL_BYTES).delete()
    # Adding up a workspace's output takes as long as it has pieces, so it is done only now and then.
    if job.number and (was // _PIECE_BYTES != job.size // _PIECE_BYTES or (not was and job.number % 20 == 0)):
        _make_room(job.workspace)


def _make_room(workspace: Workspace) -> None:
    """Delete the oldest commands' output that is over the workspace's limit."""
    kept = Output.objects.filter(job__workspace=workspace, job__number__isnull=False).values_list("job")
    room = limits.WORKSPACE_OUTPUT_BYTES
    for job, size in kept.annotate(size=Sum(F("end") - F("start"))).order_by("-job"):
        room -= size
        if room < 0:
            Output.objects.filter(job=job).exclude(job__state__in=OPEN_STATES).delete()


def pieces(job: Job, start: int = 0, end: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Give the output's pieces with their offsets. It reads a few at a time, so holds neither memory nor a cursor."""
    end = job.size if end is None else min(end, job.size)
    while start < end and (rows := list(job.pieces.filter(end__gt=start, start__lt=end).order_by("end")[:64])):
        for row in rows:
            yield max(row.start, start), bytes(row.data[max(start - row.start, 0) : end - row.start])
        start = rows[-1].end


def whole(job: Job) -> Iterator[bytes]:
    reached = 0
    for at, data in (*pieces(job), (job.size, b"")) if job.kind == "run" else pieces(job):
        if at > reached:
            yield f"\n[{at - reached:,} bytes are left out here]\n".encode()
        yield data
        reached = at + len(data)


def kept_bytes(job: Job) -> int:
    return int(job.pieces.filter(end__lte=job.size).aggregate(size=Sum(F("end") - F("start")))["size"] or 0)


def last_lines(job: Job) -> str:
    end = b"".join(data for _, data in pieces(job, max(job.size - 3000, 0)))
    return "\n".join(shown(end).splitlines()[-20:])


def _stretch(job: Job, start: int, most: int) -> tuple[int, bytes]:
    """Read the first unbroken output that is kept from `start` on. It ends at a line, or at least at a character."""
    start = max(start, job.pieces.filter(end__gt=start).order_by("end").values_list("start", flat=True).first() or 0)
    data = b""
    for at, piece in pieces(job, start, start + most):
        if at == start + len(data):
            data += piece
    if not data:
        return job.size, b""
    if start + len(data) < job.size:
        return start, data[: data.rfind(b"\n", len(data) // 2) + 1] or whole_characters(data)
    return start, whole_characters(data) if job.state in OPEN_STATES else data


def described(job: Job) -> CommandOut:
    plain = ("ref", "actor", "cwd", "state", "exit_code", "detail", "created_at", "duration_ms", "size")
    takes_input = job.state == "running" and not job.facts.get("has_no_input")
    command = job.command
    if job.state != "held" and len(command) > _MOST_COMMAND_CHARS:
        command = command[:_MOST_COMMAND_CHARS] + "…"
    return CommandOut(**{name: getattr(job, name) for name in plain}, command=command, takes_input=takes_input)


def with_output(job: Job, offset: int | None) -> CommandOut:
    """Describe a command with a page of output from the offset. With none, give all of it, or its start and its end."""
    result = described(job)
    is_long = offset is None and job.size > PAGE_BYTES
    start = min(offset or 0, job.size)
    most = _HEAD_BYTES if is_long else PAGE_BYTES
    result.offset, data = _stretch(job, start, most) if start < job.size else (start, b"")
    result.output = shown(data)
    result.next_offset = result.offset + len(data)
    if result.offset > start:
        result.notices.append(f"Bytes {start:,} to {result.offset:,} are no longer kept. Send long output to a file.")
    if is_long and data:
        at, tail = _stretch(job, job.size - PAGE_BYTES + _HEAD_BYTES, PAGE_BYTES)
        kept = tail[tail.find(b"\n", 0, 1000) + 1 :].lstrip(bytes(range(0x80, 0xC0)))
        result.tail = shown(kept)
        result.omitted = (result.next_offset, at + len(tail) - len(kept))
        result.next_offset = at + len(tail)
    if b"\0" in data:
        result.output, result.tail = _readable(result.output[:200]), _readable(result.tail[:200])
        save = Op("create_file", source=job.ref)
        result.notices.append(say("The output is binary, so little of it is shown. {} saves it.", save))
    return result


def _readable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter in "\n\t" else "\ufffd" for letter in text)
