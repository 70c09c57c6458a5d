"""Lists and search results. Each item begins a line with its ref, and no other line does."""

from afterchat.domain.times import age
from afterchat.domain.vocabulary import some_of
from afterchat.render import commits, history, lines, tidy, workspaces
from afterchat.render.forms import text_form
from afterchat.schemas.credentials import CredentialOut
from afterchat.schemas.reading import Listed, ListedProject, Listing, TagsInUse
from afterchat.schemas.search import Found, Hit
from afterchat.schemas.workspaces import RunnerOut, WorkspaceOut
from afterchat.text.plurals import counted

# Ten hits, with a heading and notices, fit in 3,500 characters.
_HIT_CHARS = 310
_HOW_TO_GET_ONE = {
    "credential": "A person adds one, and allows it to an agent, with `afterchat credential add`.",
    "runner": "`afterchat serve` starts one for its machine.",
}


def listing_heading(result: Listing) -> str:
    where = "" if result.type in ("project", "credential", "runner") else f" {lines.scope(result.project)}"
    filters = f" ({lines.clip('; '.join(result.filters), 300)})" if result.filters else ""
    return f"{counted(result.total, result.type)}{where}{filters}"


def row(item: Listed) -> str:
    match item:
        case ListedProject():
            return lines.project(item)
        case WorkspaceOut():
            return workspaces.workspace_line(item)
        case CredentialOut():
            return workspaces.credential_line(item)
        case RunnerOut():
            return workspaces.runner(item)
    return lines.item(item, *([f"blocks {some_of(item.blocks, 5)}"] if item.blocks else []))


@text_form
def listing(result: Listing, room: int | None) -> str:
    if result.tidy:
        return tidy.untidy(result.tidy, room)
    rows = list(map(row, result.items))
    shown = lines.fitting(rows, room and room - sum(map(len, result.notices)))
    text = [listing_heading(result) + (":" if rows else "."), *rows[:shown]]
    if left := result.remaining + len(rows) - shown:
        text.append(f"Showing {shown}; {left:,} more. {lines.go_on(result.items[shown - 1].cursor, room)}")
    elif not result.total and "status open" in result.filters and result.type != "file":
        text.append("Closed ones are listed with status all.")
    elif not result.total and result.type in _HOW_TO_GET_ONE:
        text.append(_HOW_TO_GET_ONE[result.type])
    return "\n".join([*text, *result.notices])


@text_form
def found(result: Found, room: int | None) -> str:
    blocks = [
        hit(one) if isinstance(one, Hit) else commits.hit(one, with_project=not result.project)
        for one in result.in_order()
    ]
    blocks += [history.line(event) for event in result.events]
    shown = lines.fitting(blocks, room)
    scope = lines.scope(result.project)
    if not blocks:
        wider = ", or project all" if result.project else ""
        return "\n".join([f"No match {scope}. Try other words, fewer filters{wider}.", *result.notices])
    heading = f"{shown} {'best' if result.more and not result.exact else 'found'} {scope}:"
    if result.weak:
        heading = f"Nothing matches well {scope}. The closest, which may still help:"
    elif result.unsure:
        heading = f"The closest {scope}. None is a sure match, but one may be the answer:"
    text = [heading, *blocks[:shown], *result.notices]
    if shown < len(blocks):
        text.append(f"{len(blocks) - shown} more did not fit. Narrow the search with filters or other words.")
    elif result.more and not (result.weak or result.unsure):
        text.append("More match: raise limit, or narrow the search.")
    return "\n".join(text)


def hit(one: Hit) -> str:
    newer = [f"compare with the newer {one.newer.kind} {one.newer.ref}"] if one.newer else []
    kind = f"{one.source} " if one.source in ("handover", "checkpoint") else ""
    where = f"in {kind}{one.entry}: " if one.entry else ""
    needed = 0
    if one.match and one.match in one.snippet:
        needed = len(where) + one.snippet.index(one.match) + len(one.match) + len(" …")
    # A long title gives way to the sentence that matched, whose last word may be the one that was asked for.
    for width in (100, 80, 60):
        line = lines.item(one, *newer, age(one.updated_at), width=width, tags=False)
        line += f" at {one.citation}" if one.citation else ""
        room = _HIT_CHARS - len(line) - len("\n  > ")
        if room >= needed:
            break
    # A member's name can be long, and a citation cannot be cut.
    room = max(room, 100 if one.citation else 0)
    return f"{line}\n  > {lines.clip(where + one.snippet, room)}" if one.snippet and room > 20 else line


@text_form
def tags_in_use(result: TagsInUse) -> str:
    if not result.names:
        return "No tags found."
    text = "\n".join(result.names)
    if left_out := result.total - len(result.names):
        text += f"\n{left_out:,} more are not shown. Narrow the list with like."
    return text
