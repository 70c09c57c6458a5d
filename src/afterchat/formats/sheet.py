"""A CSV or xlsx sheet: the export of Jira, Linear, Asana and similar tools, or any table with a column of titles.

Each row becomes a task. Save an xls, ods or Numbers file as xlsx first. A workbook's visible sheets of tasks are all
read if they have the same columns. Otherwise, choose one with `--sheet`.

| Field | How it is read |
|---|---|
| `status` | An unknown value becomes `backlog`. `--column status=` says that the sheet has no status column |
| `resolution` | Won't Do, Duplicate and similar values make a closed task `dropped` |
| `progress`, `done`, `section` | They give the status if the sheet has none |
| `assignee` | The first person is assigned. José Núñez becomes `jose-nunez` |
| `start` | The task is not ready before this date |
| `parent`, `blocked_by`, `blocks`, `related` | They name other rows by id or by title. Jira's link columns work too |

For names that are not listed below, pass `--column FIELD=NAME`, `--value status:WORD=done` or
`--value priority:WORD=high`. Letter case, spaces, punctuation and accents do not matter.
"""

import re
from dataclasses import replace

from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted, some_of
from afterchat.errors import Refused
from afterchat.formats import sheet_header, sheet_links, sheet_table, words
from afterchat.formats.assembly import assemble
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, folded
from afterchat.formats.entry import digest
from afterchat.formats.options import Options
from afterchat.formats.sheet_columns import Columns
from afterchat.formats.sheet_comments import Comments
from afterchat.formats.sheet_header import Header
from afterchat.formats.sheet_layout import Item, Layout
from afterchat.formats.sheet_mapping import Mapping
from afterchat.formats.sheet_status import Statuses
from afterchat.formats.sheet_table import Row, Table
from afterchat.schemas.imports import Remark

# A quote keeps a spreadsheet from taking a cell for a formula.
_GUARDED = ("'-", "'+", "'=", "'@")
# The columns that each of our fields is read from.
_CARRIERS = {
    "text": "text",
    "acceptance": "criteria",
    "status": "status category resolution progress done section",
    "priority": "priority",
    "tags": "tags",
    "type": "type",
    "assignee": "assignee",
    "not_before": "start",
    "parent": "parent epic level",
    "blocked_by": "blocked_by blocks",
    "related": "related duplicate other_link",
}
_TRELLO_COLOUR = re.compile(r" \([a-z_]+\)$")
_TODOIST_LABEL = re.compile(r" @(\S+)$")
_TODOIST_ACCOUNT = re.compile(r" \(\d+\)$")
_YEAR_FIRST_LANGUAGES = ("ja", "zh", "ko")
_SHORT_DATE = re.compile(r"\d\d([./-])\d\d?\1\d\d?(?!\d)")


def header(text: str, options: Options) -> Header | None:
    """Find the header of a CSV file that has a column of titles."""
    found = _best_header(text, options)
    return found if found and found.has_title else None


def why_unread(text: str, options: Options) -> str | None:
    """Say what a file lacks that has a table, and no header with a column of titles."""
    found = _best_header(text, replace(options, title_column=None, columns=()))
    tops = [sheet_table.top_of_csv(text, delimiter) for delimiter in sheet_table.DELIMITERS]
    tables = [rows[0] for rows in tops if sheet_header.is_table(rows[:5])]
    row = found.row if found and len(found.row.filled) > 1 else next(iter(tables), None)
    if not row and Mapping(options).title:
        row = next(iter(tops[0]), None)
    return lacks_titles(row, options) if row else None


def lacks_titles(row: Row, options: Options) -> str:
    title = Mapping(options).title
    if title:
        return f"has no column {quoted(title)}. Line {row.line} has {sheet_header.shown(row)}."
    return (
        f"has no column that is known to hold titles. Line {row.line} has {sheet_header.shown(row)}. "
        "Name the column with --title-column NAME. If the sheet has no header, add one."
    )


