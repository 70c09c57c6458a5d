"""Which reader a source is for."""

import json
import re
from dataclasses import replace
from datetime import datetime
from pathlib import PurePath
from typing import Any

from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Refused
from afterchat.formats import (
    adr,
    backlog_md,
    beads,
    github,
    json_document,
    list_names,
    markdown,
    mcp_memory,
    ralph,
    sheet,
    task_list,
    task_master,
    trello,
    workbook,
)
from afterchat.formats.assembly import too_many
from afterchat.formats.backlog import Backlog
from afterchat.formats.documents import SUFFIXES, Document, File
from afterchat.formats.json_document import field, line_of
from afterchat.formats.json_values import Unreadable, fault, values
from afterchat.formats.options import Options
from afterchat.formats.text import decode, readable
from afterchat.schemas.imports import Remark

FORMATS = (
    "Afterchat reads beads, Backlog.md, Task Master, the MCP memory server's file, Markdown notes, Claude Code's "
    "memory, TODO lists, spec-kit, Ralph's prd.json, GitHub issues and Trello boards as JSON, and CSV or xlsx sheets."
)
_JSON = re.compile(r'\s*(?:\{\s*["}\'/]|\[\s*[\[{\]]\s*["{}\[\]]|\[\s*\]\s*$|<{7}|/[/*])')
_BOARD_OR_STORIES = re.compile(r'"(?:id_?list|passes|user_?stories)"\s*:', re.I)


class UnknownFormat(Refused):
    """No reader takes it, as against one that needs to be told more."""


def read(content: bytes, name: str, options: Options | None = None, modified: datetime | None = None) -> Backlog:
    """Read one file by its content. Only Markdown, which any text may be, is also known by its name."""
    options = options or Options()
    if workbook.recognises(content, name):
        try:
            return workbook.read(content, name, options)
        except workbook.NoTasks as error:
            raise UnknownFormat(str(error)) from None
    as_unicode = decode(content, is_json=True)
    if not as_unicode.strip():
        raise UnknownFormat(f"{name} is empty. Give the path of another tool's export. {FORMATS}")
    text, warning = readable(content, options.encoding) or ("", None)
    is_markdown = name.lower().endswith(SUFFIXES) or adr.is_in_other_markup(PurePath(*options.folders, name))
    as_folder = [File(PurePath(name).name, content, modified)]
    # What is copied from a chat comes in a fence.
    if not is_markdown and text.startswith("```") and text.rstrip().endswith("\n```"):
        text = text.rstrip()[text.index("\n") : -3]
    # MDX's comments begin like those in JSON.
    is_json = bool(_JSON.match(text)) and not (is_markdown and re.match(r"\s*(\{\s*)?/", text))
    if (listed := _listed(text, name, options, is_json=is_json)) is not None:
        backlog = listed
    elif not is_json and (is_markdown or (re.match(r"---\s*\n", text) and "\n---" in text)):
        return read_folder(as_folder, options)
    elif not is_json and (top := sheet.header(text, options)):
        backlog = sheet.read(text, top, options)
    elif _is_beads(text or as_unicode):
        return beads.read(values(text if options.encoding else as_unicode))
    elif (found := _json(text, name, options, is_json=is_json)) is not None:
        backlog = found
    elif re.match(r"# \S", text) or list_names.is_task_list(name):
        return read_folder(as_folder, options)
    else:
        raise _unknown(name, "" if is_json else text, options)
    if warning:
        backlog.adjusted.append(Remark(line=1, id=None, reason=warning))
    return backlog


def read_folder(files: list[File], options: Options) -> Backlog:
    documents, skipped = [], []
    for file in sorted(files, key=lambda one: one.path):
        file = replace(file, path=file.path.encode(errors="replace").decode())
        if not (decoded := readable(file.content, options.encoding)):
            skipped.append(Remark(file=file.path, line=0, id=None, reason="it is not text"))
            continue
        text, warning = decoded
        documents.append(Document(file, text))
        if warning:
            documents[-1].adjust(warning)
    reader = backlog_md.read if backlog_md.recognises(documents) else markdown.read
    backlog = reader(documents, options)
    backlog.has_gaps = bool(skipped)
    backlog.skipped += skipped
    return backlog


