"""Results for a person at a terminal. Users' text goes in as `Text`, which rich never reads as markup."""

import io
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from afterchat import render
from afterchat.domain.limits import in_words
from afterchat.domain.refs import KEY
from afterchat.domain.times import age
from afterchat.render import history, lines, lists
from afterchat.schemas.base import Out
from afterchat.schemas.history import Events
from afterchat.schemas.reading import ListedProject, ListedRecord, Listing
from afterchat.text.controls import harmless
from afterchat.text.plurals import counted

_COLOURS = {
    "doing": "yellow",
    "review": "magenta",
    "done": "green",
    "dropped": "dim",
    "backlog": "dim",
    "urgent": "bold red",
    "high": "red",
    "low": "dim",
    "decision": "blue",
    "rule": "magenta",
    "constraint": "magenta",
    "question": "yellow",
}
_HEADERS = {
    "task": ("Ref", "Status", "Priority", "Title"),
    "note": ("Ref", "Kind", "Changed", "Title"),
    "file": ("Ref", "Size", "Changed", "Name"),
    "project": ("Key", "Open tasks", "Notes", "Name"),
}
_HEIGHT = 25
_REF = rf"\b{KEY}-[NF]?\d+(\.\d+)?\b"


def text(result: Out, width: int, variables: dict[str, str]) -> str:
    """Give the result with its colours, for a terminal of this width that has these variables."""
    printed = io.StringIO()
    is_terminal = variables.get("TTY_COMPATIBLE") != "0"
    how: dict[str, Any] = {"force_terminal": is_terminal, "legacy_windows": False, "_environ": variables}
    # With no height, rich would ask this process's own terminal for both.
    _print(Console(file=printed, width=width, height=_HEIGHT, highlight=False, **how), result)
    return printed.getvalue().removesuffix("\n")


def _print(console: Console, result: Out) -> None:
    if isinstance(result, Listing) and result.items and result.type in _HEADERS:
        console.print(_listing(result))
        more = f"; {result.remaining:,} more. {lines.go_on(result.next_cursor, None)}" if result.next_cursor else ""
        console.print(_text(lists.listing_heading(result) + more, "dim"))
        for notice in result.notices:
            console.print(_text(notice, "yellow"), soft_wrap=True)
    elif isinstance(result, Events) and result.events and not result.damaged:
        console.print(_events(result), *(_text(row, "yellow") for row in history.unfinished(result)), sep="\n")
        more = f"; {history.earlier(result)} {lines.go_on(result.next_cursor, None)}" if result.next_cursor else ""
        console.print(_text(f"{counted(len(result.events), 'event')} ({history.zone(result)}){more}", "dim"))
    else:
        whole = _text(render.text(result))
        for pattern, style in ((r"(?m)^##? .*", "bold"), (r"(?m)^(  > |… ).*", "dim"), (_REF, "cyan")):
            whole.highlight_regex(pattern, style)
        for word, colour in _COLOURS.items():
            whole.highlight_regex(rf"(?<=\d \[){word}\b|(?<=, ){word}(?=\])", colour)
        console.print(whole, soft_wrap=True)


def _text(words: str, style: str = "") -> Text:
    return Text(harmless(words), style)


def _table(*headers: str) -> Table:
    """Make a table whose last column takes the room that is left. The others are never cut."""
    columns = [Column(header, no_wrap=True) for header in headers[:-1]] + [Column(headers[-1], overflow="fold")]
    return Table(*columns, box=None, pad_edge=False, header_style="bold dim")


def _listing(result: Listing) -> Table:
    table = _table(*_HEADERS[result.type])
    for item in result.items:
        if isinstance(item, ListedProject):
            table.add_row(_text(item.ref, "cyan"), str(item.open_tasks), str(item.notes), _text(item.name))
        elif isinstance(item, ListedRecord):
            words = (item.status or item.kind or in_words(item.size or 0), item.priority or age(item.updated_at))
            coloured = [_text(word, _COLOURS.get(word, "")) for word in words]
            table.add_row(_text(item.ref, "cyan"), *coloured, _title(item))
    return table


def _title(item: ListedRecord) -> Text:
    is_marked = item.superseded or item.deleted or (item.run and item.run.proof)
    marks = lines.state(item).split(", ", 1)[1:] if is_marked else []
    if item.assignee and not is_marked:
        marks.append(f"@{item.assignee}")
    aside = lines.aside("; ".join([*marks, *lines.remarks(item)]))
    tags = "".join(f" #{tag}" for tag in item.tags)
    return Text.assemble(_text(item.title), _text(tags, "dim"), _text(aside, "yellow"))


def _events(result: Events) -> Table:
    table = _table("Time", "Actor", "Event", "Ref", "What")
    for event in result.events:
        time = _text(lines.when(event.time), "dim")
        what = Text.assemble(_text(lines.clip(event.words, 80)), _text(lines.aside(history.details(event)), "dim"))
        table.add_row(time, event.actor, event.kind, _text(history.subject(event), "cyan"), what)
    return table
