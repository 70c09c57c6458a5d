import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.db.models import Q

from afterchat import config
from afterchat.content import encodings, isolated, leaks, masking, media
from afterchat.content.survey import Extracted
from afterchat.errors import AfterchatError, Invalid, Refused
from afterchat.ops import citations, describe, links, lookup, records
from afterchat.ops.access import Rights, rights
from afterchat.ops.faults import explaining_faults
from afterchat.ops.files import extraction, inline, members, screening, transfer
from afterchat.ops.indexing import files as indexing
from afterchat.ops.workspaces import files as workspace_files
from afterchat.ops.workspaces import finding
from afterchat.schemas import limits
from afterchat.schemas.caller import Caller
from afterchat.schemas.files import CreateFile, NewFile, file_name
from afterchat.schemas.records import Saved
from afterchat.schemas.uploads import Upload
from afterchat.schemas.vocabulary import Source, quoted
from afterchat.store import blobs, engine
from afterchat.store.ledger import Write, writing
from afterchat.store.models import File, Project, Record

# What is left after so long is done in the background.
_INDEXING_S = 8


@dataclass
class _Arrival:
    """What a source says of the bytes that it gave."""

    source: Source
    detail: str = ""
    name: str = ""
    media_type: str = ""
    encoding: str = ""
    notices: Sequence[str] = ()


def create_file(caller: Caller, args: CreateFile) -> Saved:
    """Store a file from text, base64, a URL, a chat's attachment, another file or its member, or a workspace."""
    deadline = time.monotonic() + limits.CALL_S
    may = _checked(caller, args)
    if args.path is not None:
        raise Refused(transfer.instead_of_a_path(may, args, args.path))
    with blobs.scratch() as folder, blobs.receiving(folder) as receiver:
        arrival = _receive(may, args, receiver, folder)
        return _store(caller, args, receiver.staged(), arrival, deadline)


def upload_file(caller: Caller, args: NewFile, upload: Upload) -> Saved:
    """The same for bytes that a face streams in."""
    may = _checked(caller, args)
    if upload.from_checkout and (key := lookup.project_to_write(may, args.project).key) != may.folder_project:
        raise Refused(
            f"path takes only files in the checkout of {key}, and this folder is not that. Pass text or base64, or "
            f"have your person run `afterchat init {key}` here, or `afterchat file add PATH --project {key}`."
        )
    with blobs.scratch() as folder, blobs.receiving(folder) as receiver:
        blobs.require_room(folder, upload.size or 0)
        _write_all(receiver, screening.masked(upload.pieces) if upload.command else upload.pieces)
        source: Source = "command" if upload.command else "path" if upload.path else "upload"
        arrival = _Arrival(source, upload.command or upload.path, upload.name, upload.media_type)
        return _store(caller, args, receiver.staged(), arrival, time.monotonic() + limits.CALL_S)


def _checked(caller: Caller, args: NewFile) -> Rights:
    """All that can be refused before a byte is read. `writing` asks again."""
    may = rights(caller)
    lookup.project_to_write(may, args.project)
    if args.encoding and not encodings.known(args.encoding):
        raise Invalid(f"{quoted(args.encoding)} is not an encoding. Use one such as windows-1251, or leave it out.")
    for ref in args.link:
        citations.target(may, ref)
    return may


