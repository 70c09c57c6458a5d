"""From a sheet's rows to one row a task. Some tools use rows for headings, comments and subtasks' own headers."""

from dataclasses import dataclass, field

from afterchat.domain.vocabulary import quoted
from afterchat.formats import sheet_header
from afterchat.formats.sheet_table import Row, Table
from afterchat.formats.words import bare


@dataclass
class Item:
    line: int
    cells: list[str]
    section: str = ""
    # Its depth in a tree, from 1. A row's parent is the last one above it that is less deep.
    level: int = 0
    comments: list[str] = field(default_factory=list)


class Layout:
    def __init__(self, table: Table, header: Row) -> None:
        self.names = list(header.cells)
        self.items: list[Item] = []
        # Lines that are no tasks, each with the reason.
        self.left_out: list[tuple[int, str]] = []
        self._read(table, header)
        keys = [bare(name) for name in self.names]
        if keys[:2] == ["type", "content"] and "indent" in keys:
            self._fold_todoist()
        elif "title1" in keys and "title" not in keys:
            self._fold_titles(keys)

    def _read(self, table: Table, header: Row) -> None:
        keys = [bare(cell) for cell in header.filled]
        repeats = {row.line for row in table.rows if _is_header(row, keys)}
        # Where each group has the header again, the group's name stands above it.
        lone = {row.line for row in table.rows if len(row.filled) == 1 < len(keys)}
        has_groups = len(repeats) > 1 and header.line - 1 in lone
        headings = {line - 1 for line in repeats if has_groups and line - 1 in lone}
        if header.line not in table.headings:
            headings |= {line for line in table.headings if line > header.line}
        section = ""
        # Where the cells of monday.com's subitems belong, while those last.
        places: list[int] = []
        for row in table.rows:
            if row.line in headings:
                section = row.filled[0]
                self.left_out.append((row.line, f"{quoted(section)} is a heading, and is a tag of the tasks below it"))
            elif row.line < header.line:
                words = quoted(", ".join(row.filled))
                self.left_out.append((row.line, f"it is above the header, which is at line {header.line}: {words}"))
            elif row.line in repeats:
                if row.line != header.line:
                    self.left_out.append((row.line, "it repeats the header"))
            elif [bare(cell) for cell in row.cells[:2]] == ["subitems", keys[0]]:
                places = [self._place_of(name) for name in row.cells[1:]]
            elif places and not row.cells[0]:
                cells = dict(zip(places, row.cells[1:], strict=False))
                self.items.append(Item(row.line, [cells.get(n, "") for n in range(len(self.names))], section, 2))
            else:
                places = []
                cells_of_row = [f"{table.delimiter} ".join(row.filled)] if len(header.cells) == 1 else row.cells
                self.items.append(Item(row.line, cells_of_row, section, 1))

    def _place_of(self, name: str) -> int:
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def _fold_todoist(self) -> None:
        tasks: list[Item] = []
        section = ""
        for item in self.items:
            kind, content = bare(item.cells[0]), "".join(item.cells[1:2])
            if kind == "section":
                section = content
            elif kind == "note" and tasks:
                tasks[-1].comments.append(content)
            elif kind in ("meta", "note"):
                self.left_out.append((item.line, f"it is about the project, and is not a task: {quoted(content)}"))
            else:
                item.section = section
                tasks.append(item)
        self.items = tasks

    def _fold_titles(self, keys: list[str]) -> None:
        places = [place for place, key in enumerate(keys) if sheet_header.LEVEL_TITLE.fullmatch(key)]
        for item in self.items:
            filled = [place for place in places if place < len(item.cells) and item.cells[place]]
            if filled:
                title = item.cells[filled[-1]]
                item.cells[filled[-1]] = ""
                item.cells[places[0]] = title
                item.level = places.index(filled[-1]) + 1


def _is_header(row: Row, keys: list[str]) -> bool:
    filled = row.filled
    return len(filled) == len(keys) and all(bare(cell) == key for cell, key in zip(filled, keys, strict=True))
