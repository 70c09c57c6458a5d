"""A file's facts, and what was read of it."""

from collections.abc import Callable

from afterchat.domain import workspace_refs
from afterchat.domain.advice import FIND_IN_A_FILE
from afterchat.domain.limits import SIGNED_LINK_S, in_words
from afterchat.messages import PerFace
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.files import Excerpt, Line, MemberOut, SignedLink
from afterchat.schemas.records import FileOut
from afterchat.text.plurals import counted

_FROM = {
    "text": "text that was passed in",
    "base64": "base64 that was passed in",
    "upload": "an upload",
    "attachment": "a chat's attachment",
    "path": "the path",
    "member": "an archive's member",
    "command": "the output of",
    "copy": "the file",
    "workspace": "the workspace's file",
    "output": "the output of",
    "transcript": "the transcript of",
}


def _extent(pages: int, own_lines: int, members: int = 0) -> list[str]:
    counts = {"member": members} if members else {"page": pages, "line": own_lines}
    return [counted(number, noun) for noun, number in counts.items() if number]


def facts(file: FileOut, media_type: str) -> list[str]:
    about = [media_type, *_extent(file.pages, file.lines, file.members)]
    if file.encoding and not file.encoding.startswith("utf-8"):
        argument = PerFace("encoding", cli="--encoding")
        about.append(f"read as {file.encoding} (if that is wrong, store it again with {argument})")
    text = [f"It is {', '.join(about)}."]
    if file.text == "pending":
        text.append("Its text is still being extracted. It can be read, searched and cited once that is done.")
    elif file.why_no_text:
        text.append(f"The file is stored, but has no text: {file.why_no_text}.")
    if file.indexed_size < file.text_size:
        done = 100 * file.indexed_size // file.text_size
        text.append(
            f"Search covers {done}% of it so far, and catches up while Afterchat runs. "
            f"{FIND_IN_A_FILE} covers all of it now."
        )
    if file.meaning_size < file.text_size:
        which = "its smallest members, up to" if file.members else "its first"
        text.append(
            f"Semantic search, if it is on, covers only {which} {in_words(file.meaning_size)} of "
            f"{in_words(file.text_size)} of text; keyword search covers the rest."
        )
    return text


def provenance(file: FileOut) -> str:
    source = " ".join(filter(None, [_FROM.get(file.source), lines.clip(file.source_detail, 2000)]))
    return f"From {source}. SHA-256 {file.sha256}."


@text_form
def excerpt(result: Excerpt, room: int | None, go_on: Callable[[str], str] | None = None) -> str:
    """Give what was read. `go_on` says how to use a cursor, where that is not by repeating the call."""
    next_step = ""
    if result.next_cursor:
        next_step = go_on(result.next_cursor) if go_on else lines.go_on(result.next_cursor, room)
    extent = _extent(result.total_pages, result.total_lines, result.total_members)
    about = ", ".join([result.media_type, in_words(result.size), *extent])
    name = "" if ":" in result.ref or not result.name else f" {lines.clip(result.name, 100)}"
    text = [f"{result.citation or result.ref}{name} ({about})"]
    if result.find is not None and not result.why_no_text:
        text += _found(result, next_step)
    else:
        text += [*_numbered(result.lines), *map(_member, result.members), *_ending(result, room, next_step)]
    if result.download_url:
        text.append(f"Its bytes, for {SIGNED_LINK_S // 60} minutes: {result.download_url}")
    return "\n".join([*text, *result.notices])


def _words(line: Line) -> str:
    return ("…" if line.starts_earlier else "") + line.text + ("…" if line.goes_on else "")


def _numbered(shown: list[Line]) -> list[str]:
    rows = []
    page = None
    for line in shown:
        if line.page != page:
            page = line.page
            rows.append(f"[page {page}]")
        rows.append(f"{line.number}| {_words(line)}")
    return rows


def _member(member: MemberOut) -> str:
    about = ", ".join([in_words(member.size), *_extent(member.pages, member.lines)])
    return f"{member.ref} ({about}; {member.why_no_text})" if member.why_no_text else f"{member.ref} ({about})"


def _ending(result: Excerpt, room: int | None, next_step: str) -> list[str]:
    if picture := result.picture:
        full = f"{picture.full_width}x{picture.full_height}"
        shown = f"{picture.width}x{picture.height}"
        if result.total_pages:
            return ["That page has no text, so it is given as an image." if room else "That page has no text."]
        return [f"An image of {full} pixels" + (f", scaled to {shown}." if shown != full and room else ".")]
    if result.why_no_text:
        return [f"It has no text: {result.why_no_text}."]
    if result.next_cursor:
        left = counted(result.remaining, "more member" if result.members else "more line")
        return [f"[{left}. {next_step}]"]
    return []


def _found(result: Excerpt, next_step: str) -> list[str]:
    file = result.ref if workspace_refs.parse(result.ref) else result.ref.partition(":")[0]
    rows = [f"{file}{line.place}{f' (page {line.page})' if line.page else ''}| {_words(line)}" for line in result.lines]
    wanted = repr((result.find or "")[:100])
    if result.next_cursor:
        return [*rows, f"[More lines may have {wanted}. {next_step}]"]
    if rows:
        return [*rows, f"[No more lines have {wanted}.]"]
    case = "and capitals match only capitals" if wanted.isupper() else "in any letter case"
    how = f"as it is written, with no regex, {case}"
    return [f"No line has {wanted}. The text is matched {how}. Try fewer words, or search."]


@text_form
def signed_link(result: SignedLink) -> str:
    return result.url
