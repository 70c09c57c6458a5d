"""Word, Excel and PowerPoint. A slide or a sheet is a page; a Word file does not say where its pages end."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import IO, Any
from zipfile import ZipFile

from afterchat.content import media
from afterchat.content.cells import as_text

_MAIN_PARTS = {"word/document.xml": media.DOCX, "xl/workbook.xml": media.XLSX, "ppt/presentation.xml": media.PPTX}
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_INLINE = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# Settings, what was struck out, and the second copy of a text box that is kept for older readers.
_NOT_TEXT = ("pPr", "del", "moveFrom", "Fallback")


def type_of(archive: ZipFile) -> str | None:
    names = set(archive.namelist())
    return next((found for main, found in _MAIN_PARTS.items() if {main, "[Content_Types].xml"} <= names), None)


def word_lines(stream: IO[bytes]) -> Iterator[str]:
    import docx
    from docx.oxml.parser import parse_xml

    document = docx.Document(stream)
    levels = {
        style.style_id: int(heading[1])
        for style in document.styles
        if (heading := re.fullmatch(r"heading (\d)", style.name or "", re.IGNORECASE))
    }
    yield from _blocks(document.element.body, levels)
    for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
        parts = [link.target_part for link in document.part.rels.values() if link.reltype.endswith(f"/{kind}")]
        if lines := dict.fromkeys(line for part in parts for line in _blocks(parse_xml(part.blob), {})):
            yield from (f"[{kind}]", *lines)


def _blocks(element: Any, levels: dict[str, int]) -> Iterator[str]:
    """Yield paragraphs and rows. python-docx's `text` leaves out tracked insertions, controls and text boxes."""
    for child in element:
        if child.tag == f"{_W}tr":
            yield _row(" ".join(_blocks(cell, {})) for cell in _cells(child))
        elif child.tag != f"{_W}p":
            yield from _blocks(child, levels)
        elif text := "".join(_inline(child)).strip():
            style = child.find(f"{_W}pPr/{_W}pStyle")
            level = 0 if style is None else levels.get(style.get(f"{_W}val"), 0)
            bullet = "" if child.find(f"{_W}pPr/{_W}numPr") is None else "- "
            yield f"{'#' * level} {text}" if level else bullet + text


def _cells(element: Any) -> Iterator[Any]:
    """Yield a row's cells, also those inside a content control."""
    for child in element:
        yield from [child] if child.tag == f"{_W}tc" else _cells(child)


def _inline(element: Any) -> Iterator[str]:
    for child in element:
        name = str(child.tag).rpartition("}")[2]
        if name == "t":
            yield child.text or ""
        elif name not in _NOT_TEXT:
            yield "\n" if name == "p" else _INLINE.get(child.tag, "")
            yield from _inline(child)


def _row(cells: Iterable[str]) -> str:
    return "\t".join(" ".join(cell.split()) for cell in cells)


def sheets(stream: IO[bytes]) -> Iterator[Iterator[str]]:
    from openpyxl import load_workbook

    with (
        closing(load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as values,
        closing(load_workbook(stream, read_only=True, keep_links=False)) as formulas,
    ):
        for sheet, as_written in zip(values.worksheets, formulas.worksheets, strict=True):
            yield _rows(sheet, as_written)


def _rows(sheet: Any, as_written: Any) -> Iterator[str]:
    yield f"# {sheet.title}" if sheet.sheet_state == "visible" else f"# {sheet.title} (hidden)"
    # The size that a sheet claims is often wrong.
    sheet.reset_dimensions()
    as_written.reset_dimensions()
    for number, (cells, formulas) in enumerate(zip(sheet.rows, as_written.values, strict=True), 1):
        row = _row(_cell(cell, formula) for cell, formula in zip(cells, formulas, strict=True))
        if row.strip():
            yield f"row {number}\t{row}"


def _cell(cell: Any, formula: object) -> str:
    # A file that no spreadsheet has opened has its formulas, and no results.
    return as_text(formula if cell.value is None else cell.value, cell.number_format)


def slides(stream: IO[bytes]) -> Iterator[list[str]]:
    from pptx import Presentation

    for slide in Presentation(stream).slides:
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        spoken = ["[notes]", *notes.text.splitlines()] if notes is not None and notes.text.strip() else []
        yield [line for line in (*_shapes(slide.shapes), *spoken) if line.strip()]


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif shape.has_text_frame:
            yield from shape.text_frame.text.splitlines()
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
