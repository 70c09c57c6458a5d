"""Records as resources, which a person attaches to a chat. Each is read by the operation that a model would call."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from mcp import types

from afterchat.domain import citations, limits
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid, NotFound

# Calls an operation as the client's agent.
Call = Callable[[str, dict[str, Any]], Any]

_PREFIX = "afterchat://ref/"
_TEXT = "text/plain"
_TITLE_WIDTH = 100
# The protocol's limit.
_MOST_COMPLETIONS = 100
# The list has these, one after the other. A cursor is one's name and that list's own cursor.
_LISTS = {"pinned": {"type": "note", "tier": "pinned", "status": "open"}, "tasks": {"type": "task"}}
TEMPLATE = types.ResourceTemplate(
    uri_template=_PREFIX + "{ref}",
    name="record",
    title="A task, note or file",
    description="By its ref: SHOP-12, SHOP-N3, SHOP-F4, SHOP-F4#L10-20 or SHOP-12:diff.",
)


def listed(call: Call, cursor: str | None) -> types.ListResourcesResult:
    """List the pinned notes, and then the open tasks in the order of the queue."""
    names = list(_LISTS)
    first, _, after = (cursor or names[0]).partition(":")
    if first not in names:
        raise Invalid(f"{quoted(cursor or '')} is not a cursor of this list. Copy it from the last page.")
    found: list[types.Resource] = []
    for name in names[names.index(first) :]:
        if len(found) == limits.RESOURCES_PAGE:
            return types.ListResourcesResult(resources=found, next_cursor=name)
        page = call("list_items", _LISTS[name] | {"limit": limits.RESOURCES_PAGE - len(found), "cursor": after or None})
        found += map(_resource, page.items)
        if page.next_cursor:
            return types.ListResourcesResult(resources=found, next_cursor=f"{name}:{page.next_cursor}")
        after = ""
    return types.ListResourcesResult(resources=found)


def _resource(item: Any) -> types.Resource:
    from afterchat.render import lines

    title = lines.clip(item.title, _TITLE_WIDTH)
    return types.Resource(
        uri=_PREFIX + item.ref,
        name=item.ref,
        title=f"{item.ref} {title}",
        description=f"[{lines.state(item)}] {title}",
        mime_type=_TEXT,
    )


def read(call: Call, uri: str) -> types.ReadResourceResult:
    from afterchat.render import files, records

    if not uri.startswith(_PREFIX):
        raise NotFound(f"No resource is at {quoted(uri)}. A valid address looks like `{_PREFIX}SHOP-12`.")
    ref = unquote(uri.removeprefix(_PREFIX))
    tool = "read_file" if citations.parse(ref) else "get"

    def go_on(cursor: str) -> str:
        return f'For the rest, call {tool} on this ref with cursor="{cursor}".'

    picture = None
    if tool == "get":
        text = records.got(call(tool, {"refs": [ref]}), limits.RESULT_CHARS, go_on)
    else:
        excerpt = call(tool, {"ref": ref})
        text, picture = files.excerpt(excerpt, limits.RESULT_CHARS, go_on), excerpt.picture
    result = types.ReadResourceResult(contents=[types.TextResourceContents(uri=uri, text=text, mime_type=_TEXT)])
    if picture:
        result.contents.append(types.BlobResourceContents(uri=uri, blob=picture.base64, mime_type=picture.media_type))
    return result


def completed(call: Call, argument: types.CompletionArgument) -> types.CompleteResult:
    """Complete a prompt's project, or the ref of a listed record from its start or from a part of its title."""
    typed = argument.value.strip().casefold()
    lists = {"project": [{"type": "project"}], "ref": list(_LISTS.values())}.get(argument.name, [])
    pages = [call("list_items", one | {"limit": limits.PAGE_ITEMS}) for one in lists]
    values = [
        one.ref
        for page in pages
        for one in page.items
        if one.ref.casefold().startswith(typed) or (argument.name == "ref" and typed in one.title.casefold())
    ]
    has_more = len(values) > _MOST_COMPLETIONS or any(page.remaining for page in pages)
    return types.CompleteResult(completion=types.Completion(values=values[:_MOST_COMPLETIONS], has_more=has_more))
