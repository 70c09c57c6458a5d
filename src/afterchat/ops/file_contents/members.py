"""From a citation to a file and one of its parts."""

import difflib
from pathlib import Path

from afterchat.content import isolated
from afterchat.content.unreadable import Unreadable
from afterchat.domain import citations
from afterchat.domain.citations import Citation
from afterchat.domain.vocabulary import quoted
from afterchat.errors import NotFound, Refused
from afterchat.messages import Op, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.store import blobs, checked_bytes
from afterchat.store.models import Part, Record

_UNPACK_S = 25
_RANGES = "A range is written #L10-20 for lines, or #p3 for a page."


def file(may: Rights, text: str) -> tuple[Record, Citation]:
    if not (citation := citations.parse(text)):
        if citations.parse(text.partition("#")[0]):
            raise NotFound(f"{quoted(text)} is not a citation. {_RANGES}")
        if found := lookup.find(may, text):
            advice = PerFace(say(" Read it with {}.", Op("get")), web="")
            raise Refused(say("{} is a {}, not a file.{}", found.ref, found.type, advice))
        raise NotFound(f"{quoted(text)} is not a file's ref, such as SHOP-F4. Find that by searching or listing files.")
    record = lookup.record(may, citation.file)
    if record.purged_at:
        lookup.require_live(record)
    return record, citation


def ref_of(record: Record, part: Part) -> str:
    return record.ref + citations.place(part.name)


def part(record: Record, citation: Citation) -> Part:
    stored = record.file
    if not stored.extractor:
        raise Refused(f"The text of {record.ref} is still being extracted. Try again in a minute.")
    if stored.why_no_text:
        raise Refused(f"{record.ref} has no lines, pages or members: {stored.why_no_text}. Use its plain ref.")
    if not stored.members:
        if citation.member:
            raise Refused(f"{record.ref} is not an archive, and has no members. {_RANGES}")
        return stored.parts.get()
    if not citation.member:
        first = ref_of(record, stored.parts.order_by("number")[0])
        raise Refused(f"{record.ref} is an archive. Name a member, as in {first}; reading {record.ref} lists them.")
    for name in citation.members:
        if found := stored.parts.filter(name=name).first():
            return found
    return _nearest(record, citation.members[0].replace("\\", "/").removeprefix(".").strip("/"))


def _nearest(record: Record, wanted: str) -> Part:
    """Find the member that is named in another case or by the end of its path, if that fits only one."""
    names = list(record.file.parts.values_list("name", flat=True))
    fitting = [name for name in names if f"/{name.casefold()}".endswith(f"/{wanted.casefold()}")]
    if len(fitting) == 1:
        return record.file.parts.get(name=fitting[0])
    near = fitting[:3] or difflib.get_close_matches(wanted[:100], [name for name in names[:2000] if len(name) < 150], 1)
    hint = f" Did you mean {' or '.join(record.ref + citations.place(name) for name in near)}?" if near else ""
    if "#" in wanted:
        hint += f" {_RANGES}"
    raise NotFound(f"{record.ref} has no member {quoted(wanted)}.{hint} Reading {record.ref} lists them.")


def whole(may: Rights, text: str) -> tuple[Record, Part | None]:
    """Find a live file, and its member if one is named, for a use of the bytes."""
    record, citation = file(may, text)
    lookup.require_live(record)
    if citation.range:
        raise Refused("This needs a whole file or member. Leave out the range, or use it in a citation.")
    return record, part(record, citation) if citation.member else None


def bytes_of(record: Record, member: Part | None, folder: Path) -> Path:
    """Give the path of the file's bytes, or of a member's, which are unpacked into the folder."""
    source = checked_bytes.path(record.file.sha256, record.file.size, record.ref, whole=not (member and member.name))
    if not member or not member.name:
        return source
    try:
        if member.entry is None:
            raise Unreadable(member.why_no_text)
        blobs.require_room(folder, member.size)
        isolated.unpack(source, folder / "member", record.file.media_type, member.entry, _UNPACK_S)
    except Unreadable as error:
        raise Refused(f"{ref_of(record, member)} cannot be unpacked: {error}. Download the whole archive.") from None
    return folder / "member"