def _best_header(text: str, options: Options) -> Header | None:
    title = Mapping(options).title
    tops = {delimiter: sheet_table.top_of_csv(text, delimiter) for delimiter in sheet_table.DELIMITERS}
    headers = []
    for delimiter, rows in tops.items():
        if found := sheet_header.find(rows, title):
            headers.append(replace(found, delimiter=delimiter))
    best = max(headers, key=lambda one: (one.known, len(one.row.cells) > 1), default=None)
    if best and len(best.row.filled) == 1 and not title:
        # One word above a table is its caption.
        below = ([row for row in rows if row.line > best.row.line] for rows in tops.values())
        if any(map(sheet_header.is_table, below)) and sheet_header.title_kind(best.row.filled[0]) != "title":
            return None
    return best


def read(text: str, top: Header, options: Options) -> Backlog:
    table = sheet_table.from_csv(text, top.delimiter)
    # The top of the file may have been cut within the header.
    row = next(row for row in table.rows if row.line == top.row.line)
    return read_tables([(table, row)], options)


def read_tables(tables: list[tuple[Table, Row]], options: Options) -> Backlog:
    """Read tables, each with its header, as one source."""
    backlog = Backlog("csv")
    mapping = Mapping(options)
    links = sheet_links.Links()
    sheets = [_Sheet(table, row, mapping, options) for table, row in tables]
    for sheet in sheets:
        sheet.read_rows(links, is_one_of_several=len(sheets) > 1)
    for sheet in sheets:
        sheet.read_relations(links)
        backlog.skipped += sheet.skipped()
        backlog.notices += [notice for notice in sheet.notices() if notice not in backlog.notices]
    mapping.report_to(backlog)
    backlog.options_used |= {"title_column", "columns"}
    drafts = [draft for sheet in sheets for draft in sheet.drafts]
    columns = sheets[0].columns
    assemble(backlog, columns.tool.name, drafts, replace(options, language=columns.language), links.finder)
    sheet_links.drop_repeats(backlog)
    present = {field for sheet in sheets for field in sheet.columns.fields}
    backlog.lacks = {name for name, fields in _CARRIERS.items() if present.isdisjoint(fields.split())}
    # A section, an indent or a closing date gives a status or a parent without a column.
    unsaid = ("todo", "backlog") if any(sheet.columns.doubtful for sheet in sheets) else ("todo",)
    if "status" in mapping.columns or any(record.status not in unsaid for record in backlog.records):
        backlog.lacks.discard("status")
    backlog.lacks -= {link.relation for link in backlog.links}
    return backlog