def _write_all(receiver: blobs.Receiver, pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        receiver.write(piece)


def _receive(may: Rights, args: CreateFile, receiver: blobs.Receiver, folder: Path) -> _Arrival:
    if args.source and (ref := finding.ref_meant(may, args.source)):
        with workspace_files.taken(may, ref) as taken:
            if taken.is_folder:
                raise Refused(f"{taken.ref} is a folder. Name a file, or pack it first with exec, as by tar.")
            _write_all(receiver, screening.masked(taken.pieces) if taken.source in screening.PRINTED else taken.pieces)
        return _Arrival(
            taken.source, taken.origin, taken.name, "", "utf-8" * (taken.source == "transcript"), taken.notices
        )
    if args.source:
        record, part = members.whole(may, args.source)
        with members.bytes_of(record, part, folder).open("rb") as stream:
            _write_all(receiver, encodings.pieces(stream))
        if part:
            return _Arrival("member", members.ref_of(record, part), part.name, encoding=record.file.stated_encoding)
        return _Arrival("copy", record.ref, record.title, record.file.media_type, record.file.stated_encoding)
    if args.url or args.attachment:
        return _fetch(args, receiver)
    if args.text is not None:
        _write_all(receiver, inline.of_text(args.text))
        return _Arrival("text")
    _write_all(receiver, inline.of_base64(args.base64 or ""))
    return _Arrival("base64", media_type=inline.media_type(args.base64 or ""))


def _fetch(args: CreateFile, receiver: blobs.Receiver) -> _Arrival:
    from afterchat.content import fetch

    attached = args.attachment
    url = attached.download_url if attached else args.url or ""
    got = fetch.fetch(url, receiver.write, config.fetch_hosts())
    if attached:
        # Its address is a signed one, which is a secret now and useless in an hour.
        said = (attached.file_name or got.name, attached.mime_type or got.media_type)
        return _Arrival("attachment", attached.file_id[:200], *said, got.encoding)
    return _Arrival("url", fetch.without_secrets(url), got.name, got.media_type, got.encoding)


def _store(caller: Caller, args: NewFile, staged: blobs.Staged, arrival: _Arrival, deadline: float) -> Saved:
    name = args.name or file_name(leaks.hidden(arrival.name))
    file = File(sha256=staged.sha256, size=staged.size, source=arrival.source)
    file.source_detail = masking.shown_command(arrival.detail)
    file.stated_encoding = encodings.known(args.encoding or arrival.encoding) or ""
    seconds = min(extraction.IN_A_CALL_S, max(deadline - time.monotonic(), 1))
    target = staged.path.with_name("text")
    found = isolated.extract(staged.path, target, name, arrival.media_type, file.stated_encoding, seconds)
    if arrival.source not in screening.PRINTED:
        screening.check(rights(caller), name or "the file", staged.path, target, found)
    waiting_type = isolated.signed_type(staged.path) or media.by_name(name) or arrival.media_type[:100]
    file.media_type = found.media_type if found else waiting_type or media.BINARY
    needed = [staged, *extraction.staged_text(found, target)]
    try:
        for one in needed:
            blobs.keep(one)
        with writing(caller) as write:
            extraction.keep_if_dropped(needed)
            may = rights(caller)
            project = lookup.project_to_write(may, args.project)
            name = name or f"file{media.extension(file.media_type)}"
            record, is_new = _record(write, may, project, name, args, file, found)
            links.add_refs(write, may, record, "related", args.link)
            write.notices += arrival.notices
    except BaseException:
        extraction.drop_unused(caller, *(one.sha256 for one in needed))
        raise
    if not is_new:
        with engine.unless_busy():
            extraction.clear_abandoned()
        extraction.drop_unused(caller, *(one.sha256 for one in needed))
    try:
        with explaining_faults():
            indexing.index(record.pk, min(time.monotonic() + _INDEXING_S, deadline))
    except AfterchatError as error:
        write.notices.append(f"It is stored, but not yet searchable: {error}")
    return describe.saved(write, may, Record.objects.get(pk=record.pk), "created" if is_new else "repeated")


def _record(
    write: Write, may: Rights, project: Project, name: str, args: NewFile, file: File, found: Extracted | None
) -> tuple[Record, bool]:
    of_these_bytes = Q(pk__in=File.objects.filter(sha256=file.sha256).values("pk"))
    same = Record.objects.live().filter(project=project, title=name).among(of_these_bytes)
    if args.encoding:
        same = same.filter(Q(file__stated_encoding=file.stated_encoding) | Q(file__cited=False))
    if record := same.order_by("-pk").first():
        write.notices.append("The same bytes are stored under this name already, so no second file was made.")
        records.add_tags(write, record, args.tags)
        is_mended = args.encoding and record.file.stated_encoding != file.stated_encoding
        if found and found.parts and not record.file.cited and (is_mended or not record.file.parts.exists()):
            write.notices.append("Its text is made again.")
            blobs.doom([record.file.text_sha256])
            record.file.stated_encoding = file.stated_encoding
            extraction.apply(record.file, found)
    else:
        record = records.new(write, project, "file", title=name, tags=records.with_tags(args.tags))
        records.create(write, may, record, file)
        if found:
            extraction.apply(file, found)
    if found:
        write.notices += extraction.notices(record, found, file.stated_encoding if args.encoding else "")
    return record, record.file is file
