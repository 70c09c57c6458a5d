"""The tasks in the rows of a list's tables."""

import re

from afterchat.formats import tables, words
from afterchat.formats.list_items import plain
from afterchat.formats.outline import Item, Outline, boxed

_TITLES = ("task", "title", "taskname", "todo", "item")
_KEY = re.compile(r"T-?\d{2,4}[a-z]?(?:\.\d+)*\b")
# One task's id, or a range of them, as in a summary of progress.
_ONLY_IDS = re.compile(r"(?:T?\d|[\s,.–—-])*")
_NUMBER = re.compile(r"(?:task )?(\d{1,3}(?:\.\d{1,3})*)", re.I)
_FIELDS = ("status", "priority", "assignee")


def join(items: list[Item], outline: Outline) -> list[Item]:
    """Add the rows to a list that has no boxes. Beside boxes or headings with ids, a table repeats their tasks."""
    rows = [row for numbers in tables.found_in(outline.prose) for row in _rows(outline, numbers)]
    if all(item.mark is None for item in items):
        return sorted([*items, *rows], key=lambda item: item.line)
    by_key = {_key(row): row for row in rows if _key(row)}
    for item in items:
        row = by_key.get(_key(item))
        if row and item.indent < 0 and item.mark == " ":
            item.mark = row.mark
            item.fields = row.fields
    return items


def _key(item: Item) -> str:
    found = _KEY.match(plain(item.words).lstrip("["))
    return found[0] if found else ""


def _rows(outline: Outline, numbers: list[int]) -> list[Item]:
    names = tables.column_names(outline.prose[numbers[0]])
    meanings = [_meaning(name) for name in names]
    # Without a status, nothing tells a table of tasks from one of estimates or examples.
    if "status" not in meanings:
        return []
    bare = [words.bare(name) for name in names]
    titles = [bare.index(name) for name in _TITLES if name in bare]
    titles += [place for place, meaning in enumerate(meanings) if meaning == "task"]
    descriptions = [place for place, meaning in enumerate(meanings) if meaning == "text"]
    rows = []
    for number in numbers[2:]:
        cells = tables.cells(outline.prose[number])
        # A legend of statuses has descriptions too, but no ids.
        places = titles + descriptions if _KEY.fullmatch(plain(cells[0])) else titles
        title = next((place for place in places if place < len(cells) and _is_title(cells[place])), None)
        if title is not None:
            row = Item(number, 0, " ", cells[title], outline.sections_at[number], None, -1)
            others = [(name, cell) for name, cell in zip(names, cells, strict=False) if cell != cells[title]]
            rows.append(_with_cells(row, others))
    return rows


def _meaning(name: str) -> str:
    column = words.column_named(name)
    return column.field if column else ""


def _is_title(cell: str) -> bool:
    is_placeholder = re.fullmatch(r"\[[^\[\]]*\]|<[^<>]*>", cell)
    return not (is_placeholder or _ONLY_IDS.fullmatch(plain(cell)))


def _with_cells(row: Item, cells: list[tuple[str, str]]) -> Item:
    row.fields["status"] = ""
    for place, (name, cell) in enumerate(cells):
        meaning = _meaning(name)
        if not cell or words.is_nothing(cell):
            continue
        number = _NUMBER.fullmatch(cell) if place == 0 and meaning == "id" else None
        if number:
            row.words = f"{number[1]}. {row.words}"
        elif place == 0 and _KEY.fullmatch(plain(cell)):
            row.words = f"{plain(cell)} {row.words}"
        elif meaning in _FIELDS and not row.fields.get(meaning):
            row.fields[meaning] = plain(cell).strip("`")
        else:
            row.details.append(f"- {name.replace('_', ' ')}: {cell}")
    mark, rest = boxed(row.fields["status"])
    if mark and not rest:
        row.mark = mark
        row.fields["status"] = ""
    return row
