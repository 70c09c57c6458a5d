"""Which field each column of a sheet holds."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from afterchat.domain.vocabulary import quoted, some_of
from afterchat.errors import Refused
from afterchat.formats import sheet_header, words
from afterchat.formats.draft import TIMES, is_time, squashed
from afterchat.formats.sheet_mapping import Mapping
from afterchat.formats.sheet_table import Row
from afterchat.formats.words import bare
from afterchat.schemas.fields import one_line

# Jira writes `Custom field (Start date)` and `Inward issue link (Blocks)`.
_QUALIFIED = re.compile(r"([^()（）]{1,80})[(（](.{1,80})[)）]")
_ISSUE_KEY = re.compile(r"[A-Z][A-Z0-9_]*-\d+")
# A team's own field may be called Status or Title and be neither, so only these are taken from custom fields.
_IN_CUSTOM_FIELDS = ("start", "epic", "criteria", "alias")
# The fields for which a column may come several times.
_REPEATED = ("tags", "comments", "criteria", "assignee", "blocked_by", "blocks", "related", "other_link", "text", "")
_MOST_STATUSES = 12
_STATUS_WORDS = 4
_STATUS_CHARS = 30
# The words of a column's name, also in isFinished and story_points.
_WORD = re.compile(r"[A-Z][a-z]+(?![^\W\dA-Z_])|[a-z]+(?=[A-Z])|[^\W\d_]+")
# The names under which a draft looks for these dates.
_TIME_KEYS = {"created": "created", "updated": "updated", "done": "completed", "due": "due", "start": "startdate"}
_DRAFT_TIMES = {"created": "created_at", "updated": "updated_at", "done": "closed_at"}


@dataclass(frozen=True)
class Tool:
    name: str = "the sheet"
    columns: dict[str, str] = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)
    priorities: dict[str, str] = field(default_factory=dict)
    empty: tuple[str, ...] = ()
    box_decides: bool = False


class Columns:
    """`columns["status"]` gives the keys of a field's columns, the best first, as a draft's methods take them."""

    def __init__(self, names: list[str], rows: list[Row], mapping: Mapping) -> None:
        self.names = [name or f"column {number}" for number, name in enumerate(names, 1)]
        self.rows = rows
        self.notices: list[str] = []
        # The places of columns that may hold a status in words that are not known.
        self.doubtful: list[int] = []
        # Whether the status column was guessed beside a column of boxes, which then says what is done.
        self.is_status_beside_boxes = False
        self.known = [_known(name) for name in self.names]
        self.fields = [column.field if column else "" for column in self.known]
        self.fields = ["" if one in sheet_header.TITLE_KINDS else one for one in self.fields]
        self.tool = _tool(self.names, self.fields)
        spoken = Counter(column.language for column in self.known if column and column.language != "en")
        self.language = spoken.most_common(1)[0][0] if spoken else ""

        self.stated = {name: [column] if column else [] for name, column in self.tool.columns.items()}
        self.stated = {name: columns for name, columns in self.stated.items() if all(map(self._places_of, columns))}
        self.stated |= mapping.columns
        self._take_stated()
        if "title" not in self.stated:
            self.fields[sheet_header.title_place(self.names, rows)] = "title"
        self._find_links()
        self._find_aliases()
        if "status" not in self.stated and not self._tells_status():
            self._find_status(mapping)
        elif "status" not in self.stated and not self._has_status_column():
            self._find_status_beside_boxes()

        self.keys = self._keys()
        self.labels = {key: one_line(name).lower() for key, name in zip(self.keys, self.names, strict=True)}
        self._by_field: defaultdict[str, list[str]] = defaultdict(list)
        for place in sorted(range(len(self.names)), key=self._rank):
            if self.keys[place] not in self._by_field[self.fields[place]]:
                self._by_field[self.fields[place]].append(self.keys[place])
        self._joined = {name: " ".join(keys) for name, keys in self._by_field.items()}

    def __getitem__(self, field_name: str) -> str:
        return self._joined.get(field_name, "")

    def values(self, field_name: str) -> list[str]:
        places = [place for place, one in enumerate(self.fields) if one == field_name]
        return [value for place in places for value in self._values_at(place)]

    def unknown(self) -> list[int]:
        """List the places of the columns that hold something, and are no field."""
        places = (place for place, one in enumerate(self.fields) if not one and not is_time(bare(self.names[place])))
        return [place for place in places if self._values_at(place)]

    def _values_at(self, place: int) -> list[str]:
        return sheet_header.values_at(place, self.rows)

    def _tells_status(self) -> bool:
        has_boxes = any(words.is_ticked(value) is not None for value in self.values("done"))
        return self.tool.box_decides or has_boxes or self._has_status_column()

    def _has_status_column(self) -> bool:
        return any(map(self.values, ("status", "category", "progress")))

    def _rank(self, place: int) -> int:
        column = self.known[place]
        return column.rank if column else 0

    def _places_of(self, name: str) -> list[int]:
        exact = [place for place, one in enumerate(self.names) if one == name]
        return exact or [place for place, one in enumerate(self.names) if bare(one) == bare(name)]

    def _take_stated(self) -> None:
        replaced = {*self.stated, *(["key"] if "id" in self.stated else [])} - {"blocked_by", "blocks", "related"}
        if "status" in self.stated:
            replaced.add("category")
        self.fields = ["" if one in replaced else one for one in self.fields]
        # The title comes last, so that no other field takes its column.
        for field_name, names in sorted(self.stated.items(), key=lambda item: item[0] == "title"):
            for name in names:
                places = self._places_of(name)
                if not places:
                    shown = some_of([quoted(one) for one in self.names], 30)
                    raise Refused(f"The sheet has no column {quoted(name)}. Its columns are {shown}.")
                for place in places if field_name in _REPEATED else places[:1]:
                    self.fields[place] = field_name

    def _find_links(self) -> None:
        for place, name in enumerate(self.names):
            found = _QUALIFIED.fullmatch(name)
            if self.fields[place] or not found or _is_custom(found[1]):
                continue
            values = self._values_at(place)
            direction = _direction(found[1])
            is_link = all(map(_ISSUE_KEY.fullmatch, values)) or (direction and "link" in bare(found[1]))
            if not (values and is_link):
                continue
            kind = words.table("links").get(bare(found[2]))
            if kind not in ("blocks", "waits"):
                self.fields[place] = "other_link"
            elif direction:
                waits = (direction == "inward") == (kind == "blocks")
                self.fields[place] = "blocked_by" if waits else "blocks"
            else:
                raise Refused(
                    f"The column {quoted(name)} may name the tasks that block a row, or those that the row blocks. "
                    f"Pass --column {quoted(f'blocked_by={name}')} or --column {quoted(f'blocks={name}')}."
                )

    def _find_aliases(self) -> None:
        """Let links name a row by a first column of ids, or by a column such as Issue that holds only ids."""
        for place, name in enumerate(self.names):
            if self.fields[place] or not (place == 0 or sheet_header.title_kind(name)):
                continue
            values = self._values_at(place)
            if len(set(values)) == len(values) > 1 and all(map(sheet_header.ID.fullmatch, values)):
                self.fields[place] = "alias"

    def _find_status(self, mapping: Mapping) -> None:
        """With no column of a known name, take the one that reads like statuses, and say so."""
        unknown = self.unknown()
        sections = [place for place, one in enumerate(self.fields) if one == "section"]
        likely = [place for place in unknown + sections if self._holds_statuses(place, mapping)]
        likely = likely or [place for place in unknown if _mentions_status(self.names[place])]
        if likely:
            self._take_as_status(likely)
        elif not (self.values("done") or self.values("resolution")):
            self._doubt([place for place in unknown + sections if self._may_hold_statuses(place)])

    def _find_status_beside_boxes(self) -> None:
        """An empty box does not say whether a task is to do, begun or put off. A team's own column may."""
        named = [place for place in self.unknown() if _mentions_status(self.names[place])]
        if likely := [place for place in named if any(map(words.status_named, self._values_at(place)))]:
            self._take_as_status(likely)
            self.is_status_beside_boxes = True

    def _take_as_status(self, places: list[int]) -> None:
        shown = some_of([quoted(self.names[place]) for place in places], 10)
        if len(places) > 1:
            raise Refused(
                f"The status may be in any of the columns {shown}. "
                "Say which with --column status=NAME, or pass --column status= if it is in none."
            )
        self.fields[places[0]] = "status"
        self.notices.append(f"The status was read from the column {shown}. To read none, pass --column status=.")

    def _doubt(self, places: list[int]) -> None:
        self.doubtful = places
        if places:
            shown = some_of([quoted(self.names[place]) for place in places], 10)
            self.notices.append(
                f"No column is known as the status. It may be in {shown}, so the tasks with a value there are in the "
                "backlog. Import again with --column status=NAME, or with --column status= if they are all to do."
            )

    def _may_hold_statuses(self, place: int) -> bool:
        """Whether a column could say that a task is finished: by its name, or as boxes, shares or a few short words."""
        parts = _WORD.findall(self.names[place][:100])
        if any(words.status_named(part) == "done" for part in parts):
            return True
        if sheet_header.title_kind(self.names[place]) or any(map(words.is_no_status, parts)):
            return False
        if words.is_thing(self.names[place]):
            return False
        values = set(self._values_at(place))
        if all(words.is_ticked(value) is not None or value.endswith("%") for value in values):
            return bool(values)
        if all(words.status_named(value) in ("todo", "doing", "review") for value in values):
            return False
        # A section whose names are all known gives each row its status.
        if self.fields[place] == "section" and all(map(words.status_named, values)):
            return False
        if len(values) > 1 and all(words.priority_named(value) and not words.status_named(value) for value in values):
            return False
        phrases = [value for value in values if _is_phrase(value)]
        return 2 * len(phrases) > len(values) and len(values) <= _MOST_STATUSES

    def _holds_statuses(self, place: int, mapping: Mapping) -> bool:
        values = self._values_at(place)
        meanings = [mapping.values.get(("status", bare(value))) or words.status_named(value) for value in values]
        known = [meaning for meaning in meanings if meaning]
        # Development and Testing may be a plan's phases, and a lone New may be anything.
        has_plain_word = bool({"todo", "done"} & set(known)) or "inprogress" in map(bare, values)
        if not has_plain_word or (len(set(known)) == 1 and len(known) < len(values) and "done" not in known):
            return False
        # One Done among a board's few columns shows what they are. Among free texts it shows nothing.
        has_few = len(set(values)) <= min(_MOST_STATUSES, len(values) // 2)
        return 2 * len(known) >= len(values) or (has_few and "done" in known)

    def _keys(self) -> list[str]:
        """Name each column for a draft. Columns with one key gather their values."""
        keys = [""] * len(self.names)
        taken: dict[str, tuple[str, str]] = {}
        # The columns that are fields choose first.
        for place in sorted(range(len(keys)), key=lambda place: (not self.fields[place], self._rank(place))):
            field_name = self.fields[place]
            key = _key(self.names[place], field_name)
            column = (bare(self.names[place]), field_name)
            if key in taken and (taken[key] != column or field_name not in _REPEATED):
                key = f"{key}{place + 1}"
            taken[key] = column
            keys[place] = key
        return keys


def _key(name: str, field_name: str) -> str:
    key = "".join(squashed(name).split())
    if field_name in _DRAFT_TIMES:
        is_usual = key in TIMES[_DRAFT_TIMES[field_name]].split() or key in ("done", "complete", "duecomplete")
        return key if is_usual else _TIME_KEYS[field_name]
    is_a_records_time = any(key in names.split() for names in TIMES.values())
    if field_name in _TIME_KEYS:
        return key if is_time(key) and not is_a_records_time else _TIME_KEYS[field_name]
    # As `% Completed` would be.
    if is_a_records_time and field_name not in ("", "canceled"):
        return f"{key}{field_name}"
    return key


def _known(name: str) -> words.Column | None:
    found = _QUALIFIED.fullmatch(name)
    if found and _is_custom(found[1]):
        inner = words.column_named(found[2])
        return inner if inner and inner.field in _IN_CUSTOM_FIELDS else None
    return words.column_named(name)


def _is_custom(prefix: str) -> bool:
    column = words.column_named(prefix)
    return column is not None and column.field == "custom"


def _direction(prefix: str) -> str | None:
    name = bare(prefix)
    found = {meaning for part, meaning in words.table("links").items() if part in name} & {"inward", "outward"}
    return found.pop() if len(found) == 1 else None


def _is_phrase(value: str) -> bool:
    is_short = len(value) <= _STATUS_CHARS and len(value.split()) <= _STATUS_WORDS
    return is_short and not re.search(r"\d|@|://", re.sub(r"^\d\W+(?=\D)", "", value))


def _mentions_status(name: str) -> bool:
    columns = map(words.column_named, _WORD.findall(name[:100]))
    return any(column and column.field == "status" for column in columns)


def _tool(names: list[str], fields: list[str]) -> Tool:
    present = set(map(bare, names))
    tools: dict[str, dict[str, Any]] = words.data("sheet_tools.toml")
    for name, about in tools.items():
        if present.issuperset(words.listed(about["has"])):
            return Tool(
                name,
                columns=about.get("columns", {}),
                statuses=words.by_word(about.get("statuses", {})),
                priorities=words.by_word(about.get("priorities", {})),
                empty=tuple(about.get("empty", ())),
                box_decides=about.get("box_decides", False),
            )
    return Tool("Jira") if "key" in fields else Tool()
