"""CSV: Linear's export, or any sheet with a title column."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted, some_of
from afterchat.errors import Refused
from afterchat.formats.assembly import Finder, assemble, too_many
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, folded, is_time, squashed
from afterchat.formats.entry import digest
from afterchat.formats.options import Options

_TITLES = "title tasktitle issuetitle taskname summary subject name task issue item todo content"
_COLUMNS = {
    "id": "issuekey id key identifier taskid issueid ticketid ticket number no #",
    "text": "description body details notes note",
    "status": "status state stage",
    "priority": "priority prio",
    "tags": "labels label tags tag",
    "type": "issuetype type",
    "author": "creator createdby author reporter",
    "criteria": "acceptancecriteria acceptance",
    "parent": "parentissue parentkey parent parentid parenttask",
    "blocked_by": "blockedby dependson dependencies",
    "blocks": "blocks blocking",
    "related": "relatedto related",
    "comments": "comment comments",
}
_KNOWN = frozenset(" ".join([_TITLES, *_COLUMNS.values(), "assignee owner done"]).split())
_ROWS_ABOVE = 50
_HEAD_CHARS = 200_000
# Excel saves TRUE and FALSE in its own language.
_TRUE = "true wahr vrai verdadero verdadeiro vero waar pravda prawda igaz sant sann sand tosi истина істина"
_FALSE = "false falsch faux falso onwaar nepravda fałsz hamis falskt usann falsk epätosi ложь хибність"
_YES = f"{_TRUE} yes y x 1 ✓ ✔ checked done".split()
_NO = f"{_FALSE} no n 0 unchecked".split()
# A quote keeps a spreadsheet from taking a cell for a formula.
_GUARD = re.compile(r"^'(?=[-+=@])")
_END = "\ue000end"


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    cells: list[str]
    title: str


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, with their lines. The last is `_END`, unless an open quote swallowed it."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.IMPORT_BYTES))
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))  # A StringIO would take four bytes a character.
    reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def header(text: str, options: Options) -> Header | None:
    """The row near the top that has a title column and the most other columns that are known."""
    titles = [squashed(options.title_column)] if options.title_column else _TITLES.split()
    best = (0, False)
    found = None
    for delimiter in ",;\t|":
        for number, (line, cells) in enumerate(islice(_rows(text[:_HEAD_CHARS], delimiter), _ROWS_ABOVE)):
            names = {squashed(cell) for cell in cells if cell}
            known = sum(name in _KNOWN or name in titles or is_time(name) for name in names)
            title = next((one for one in titles if one in names), None)
            # Far down, one such word is more likely a value or a line of prose.
            if (known, len(cells) > 1) <= best or (number >= 5 and known < 2 and not options.title_column):
                continue
            if title:
                best = (known, len(cells) > 1)
                found = Header(delimiter, line, cells, title)
            elif known > 1 and not (found or options.title_column):
                # This is the header, and it has no title. A "Task" below it is a value.
                best = known, True
    return found


def read(text: str, top: Header, options: Options) -> Backlog:
    backlog = Backlog("csv")
    names = [squashed(cell) for cell in top.cells]
    rows = list(islice(_rows(text, top.delimiter), limits.IMPORT_RECORDS + _ROWS_ABOVE))
    if len(rows) == limits.IMPORT_RECORDS + _ROWS_ABOVE:
        raise too_many()
    line, cells = rows.pop()
    if cells != [_END]:
        raise Refused(f"A quote that opens in the row at line {line} is never closed. Close it, and import again.")
    if not rows or rows[-1][0] <= top.line:
        raise Refused(f"The sheet has no rows below its header, at line {top.line}. Export it again, with its rows.")
    id_column = next((name for name in _COLUMNS["id"].split() if name in names and name != top.title), "")
    drafts = []
    for line, cells in rows:
        if line <= top.line:
            continue
        if [squashed(cell) for cell in cells] == names:
            backlog.skip_line(line, "it repeats the header")
            continue
        if len(names) == 1:
            cells = [f"{top.delimiter} ".join(filter(None, cells))]
        pairs = enumerate(zip_longest(top.cells, cells, fillvalue=""), 1)
        draft = Draft(line, ((name or f"column {n}", _GUARD.sub("", cell)) for n, (name, cell) in pairs))
        _row(draft, top.title, id_column, options)
        if any(cells[len(names) :]):
            draft.adjust("it has more cells than the header, so some may be in the wrong column; all are kept")
        drafts.append(draft)
    unknown = [cell for cell in top.cells if squashed(cell) not in (*_KNOWN, top.title, "")]
    others = [quoted(cell) for cell in unknown if not is_time(squashed(cell))]
    if others and top.title not in _KNOWN:
        backlog.notices.append(
            f"These columns are kept only in the text: {some_of(others, 10)}. To have one as a field, name it ID, "
            "Description, Status, Priority, Tags or Created before the import."
        )
    tool = "Linear" if {"id", "team", "title", "cyclenumber"} <= set(names) else "the sheet"
    return assemble(backlog, tool, drafts, options, _finder)


def _row(draft: Draft, title_column: str, id_column: str, options: Options) -> None:
    title = draft.set_title(title_column)
    own_id = _whole(draft.pick(id_column))
    text = draft.pick(_COLUMNS["text"])
    draft.parts = [text]
    draft.has_own_id = bool(own_id)
    draft.set_id(own_id or (title and f"row-{digest(folded(title))[:12]}"))
    # With no id of its own, its title is in its id, and is no further evidence.
    draft.marks = [title] if own_id else [[title, text], options.location]
    for relation in ("parent", "blocked_by", "related", "blocks"):
        for name in _COLUMNS[relation].split():
            draft.given.pop(name, None)
        others = draft.many(_COLUMNS[relation], "\n" if relation == "parent" else r"[,;\n]")
        is_reversed = relation == "blocks"
        draft.link_to("blocked_by" if is_reversed else relation, map(_whole, others), is_reversed=is_reversed)
    if "duplicateof" in draft.rest:
        draft.link_to("related", [draft.peek("duplicateof")])
    for name in _COLUMNS["comments"].split():
        if not draft.plain(draft.rest.get(name, 0)).isdigit():
            draft.raw_comments += [(words, "", "") for words in draft.many(name, r"\Z")]
            draft.drop(name)
    # It grows by the minute.
    draft.given.pop("timeinstatusminutes", None)
    implied = _implied_status(draft)
    if not (implied or draft.first(_COLUMNS["status"])) and (mark := draft.peek("done")):
        draft.adjust(f"its done {quoted(mark)} is neither yes nor no; it is todo")
    draft.set_status(_COLUMNS["status"], implied)
    draft.set_priority(_COLUMNS["priority"])
    draft.set_criteria(_COLUMNS["criteria"])
    draft.set_author(_COLUMNS["author"])
    draft.set_assignee("assignee assignees assignedto owner")
    draft.set_start("startdate start")
    draft.tags = draft.many(_COLUMNS["tags"])
    draft.set_type_tag(draft.pick(_COLUMNS["type"]))


def _whole(source_id: str) -> str:
    """Turn 12.0 back into 12, for a program that took the ids for numbers."""
    return source_id.removesuffix(".0") if re.fullmatch(r"\d+\.0", source_id) else source_id


def _implied_status(draft: Draft) -> str | None:
    """The status that a ticked box or a date implies."""
    for status, names in (
        ("dropped", "canceled cancelled"),
        ("done", "done complete completed completedat completeddate completedon closed closedat resolved"),
        ("doing", "started"),
    ):
        for name in names.split():
            value = draft.peek(name).lower()
            if value in _YES + _NO:
                del draft.rest[name]
            if value in _YES or (value not in _NO and is_time(name) and re.search(r"\d", value)):
                draft.given["implied"] = status
                return status
    return None


def _finder(drafts: list[Draft]) -> Finder:
    known: dict[str, Draft] = {}
    for draft in drafts:
        known.setdefault(draft.id.casefold(), draft)
    # Some tools name a parent by a second id, or by its title.
    for draft in drafts:
        for name in (draft.rest.get("issueid"), draft.rest.get("uuid"), draft.fields["title"]):
            if name:
                known.setdefault(str(name).casefold(), draft)
    return lambda _, name: known.get(name.casefold()) or known.get(name.removeprefix("#"), name)
