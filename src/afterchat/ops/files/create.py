import time
from pathlib import Path

from afterchat import config
from afterchat.content import encodings
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import Refused
from afterchat.messages import Op, say
from afterchat.ops.core.access import Rights
from afterchat.ops.file_contents import members, screening
from afterchat.ops.files import inline, transfer
from afterchat.ops.records import files
from afterchat.ops.workspaces import files as workspace_files
from afterchat.ops.workspaces import finding
from afterchat.schemas.files import CreateFile
from afterchat.schemas.records import Saved
from afterchat.store import blobs


def create_file(caller: Caller, args: CreateFile) -> Saved:
    """Store a file from text, base64, a URL, a chat's attachment, another file or its member, or a workspace."""
    deadline = time.monotonic() + limits.CALL_S
    may = files.checked(caller, args)
    if args.path is not None:
        raise Refused(transfer.instead_of_a_path(may, args, args.path))
    with blobs.scratch() as folder, blobs.receiving(folder) as receiver:
        arrival = _receive(may, args, receiver, folder)
        return files.store(caller, args, receiver.staged(), arrival, deadline)


def _receive(may: Rights, args: CreateFile, receiver: blobs.Receiver, folder: Path) -> files.Arrival:
    if args.source and (ref := finding.ref_meant(may, args.source)):
        with workspace_files.taken(may, ref) as taken:
            if taken.is_folder:
                advice = say("Name a file, or pack it first with {}, as by tar.", Op("exec"))
                raise Refused(say("{} is a folder. {}", taken.ref, advice))
            receiver.write_all(screening.masked(taken.pieces) if taken.source in screening.PRINTED else taken.pieces)
        encoding = "utf-8" if taken.source == "transcript" else ""
        return files.Arrival(taken.source, taken.origin, taken.name, encoding=encoding, notices=taken.notices)
    if args.source:
        record, part = members.whole(may, args.source)
        with members.bytes_of(record, part, folder).open("rb") as stream:
            receiver.write_all(encodings.pieces(stream))
        encoding = record.file.stated_encoding
        if part:
            return files.Arrival("member", members.ref_of(record, part), part.name, encoding=encoding)
        return files.Arrival("copy", record.ref, record.title, record.file.media_type, encoding)
    if args.url or args.attachment:
        return _fetch(args, receiver)
    if args.text is not None:
        receiver.write_all(inline.of_text(args.text))
        return files.Arrival("text")
    receiver.write_all(inline.of_base64(args.base64 or ""))
    return files.Arrival("base64", media_type=inline.media_type(args.base64 or ""))


def _fetch(args: CreateFile, receiver: blobs.Receiver) -> files.Arrival:
    from afterchat.content import fetch

    attached = args.attachment
    url = attached.download_url if attached else args.url or ""
    got = fetch.fetch(url, receiver.write, config.fetch_hosts())
    if attached:
        # Its address is a signed one, which is a secret now and useless in an hour.
        said = (attached.file_name or got.name, attached.mime_type or got.media_type)
        return files.Arrival("attachment", attached.file_id[:200], *said, got.encoding)
    return files.Arrival("url", fetch.without_secrets(url), got.name, got.media_type, got.encoding)