def _listed(text: str, name: str, options: Options, *, is_json: bool) -> Backlog | None:
    """Read a list of tasks, a Trello board or Ralph's stories. The last would pass for beads or Task Master."""
    if not is_json:
        return task_list.read(text, name, options) if task_list.recognises(name, text) else None
    if not (_BOARD_OR_STORIES.search(text) or name.lower().endswith("prd.json")):
        return None
    try:
        document, *others = json_document.parse(text)
    except json.JSONDecodeError as error:
        if name.lower().endswith(".jsonl"):
            return None
        raise _not_json(name, error) from None
    if not others and trello.recognises(document):
        return trello.read(document, options)
    return ralph.read(document, name, options) if not others and ralph.recognises(document, name) else None


def _not_json(name: str, error: json.JSONDecodeError) -> Refused:
    return Refused(
        f"{name} is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
        "Fix it there, or export it again."
    )


def _is_beads(text: str) -> bool:
    # Line by line, the tasks in a damaged tasks.json would pass for issues.
    is_damaged = isinstance(next(values(text), (0, None))[1], Unreadable)
    return not (is_damaged and re.search(r'"tasks"\s*:\s*\[', text[:10_000])) and beads.recognises(values(text))


def _json(text: str, name: str, options: Options, *, is_json: bool) -> Backlog | None:
    skipped: list[Remark] = []
    try:
        documents = json_document.parse(text)
    except json.JSONDecodeError as error:
        # With one object a line, a damaged line costs only itself.
        documents = _by_line(text, skipped)
        if not documents and is_json:
            raise _not_json(name, error) from None
    if len(documents) == 1 and task_master.recognises(documents[0]):
        return task_master.read(documents[0], options)
    objects: list[tuple[int, dict[str, Any]]] = []
    for item in _unwrapped(documents):
        if isinstance(item, dict):
            objects.append((line_of(item, 1), item))
        else:
            line = objects[-1][0] if objects else 1
            skipped.append(Remark(line=line, id=None, reason=f"{quoted(item)}, after this place, is not a JSON object"))
    entities, issues = (sum(one.recognises(item) for _, item in objects[:1000]) for one in (mcp_memory, github))
    if not (entities or issues):
        return None
    if entities <= issues and len(objects) > limits.IMPORT_RECORDS:
        raise too_many()
    backlog = mcp_memory.read(objects, options) if entities > issues else github.read(objects, options)
    backlog.skipped += skipped
    return backlog


def _by_line(text: str, skipped: list[Remark]) -> list[Any]:
    if not re.search(r"^\{.*\}[ \t]*$", text[:100_000], re.M):
        return []
    json_document.require_few(text.count("\n"))
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            for value in json_document.parse(line):
                if isinstance(value, json_document.Located):
                    value.line = number
                found.append(value)
        except json.JSONDecodeError as error:
            skipped.append(Remark(line=number, id=None, reason=fault(line, error)))
    return found


def _unwrapped(items: list[Any]) -> list[Any]:
    """Take the records out of pages, a search's answer or a whole graph."""
    found = []
    for item in items:
        is_record = mcp_memory.recognises(item) or github.recognises(item)
        inner = () if is_record else (field(item, name) for name in ("items", "issues", "entities", "relations"))
        lists = [one for one in (item, *inner) if isinstance(one, list)]
        found += [record for one in lists for record in _unwrapped(one)] if lists else [item]
    return found


def _unknown(name: str, text: str, options: Options) -> Refused:
    first = text.lstrip().partition("\n")[0]
    if lack := sheet.why_unread(text, options):
        return UnknownFormat(f"{name} {lack}")
    message = f"{name} is not in a format that Afterchat imports. {FORMATS}"
    if first:
        message += f" If it is a sheet, name its column of titles with --title-column; it begins {quoted(first)}."
    return UnknownFormat(message)
