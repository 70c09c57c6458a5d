"""`read_file` of what is in a workspace. It is fetched afresh each time, and nothing is kept."""

import re
from pathlib import Path

from afterchat.content import isolated, media, pack, survey
from afterchat.content.text import Text, packed
from afterchat.domain import citations, limits
from afterchat.errors import Conflict, Refused
from afterchat.messages import Op, say
from afterchat.ops.core.access import Rights
from afterchat.ops.file_contents import excerpts
from afterchat.ops.workspaces import files
from afterchat.schemas.files import Excerpt, ReadFile
from afterchat.store import blobs, texts
from afterchat.store.models import Part

_EXTRACT_S = 10


def read(may: Rights, args: ReadFile) -> Excerpt:
    with_range = re.fullmatch(r"(.*)#L([0-9]+(?:-L?[0-9]*)?)", args.ref)
    ref, lines = with_range.groups() if with_range else (args.ref, None)
    with blobs.scratch() as folder:
        with blobs.receiving(folder) as receiver, files.taken(may, ref, limits.INLINE_BYTES) as taken:
            receiver.write_all(taken.pieces)
            staged = receiver.staged()
        path, extracted = _text(staged.path, taken)
        media_type = "folder" if taken.is_folder else extracted.media_type
        result = Excerpt(
            ref=taken.ref, name="", media_type=media_type, size=staged.size, find=args.find, notices=taken.notices
        )
        if extracted.media_type in media.PICTURES:
            excerpts.add_picture(result, staged.path, folder)
        elif len(extracted.parts) != 1 or extracted.parts[0].name:
            result.why_no_text = extracted.why_no_text or "it is an archive; unpack it with a command"
        elif not extracted.size:
            result.why_no_text = extracted.parts[0].why_no_text or "it is empty"
        else:
            with path.open("rb") as stream:
                part = Part(name="", start=0, end=extracted.size, lines_before=0, lines=extracted.lines[0][1])
                part.pages, part.media_type = extracted.parts[0].pages, extracted.media_type
                shown = texts.Lines(Text(stream, packed(extracted.marks)), part)
                _excerpt(shown, args.model_copy(update={"lines": args.lines or lines}), result)
    if taken.source == "transcript":
        result.notices.append(f"That is its transcript. Reading {taken.ref}:. lists its files.")
    return result


def _text(source: Path, taken: files.Taken) -> tuple[Path, survey.Extracted]:
    # Source code is shown as it is, and without the wait for a child process.
    with source.open("rb") as file:
        head = file.read(64 * 1024)
    is_plain = b"\0" not in head and "\ufffd" not in head.decode(errors="replace")[:-1] and not media.by_signature(head)
    if is_plain or taken.is_folder or taken.source != "workspace":
        size = source.stat().st_size
        return source, survey.of(source, "text/plain", [pack.Part(size=size, end=size)], is_source=True)
    target = source.with_name("text")
    if not (found := isolated.extract(source, target, taken.name, "", "", _EXTRACT_S)):
        raise Refused(say("{} takes long to read. Save it with {}, and read that.", taken.ref, Op("create_file")))
    return target if found.sha256 else source, found


def _excerpt(lines: texts.Lines, args: ReadFile, result: Excerpt) -> None:
    result.total_lines, result.total_pages = lines.part.lines, len(lines.part.pages)
    where = None
    try:
        if args.lines:
            where = citations.asked("L", args.lines)
        elif args.pages:
            where = citations.asked("p", args.pages)
    except ValueError as error:
        raise Refused(str(error)) from None
    start, end = lines.span(where and lines.fitted(where, result.ref, exactly=False))
    if args.cursor:
        found = re.fullmatch(r"([0-9]{1,12})-([0-9]{1,12})", args.cursor.strip())
        if not (found and int(found[1]) < int(found[2]) <= lines.part.end):
            raise Conflict(
                "That cursor is for another file, or this one has changed. Read the file again without the cursor."
            )
        start, end = int(found[1]), int(found[2])
    if args.find:
        result.lines, reached = excerpts.find(lines.text, [lines.part], start, end, args.find)
    else:
        result.lines, reached = excerpts.read(lines, start, end)
    if reached < end:
        result.remaining = lines.line_at(end - 1) - lines.line_at(reached) + 1
        result.next_cursor = f"{reached}-{end}"
