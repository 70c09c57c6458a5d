import base64
import re
from dataclasses import replace

from afterchat.content import isolated, media
from afterchat.content.unreadable import Unreadable
from afterchat.errors import Conflict, Invalid
from afterchat.ops.access import Rights, rights
from afterchat.ops.files import excerpts, extraction, members, transfer
from afterchat.schemas import citations
from afterchat.schemas.caller import Caller
from afterchat.schemas.citations import Citation, Range
from afterchat.schemas.files import Excerpt, MemberOut, Picture, ReadFile
from afterchat.store import blobs, texts
from afterchat.store.models import Part, Record

_SCALE_S = 20


def read_file(caller: Caller, args: ReadFile) -> Excerpt:
    """Read a range of a file or of an archive's member, find lines in it, list an archive, or see an image."""
    return read(rights(caller), args, with_picture=True)


def read(may: Rights, args: ReadFile, *, with_picture: bool = False) -> Excerpt:
    record, citation = members.file(may, args.ref)
    if asked := args.lines or args.pages:
        citation = replace(citation, range=citations.asked("L" if args.lines else "p", asked))
    file = extraction.with_text(record)
    result = Excerpt(ref=record.ref, name=record.title, media_type=file.media_type, size=file.size, find=args.find)
    if not file.extractor or file.why_no_text:
        result.why_no_text = file.why_no_text or "it is still being extracted; try again in a minute"
    elif file.members and (folder := _folder(record, citation)) is not None:
        _list_members(record, folder, args, result)
    else:
        part = members.part(record, citation)
        where = _read_part(record, part, citation.range, args, result)
        if with_picture and not (result.lines or args.find):
            _add_picture(record, part, where, result)
    if record.deleted_at:
        result.notices.append("It is deleted. Updating it with deleted=false restores it.")
    elif may.caller.server and not (citation.range or args.cursor or args.find):
        result.download_url = transfer.download_link(may.caller, result.ref).url
    return result


def _folder(record: Record, citation: Citation) -> str | None:
    """What the names of the members that are meant begin with, unless one member is meant."""
    if citation.range or record.file.parts.filter(name__in=citation.members).exists():
        return None
    if not (folder := citation.members[0].strip("/")):
        return ""
    return f"{folder}/" if record.file.parts.filter(name__startswith=f"{folder}/").exists() else None


def _list_members(record: Record, folder: str, args: ReadFile, result: Excerpt) -> None:
    parts = record.file.parts.filter(name__startswith=folder).order_by("number")
    result.total_members = parts.count()
    if args.find:
        _find(record, list(parts), (0, record.file.text_size), args, result)
        return
    if args.cursor and not re.fullmatch(r"m[0-9]{1,6}", args.cursor.strip()):
        raise Invalid("That is not a cursor of this list. Copy it from the last answer, or leave it out.")
    parts = parts.filter(number__gte=int(args.cursor.strip()[1:]) if args.cursor else 0)
    room = excerpts.ROOM
    for part in parts[: excerpts.ROOM // 40]:
        if (room := room - len(ref := members.ref_of(record, part)) - len(part.why_no_text) - 50) < 0:
            result.remaining, result.next_cursor = parts.count() - len(result.members), f"m{part.number}"
            break
        plain = {name: getattr(part, name) for name in ("name", "size", "media_type", "lines")}
        result.members.append(MemberOut(ref=ref, pages=len(part.pages), why_no_text=part.why_no_text or None, **plain))


def _read_part(record: Record, part: Part, where: Range | None, args: ReadFile, result: Excerpt) -> Range | None:
    result.ref, result.name = members.ref_of(record, part), part.name or record.title
    result.media_type, result.size = part.media_type, part.size
    result.total_lines, result.total_pages = part.lines, len(part.pages)
    if not part.lines and not (where and where.unit == "p" and part.pages):
        result.why_no_text = part.why_no_text or "it is empty"
        return None
    with texts.opened(record.file) as text:
        lines = texts.Lines(text, part)
        where = where and lines.fitted(where, result.ref, exactly=False)
        span = lines.span(where)
        if args.find:
            _find(record, [part], span, args, result)
            return where
        start, end = _from_cursor(record, args.cursor, part) if args.cursor else span
        result.lines, reached = excerpts.read(lines, start, end)
        if reached < end:
            result.remaining = lines.line_at(end - 1) - lines.line_at(reached) + 1
            result.next_cursor = _cursor(record, reached, end)
        if not result.lines:
            result.why_no_text = "there is none on that page"
        shown = where if (start, reached) == span and where else lines.range_of(start, reached)
        result.citation = record.ref + citations.place(part.name, shown)
    return where


def _find(record: Record, parts: list[Part], span: tuple[int, int], args: ReadFile, result: Excerpt) -> None:
    start, end = _from_cursor(record, args.cursor, None) if args.cursor else span
    with texts.opened(record.file) as text:
        result.lines, reached = excerpts.find(text, parts, start, end, args.find or "")
    if reached < end:
        result.next_cursor = _cursor(record, reached, end)


# A cursor holds the range's end too, so that it goes on rightly whether or not the range is given again.
def _cursor(record: Record, start: int, end: int) -> str:
    return f"{start}-{end}-{record.file.text_sha256[:6]}"


def _from_cursor(record: Record, cursor: str, part: Part | None) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,12})-([0-9]{1,12})-([0-9a-f]{6})", cursor.strip())):
        raise Invalid("That is not a cursor of read_file. Copy it from the last answer, or leave it out.")
    start, end = int(match[1]), int(match[2])
    lowest, highest = (part.start, part.end) if part else (0, record.file.text_size)
    if match[3] != record.file.text_sha256[:6] or not lowest <= start < end <= highest:
        raise Conflict("That cursor is for another file or member. Read this one again without it.")
    return start, end


def _add_picture(record: Record, part: Part, where: Range | None, result: Excerpt) -> None:
    is_pdf = part.media_type == media.PDF and bool(part.pages)
    if not is_pdf and part.media_type not in media.PICTURES:
        return
    page = (where.first if where else 1) if is_pdf else None
    with blobs.scratch() as folder:
        try:
            scaled = isolated.scale(members.bytes_of(record, part, folder), folder / "picture", page, _SCALE_S)
        except Unreadable as error:
            result.notices.append(f"It cannot be shown as an image: {error}.")
            return
        encoded = base64.b64encode((folder / "picture").read_bytes()).decode()
    (width, height), (full_width, full_height) = scaled.size, scaled.full_size
    result.picture = Picture(
        media_type=scaled.media_type,
        base64=encoded,
        width=width,
        height=height,
        full_width=full_width,
        full_height=full_height,
    )
    if page:
        result.citation = record.ref + citations.place(part.name, Range("p", page, page))
