import re

from django.db.models.functions import Substr
from django.db.models.lookups import Exact

from afterchat.content import media
from afterchat.content.text import shown
from afterchat.domain import citations
from afterchat.domain.advice import how_to_restore
from afterchat.domain.caller import Caller
from afterchat.domain.citations import Citation, Range
from afterchat.errors import BadArgument, Conflict, Invalid, NotFound, Refused
from afterchat.messages import Arg, Op, PerFace, joined, say
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.file_contents import excerpts, extraction, members
from afterchat.ops.files import transfer
from afterchat.ops.workspaces import finding, reading
from afterchat.schemas.files import Excerpt, GetPicture, MemberOut, ReadFile
from afterchat.store import blobs, texts
from afterchat.store.models import Part, Record

# A link is several times as long as its ref, and shares the answer with the lines.
_LONGEST_LINKED = 200
_MOST_NAMED = 30


def read_file(caller: Caller, args: ReadFile) -> Excerpt:
    """Read a range of a file or of an archive's member, find lines in it, list an archive, or see an image."""
    may = rights(caller)
    if ref := finding.ref_meant(may, args.ref):
        return reading.read(may, args.model_copy(update={"ref": ref}))
    return read(may, args, alone=True)


def read(may: Rights, args: ReadFile, *, alone: bool = False) -> Excerpt:
    """Read a stored file. What takes long is only done for a read that is `alone` in its call."""
    record, citation = members.file(may, args.ref)
    file = extraction.with_text(record) if alone else record.file
    result = Excerpt(ref=record.ref, name=record.title, media_type=file.media_type, size=file.size, find=args.find)
    if not file.extractor or file.why_no_text:
        result.why_no_text = file.why_no_text or "it is still being extracted; try again in a minute"
    elif file.members and not (args.lines or args.pages) and (folder := _folder(record, citation)) is not None:
        _list_members(record, folder, args, result)
    else:
        part = members.part(record, citation)
        where = _read_part(record, part, citation.range, args, result)
        if alone and not (result.lines or args.find):
            _add_picture(record, part, where, result)
    is_whole_file = args.model_fields_set == {"ref"} and not citation.range
    if record.deleted_at:
        result.notices.append(how_to_restore("file", record.ref))
    elif alone and is_whole_file and may.caller.server and len(result.ref) < _LONGEST_LINKED:
        result.download_url = transfer.download_link(may.caller, result.ref).url
    return result


def _folder(record: Record, citation: Citation) -> str | None:
    """Give the folder within an archive that the citation names, or None if it names one member."""
    if citation.range or record.file.parts.filter(name__in=citation.members).exists():
        return None
    if not (folder := citation.members[0].strip("/")):
        return ""
    return f"{folder}/" if record.file.parts.filter(_within(f"{folder}/")).exists() else None


def _within(folder: str) -> Exact:
    # SQLite's `startswith` ignores case.
    return Exact(Substr("name", 1, len(folder)), folder)


