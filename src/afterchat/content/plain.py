"""Text, code, CSV, JSON and HTML. All but HTML and minified JSON keep their lines, so their numbers are an editor's."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from afterchat.content import encodings, media
from afterchat.content.pack import Pack

# Past this, HTML and JSON are read as the plain text that they also are.
_MOST_REWRITTEN = 20 * 1024 * 1024
_MINIFIED_LINE = 2000
_DEEPEST_INDENT = 20
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-9])[0-9a-fA-F]{4})+")
_UNFIT = re.compile("[\u2028\u2029\ud800-\udfff]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s"\[\]{},:]+')


def is_stored_as_it_is(stream: IO[bytes], size: int, encoding: str, media_type: str) -> bool:
    return encoding == "utf-8" and not _is_rewritten(size, media_type) and not _ends_lines_with_cr(stream, encoding)


def write(pack: Pack, stream: IO[bytes], size: int, encoding: str, media_type: str) -> None:
    if _is_rewritten(size, media_type):
        source = "".join(_decoded(stream, encoding))
        pack.write((_page(source) if media_type == media.HTML else _json(source)).encode(errors="replace"))
    elif is_stored_as_it_is(stream, size, encoding, media_type):
        stream.seek(0)
        for piece in encodings.pieces(stream):
            pack.write(piece)
    else:
        for text in _decoded(stream, encoding):
            pack.write(text.encode(errors="replace"))


def _is_rewritten(size: int, media_type: str) -> bool:
    return media_type in (media.HTML, media.JSON, media.JSON_LINES) and size <= _MOST_REWRITTEN


def _ends_lines_with_cr(stream: IO[bytes], encoding: str) -> bool:
    """Whether it has CRs and no newline. Beside newlines, a lone CR is a progress bar's, and no line end."""
    stream.seek(0)
    found = False
    for text in codecs.iterdecode(encodings.pieces(stream), encoding, "replace"):
        if "\n" in text:
            return False
        found = found or "\r" in text
    return found


def _decoded(stream: IO[bytes], encoding: str) -> Iterator[str]:
    line_end = "\n" if _ends_lines_with_cr(stream, encoding) else "\r"
    stream.seek(0)
    return (text.replace("\r", line_end) for text in codecs.iterdecode(encodings.pieces(stream), encoding, "replace"))


def _page(source: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(re.sub(r"^\s*<\?xml[^>]*>", "", source) or " ", "lxml")
    title = page.title.get_text().strip() if page.title else ""
    for hidden in page(["head", "script", "style", "template", "svg"]):
        hidden.decompose()
    for image in page("img", src=re.compile("^data:")):
        image["src"] = ""
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    try:
        body = converter.convert_soup(page).strip()
    except RecursionError:
        body = page.get_text("\n", strip=True)
    # A page that a script fills in has nothing to show but its source.
    return f"{title}\n\n{body}".strip() if body else source


def _json(source: str) -> str:
    """Make JSON readable and searchable: unescape letters beyond ASCII, and indent a minified text."""
    source = _ESCAPES.sub(_unescaped, source)
    if len(source) > _MINIFIED_LINE and "\n" not in source.strip():
        with suppress(ValueError, RecursionError):
            json.loads(source, parse_int=str, parse_float=str, object_pairs_hook=len)
            return "".join(_indented(source))
    return source


def _unescaped(found: re.Match[str]) -> str:
    letters: str = json.loads(f'"{found[0]}"')
    return letters if found[0][1] == "u" and not _UNFIT.search(letters) else found[0]


def _indented(source: str) -> Iterator[str]:
    """Indent token by token, since loading and dumping would respell numbers and drop a repeated key."""
    depth = 0
    for match in _JSON_TOKEN.finditer(source):
        token = match[0]
        depth += _DEPTH_CHANGE.get(token, 0)
        new_line = "\n" + " " * min(depth, _DEEPEST_INDENT)
        if token in ("[", "{", ","):
            yield token + new_line
        elif token in ("]", "}"):
            yield new_line + token
        else:
            yield ": " if token == ":" else token
