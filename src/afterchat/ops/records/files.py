"""Storing the bytes of a new file, with its text and its record.

The bytes and the text are flushed and renamed into place first. Then one transaction writes the record, whose first
revision holds the SHA-256. If that fails, bytes that nothing else uses are removed. After a kill, the next server,
purge or `reindex` removes them.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from afterchat.content import encodings, isolated, leaks, masking, media
from afterchat.content.survey import Extracted
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.uploads import Upload
from afterchat.domain.vocabulary import Source, quoted
from afterchat.errors import AfterchatError, Invalid, Refused
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.core.faults import explaining_faults
from afterchat.ops.file_contents import extraction, screening
from afterchat.ops.indexing import files as indexing
from afterchat.ops.records import citations, describe, editing, links
from afterchat.schemas.files import NewFile, file_name
from afterchat.schemas.records import Saved
from afterchat.store import blobs, engine
from afterchat.store.ledger import Write, writing
from afterchat.store.models import File, Project, Record

# What is left after so long is done in the background.
_INDEXING_S = 8


@dataclass
class Arrival:
    """What a source says of the bytes that it gave."""

    source: Source
    detail: str = ""
    name: str = ""
    media_type: str = ""
    encoding: str = ""
    notices: Sequence[str] = ()


def upload_file(caller: Caller, args: NewFile, upload: Upload) -> Saved:
    """Store a file from bytes that a face streams in."""
    may = checked(caller, args)
    if upload.from_checkout and (key := lookup.project_to_write(may, args.project).key) != may.folder_project:
        raise Refused(
            f"path takes only files in the checkout of {key}, and this is another folder. Pass text or base64, or "
            f"have your person run `afterchat init {key}` here, or `afterchat file add PATH --project {key}`."
        )
    with blobs.scratch() as folder, blobs.receiving(folder) as receiver:
        blobs.require_room(folder, upload.size or 0)
        receiver.write_all(screening.masked(upload.pieces) if upload.command else upload.pieces)
        source: Source = "path" if upload.path else "upload"
        arrival = Arrival(
            "command" if upload.command else source, upload.command or upload.path, upload.name, upload.media_type
        )
        return store(caller, args, receiver.staged(), arrival, time.monotonic() + limits.CALL_S)


def checked(caller: Caller, args: NewFile) -> Rights:
    """Refuse all that can be refused before a byte is read. The write checks again."""
    may = rights(caller)
    lookup.project_to_write(may, args.project)
    if args.encoding and not encodings.known(args.encoding):
        raise Invalid(f"{quoted(args.encoding)} is not an encoding. Use one such as windows-1251, or leave it out.")
    for ref in args.link:
        citations.target(may, ref)
    return may


def store(caller: Caller, args: NewFile, staged: blobs.Staged, arrival: Arrival, deadline: float) -> Saved:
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
        write.notices.append(f"The file is stored, but not yet searchable: {error}")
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
        editing.add_tags(write, record, args.tags)
        is_corrected = args.encoding and record.file.stated_encoding != file.stated_encoding
        if found and found.parts and not record.file.cited and (is_corrected or not record.file.parts.exists()):
            write.notices.append("Its text was extracted again.")
            blobs.doom([record.file.text_sha256])
            record.file.stated_encoding = file.stated_encoding
            extraction.apply(record.file, found)
    else:
        record = editing.new(write, project, "file", title=name, tags=editing.with_tags(args.tags))
        editing.create(write, may, record, file)
        if found:
            extraction.apply(file, found)
    if found:
        write.notices += extraction.notices(record, found, file.stated_encoding if args.encoding else "")
    return record, record.file is file