class _Sheet:
    def __init__(self, table: Table, top: Row, mapping: Mapping, options: Options) -> None:
        self.name = table.name
        self.mapping = mapping
        self.options = options
        self.layout = Layout(table, top)
        if not self.layout.items:
            raise Refused(
                f"The sheet has no rows below its header, at line {top.line}. Export it again, with its rows."
            )
        rows = [Row(item.line, item.cells) for item in self.layout.items]
        self.columns = Columns(self.layout.names, rows, mapping)
        self.statuses = Statuses(self.columns, mapping)
        self.comments = Comments(self.columns)
        self.drafts: list[Draft] = []
        self._require_known_order_of_dates()

    def read_rows(self, links: sheet_links.Links, *, is_one_of_several: bool) -> None:
        id_key = next(iter(f"{self.columns['key']} {self.columns['id']}".split()), "")
        for item in self.layout.items:
            draft = self._draft(item)
            if is_one_of_several:
                draft.keep("sheet", self.name)
            self._identify(draft, id_key)
            self._describe(draft, item)
            links.know(draft, self.columns)
            self.drafts.append(draft)

    def read_relations(self, links: sheet_links.Links) -> None:
        """Read the links, and then the status, which may depend on them."""
        path: list[tuple[int, Draft]] = []
        for item, draft in zip(self.layout.items, self.drafts, strict=True):
            stated = draft.peek(draft.first(self.columns["level"]))
            level = int(stated) if re.fullmatch(r"[0-9]{1,2}", stated) else item.level
            while path and path[-1][0] >= level:
                path.pop()
            links.read(draft, self.columns, path[-1][1] if path else None)
            if draft.fields["title"]:
                path.append((level, draft))
            self.statuses.set(draft)

    def skipped(self) -> list[Remark]:
        return [Remark(file=self.name, line=line, id=None, reason=reason) for line, reason in self.layout.left_out]

    def notices(self) -> list[str]:
        notices = self.columns.notices + self.statuses.notices()
        unknown = [quoted(self.columns.names[place]) for place in self.columns.unknown()]
        # A name that had to be given is a sign of a language that is not known.
        if unknown and self.mapping.title and not words.column_named(self.mapping.title):
            notices.append(
                f"These columns are kept only in the text: {some_of(unknown, 10)}. "
                "To import one as a field, pass --column FIELD=NAME."
            )
        return notices

    def _require_known_order_of_dates(self) -> None:
        if self.options.dates or self.columns.language not in _YEAR_FIRST_LANGUAGES:
            return
        for field in ("created", "updated", "done", "start", "due"):
            if found := next(filter(None, map(_SHORT_DATE.match, self.columns.values(field))), None):
                raise Refused(
                    f"The date {quoted(found[0])} may have the year first or last. Pass --dates ymd, dmy or mdy."
                )

    def _draft(self, item: Item) -> Draft:
        keys = self.columns.keys
        empty = self.columns.tool.empty
        draft = Draft(item.line, [], self.name)
        draft.labels |= self.columns.labels
        for place, cell in enumerate(item.cells):
            if cell and cell not in empty:
                key = keys[place] if place < len(keys) else f"column {place + 1}"
                draft.keep(key, cell[1:] if cell.startswith(_GUARDED) else cell)
        draft.given = dict(draft.rest)
        if any(item.cells[len(keys) :]):
            draft.adjust("it has more cells than the header, so some may be in the wrong column; all are kept")
        for key in self.columns["volatile"].split():
            draft.given.pop(key, None)
        return draft

    def _identify(self, draft: Draft, id_key: str) -> None:
        title = draft.set_title(self.columns["title"]) if draft.first(self.columns["title"]) else ""
        draft.fields["title"] = title
        own_id = sheet_links.whole(draft.pick(id_key))
        text = draft.pick(self.columns["text"])
        draft.parts = [text]
        draft.has_own_id = bool(own_id)
        draft.set_id(own_id or (title and f"row-{digest(folded(title))[:12]}"))
        # With no id of its own, its title is in its id, and is no further evidence.
        draft.marks = [title] if own_id else [[title, text], self.options.location]

    def _describe(self, draft: Draft, item: Item) -> None:
        columns = self.columns
        self.comments.read(draft)
        draft.raw_comments += [(comment, "", "") for comment in item.comments]
        priority = draft.peek(draft.first(columns["priority"]))
        known = self.mapping.meaning("priority", priority) or columns.tool.priorities.get(priority)
        if known:
            draft.fields["priority"] = known
        else:
            draft.set_priority(columns["priority"])
        if not words.is_nothing(draft.peek(draft.first(columns["criteria"]))):
            draft.set_criteria(columns["criteria"])
        draft.set_author(columns["author"])
        draft.set_assignee(columns["assignee"])
        draft.set_start(columns["start"])
        draft.tags = draft.many(columns["tags"])
        if columns.tool.name == "ClickUp":
            draft.tags = [tag.strip("[]") for tag in draft.tags]
        if columns.tool.name == "Trello":
            draft.tags = [_TRELLO_COLOUR.sub("", tag) for tag in draft.tags]
        if columns.tool.name == "Todoist":
            _read_todoist(draft)
        if section := item.section or draft.peek(draft.first(columns["section"])):
            draft.tags.append(f"section:{section.replace(',', '')}"[: limits.TAG_CHARS // 2].strip())
        kind = draft.pick(columns["type"])
        if sheet_header.title_kind(kind) != "task":
            draft.set_type_tag(kind)


def _read_todoist(draft: Draft) -> None:
    """Take the labels off the end of the title, and the account's number off the author."""
    while label := _TODOIST_LABEL.search(draft.fields["title"]):
        draft.tags.insert(0, label[1])
        draft.fields["title"] = draft.fields["title"][: label.start()].rstrip()
    draft.fields["author"] = _TODOIST_ACCOUNT.sub("", draft.fields.get("author", ""))
