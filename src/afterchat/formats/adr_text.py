"""Where a decision record states its status and its date: in front matter, a line, a table or a section."""

import re
from collections.abc import Iterator

from afterchat.formats import adr_words
from afterchat.formats.documents import SUFFIXES, Document
from afterchat.text import prose

LINE_CHARS = 1000
_HEADING = re.compile(r" {0,3}(#{1,6})\s*(.*)")
_UNDERLINE = re.compile(r"([-=*#~^\"+])\1{2,}\s*")
_NOT_SHOWN = re.compile(r"<!--.{0,2000}?-->|~~[^~\n]{1,500}~~|<(del|s)>.{0,500}?</\1>", re.S)
_TAG = re.compile(r"</?(?:b|strong|em|i|span|dl|dt|dd|p|br|table|tr)\b[^<>]{0,200}>|\{:[^{}]{0,100}\}")
_OTHER_LINK = re.compile(r"(?:link|xref):([^\s\[]+)\[([^\]]*)\]|<<([^,<>]+),?([^<>]*)>>|:(?:doc|ref):`([^`]+)`")
_TABLE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*\|[-:|\s]*")
_BODY = re.compile(rf"\W*(?:\d\W*)?(?:{adr_words.CONTEXT})\b", re.I)
_NEXT_FIELD = re.compile(
    rf"\W*(?:{adr_words.STATUS}|{adr_words.DATE}|{adr_words.CONTEXT}|decision|deciders?|authors?)\s*(?::|$)", re.I
)


def lines(note: Document) -> list[str]:
    """Give its lines of prose without emphasis, and with headings and links as Markdown has them."""
    text = note.body if note.path.suffix.lower() in SUFFIXES else _as_markdown(note.body)
    # A table's padding would use up a line's length.
    text = re.sub(r"[^\S\n]{2,}", "  ", _NOT_SHOWN.sub("", text).replace("\xa0", " "))
    found = [line[:LINE_CHARS].rstrip() for line, is_code in prose.marked(text) if not is_code]
    for number, line in enumerate(found[1:]):
        # Above a rule of dashes, only a few bare words are meant as a heading.
        is_heading = line.startswith("===") or (line.startswith("---") and re.fullmatch(r"\w[\w ]*", found[number]))
        if is_heading and found[number].strip() and not adr_words.standing(adr_words.words_of(found[number])[:1]):
            found[number] = f"{'#' if number < 2 else '##'} {found[number]}"
    plain = (_TAG.sub("", line) for line in found if not _UNDERLINE.fullmatch(line))
    return [re.sub(r"[*`]|\b__?|__?\b", "", line) for line in plain]


def title(text: str) -> str:
    """Find the title of a record in reStructuredText or AsciiDoc."""
    found = re.search(r"^# +(.+)", _as_markdown(text), re.M)
    return found[1] if found else ""


def _as_markdown(text: str) -> str:
    """Rewrite the headings and links of reStructuredText or AsciiDoc."""
    found: list[str] = []
    for line in _OTHER_LINK.sub(_markdown_link, text).split("\n"):
        if not _UNDERLINE.fullmatch(line):
            found.append(re.sub(r"^=+(?= )", lambda signs: "#" * len(signs[0]), line))
        elif found and found[-1].strip() and not found[-1].startswith(("#", "[")):
            is_first = not any(one.startswith("#") for one in found)
            found[-1] = f"{'#' if is_first else '##'} {found[-1].strip()}"
    return "\n".join(found)


def _markdown_link(link: re.Match[str]) -> str:
    target = link[1] or link[3] or link[5].rpartition("<")[2].rstrip(">")
    return f"[{link[2] or link[4] or target}]({target})"


def head(shown: list[str]) -> list[str]:
    """Give the lines above the context. Further down, a status is that of an option or a task."""
    for number, line in enumerate(shown):
        heading = _HEADING.match(line)
        if heading and heading[1] != "#" and _BODY.match(heading[2]):
            return shown[:number]
    return shown


def value(shown: list[str], name: str) -> list[str]:
    """Find the lines of the field whose name matches this pattern."""
    alone = re.compile(rf"[\W\d]*{name}\s*(?:[:：]+(.*)|\|(.*)|\s[-–—]\s(.*)|$)", re.I)
    among_others = re.compile(rf"(?:[|·•]|\s\s|[,.;] |\s[-–—]\s)\s*{name}\s*[:：]([^|·•]+)", re.I)
    top = len(head(shown))
    for number, line in enumerate(shown):
        if number >= top and not _HEADING.match(line):
            continue
        following = shown[number + 1 : number + 50]
        if cell := _under(name, line, following):
            return [cell]
        if found := alone.match(line) or among_others.search(line):
            given = next(filter(None, found.groups()), "").strip(" |\t")
            if section := _continued(given, following) if given else list(_section(following)):
                return section
    return []


def _under(name: str, line: str, following: list[str]) -> str:
    """Read a table that has the fields' names as its header, and one row."""
    if len(following) < 2 or not _TABLE_RULE.fullmatch(following[0]):
        return ""
    names, values = ([cell.strip() for cell in row.strip().strip("|").split("|")] for row in (line, following[1]))
    # The header may itself be the first field, as in `| Status | Accepted |`.
    if len(names) == 2 and (adr_words.standing(adr_words.words_of(names[1])) or re.search(r"\d", names[1])):
        return ""
    return next((cell for one, cell in zip(names, values, strict=False) if re.fullmatch(name, one, re.I)), "")


def _continued(line: str, following: list[str]) -> list[str]:
    is_cut = following and re.search(rf"\b(?:{adr_words.BY}|{adr_words.SUPERSEDES})$", line, re.I)
    return [f"{line} {following[0].strip(' >')}" if is_cut else line]


def _section(following: list[str]) -> Iterator[str]:
    # Of a list of statuses with boxes, only the ticked one is meant.
    filled = [line for line in following if line.strip() and not re.match(r"\W*\[ \]", line)]
    for number, line in enumerate(filled):
        if _HEADING.match(line) or (_NEXT_FIELD.match(line) and number == 0):
            return
        yield from _continued(re.sub(r"^\W*\[[xX]\]", "", line).rstrip(), filled[number + 1 :])