def _list_members(record: Record, folder: str, args: ReadFile, result: Excerpt) -> None:
    parts = record.file.parts.filter(_within(folder)).order_by("number")
    result.total_members = parts.count()
    if args.find:
        _find(record, list(parts), (0, record.file.text_size), args, result)
        if unread := parts.exclude(why_no_text="").count():
            result.notices.append(f"{unread:,} of its members have no text, and were not searched.")
        return
    if args.cursor and not re.fullmatch(r"m[0-9]{1,6}", args.cursor.strip()):
        raise Invalid("That is not a cursor of this list. Copy it from the last answer, or leave it out.")
    parts = parts.filter(number__gte=int(args.cursor.strip()[1:]) if args.cursor else 0)
    room = excerpts.ROOM
    for part in parts[: excerpts.ROOM // 40]:
        ref = members.ref_of(record, part)
        room -= len(ref) + len(part.why_no_text) + 50
        if room < 0:
            result.remaining = parts.count() - len(result.members)
            result.next_cursor = f"m{part.number}"
            break
        plain = {name: getattr(part, name) for name in ("name", "size", "media_type", "lines")}
        result.members.append(MemberOut(ref=ref, pages=len(part.pages), why_no_text=part.why_no_text or None, **plain))


def _read_part(record: Record, part: Part, where: Range | None, args: ReadFile, result: Excerpt) -> Range | None:
    result.ref, result.name = members.ref_of(record, part), part.name or record.title
    result.media_type, result.size = part.media_type, part.size
    result.total_lines, result.total_pages = part.lines, len(part.pages)
    if not part.lines and not part.pages:
        result.why_no_text = part.why_no_text or "it is empty"
        return None
    with texts.opened(record.file) as text:
        lines = texts.Lines(text, part)
        if where and (args.lines or args.pages):
            result.notices.append(f"The range that you passed is read in place of #{where}.")
        if args.lines or args.pages:
            where = citations.asked("L", args.lines) if args.lines else _pages(lines, args.pages or "")
        if not part.lines and not (where and where.unit == "p"):
            result.why_no_text = part.why_no_text or "it is empty"
            return None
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
        elif not args.cursor:
            result.notices += _about_pages(lines, where, result)
        given = where if (start, reached) == span and where else lines.range_of(start, reached)
        result.citation = record.ref + citations.place(part.name, given)
    return where


def _sheets(lines: texts.Lines) -> list[str]:
    starts = lines.part.pages if lines.part.media_type == media.XLSX else []
    return [shown(lines.text.read(start, start + 300)).partition("\n")[0].removeprefix("# ") for start in starts]


def _pages(lines: texts.Lines, asked: str) -> Range:
    sheets = [name.casefold().removesuffix(" (hidden)") for name in _sheets(lines)]
    name = asked.strip().casefold()
    if name in sheets and not (name.isdecimal() and int(name) <= len(sheets)):
        return Range("p", sheets.index(name) + 1, sheets.index(name) + 1)
    try:
        return citations.asked("p", asked)
    except ValueError as error:
        raise BadArgument("pages", say("{}: {}", Arg("pages"), f"{error} {_named_sheets(lines)}".strip())) from None


def _named_sheets(lines: texts.Lines) -> str:
    sheets = [f"{number} {name}" for number, name in enumerate(_sheets(lines), 1)]
    return f"Its sheets are pages: {_first_few(sheets)}." if sheets else ""


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")


def _about_pages(lines: texts.Lines, where: Range | None, result: Excerpt) -> list[str]:
    if lines.part.media_type == media.XLSX:
        return [_named_sheets(lines)] if not where and result.total_pages > 1 else []
    if lines.part.media_type != media.PDF or (where and where.unit == "L"):
        return []
    pages = range(where.first, (where.last or 0) + 1) if where else range(1, result.total_pages + 1)
    blank = [str(page) for page in pages if lines.start_of("p", page) == lines.start_of("p", page + 1)]
    return [f"Pages without text: {_first_few(blank)}. Read one alone to see it as an image."] if blank else []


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
        raise Invalid(
            say("That is not a cursor of {}. Copy it from the last answer, or leave it out.", Op("read_file"))
        )
    start, end = int(match[1]), int(match[2])
    lowest, highest = (part.start, part.end) if part else (0, record.file.text_size)
    if match[3] != record.file.text_sha256[:6] or not lowest <= start < end <= highest:
        raise Conflict("That cursor is for another file or member. Read this one again without it.")
    return start, end


def get_picture(caller: Caller, args: GetPicture) -> Excerpt:
    """See an image, or any page of a PDF, scaled and encoded afresh."""
    record, member = members.whole(rights(caller), args.ref)
    part = member or members.part(record, Citation(record.ref))
    ref = members.ref_of(record, part)
    if args.page > max(len(part.pages), 1):
        raise NotFound(f"{ref} has no page {args.page}.")
    result = Excerpt(ref=ref, name=part.name or record.title, media_type=part.media_type, size=part.size)
    _add_picture(record, part, Range("p", args.page, args.page), result)
    if not result.picture:
        advice = PerFace(say(" Use {}.", Op("read_file")), web="")
        raise Refused(joined(" ", result.notices) or say("{} is neither an image nor a PDF.{}", ref, advice))
    return result


def _add_picture(record: Record, part: Part, where: Range | None, result: Excerpt) -> None:
    is_pdf = part.media_type == media.PDF and bool(part.pages)
    if not is_pdf and part.media_type not in media.PICTURES:
        return
    page = (where.first if where else 1) if is_pdf else None
    with blobs.scratch() as folder:
        excerpts.add_picture(result, members.bytes_of(record, part, folder), folder, page)
    if page and result.picture:
        result.citation = record.ref + citations.place(part.name, Range("p", page, page))
