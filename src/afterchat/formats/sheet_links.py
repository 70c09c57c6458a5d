"""The links between a sheet's rows, which name each other by id or by title."""

import re
from collections import Counter, defaultdict

from afterchat.domain.vocabulary import quoted
from afterchat.formats import sheet_header, words
from afterchat.formats.assembly import Finder
from afterchat.formats.backlog import Backlog
from afterchat.formats.draft import Draft, folded
from afterchat.formats.sheet_columns import Columns
from afterchat.schemas.imports import ImportedLink

# Notion follows each title with its page's address.
_ADDRESS = re.compile(r" \((?:https?://[^\s()]+|[^\s()]+\.(?:md|csv|html))\)")
# Microsoft Project's 3FS+2 days. Only after Finish to Start does a task wait for the other's end.
_PREDECESSOR = re.compile(r"(\d+)(FS|SS|FF|SF)(?:\s*[-+].*)?")
_BETWEEN = re.compile(r"([,;\n])")
_BETWEEN_IDS = re.compile(r"[\s/|&+，、；]+")
_MOST_COMMAS_IN_A_TITLE = 10


def whole(source_id: str) -> str:
    """Turn 12.0 back into 12, for a program that took the ids for numbers."""
    return source_id.removesuffix(".0") if re.fullmatch(r"\d+\.0", source_id) else source_id


class Links:
    def __init__(self) -> None:
        self.by_title: defaultdict[str, list[Draft]] = defaultdict(list)
        self.aliases: dict[Draft, dict[str, str]] = {}
        self.parents: dict[Draft, Draft] = {}

    def know(self, draft: Draft, columns: Columns) -> None:
        self.by_title[folded(draft.fields["title"])].append(draft)
        names = f"{columns['id']} {columns['alias']}".split()
        self.aliases[draft] = {name: whole(draft.peek(name)).casefold() for name in names if name in draft.rest}

    def read(self, draft: Draft, columns: Columns, above: Draft | None) -> None:
        """Take a row's links, once every row is known. `above` is its parent by the sheet's layout."""
        parents = self._take(draft, columns["parent"]) or self._take(draft, columns["epic"])
        if parents:
            # Jira names one parent twice. Its key also finds a task of an earlier import, and its number does not.
            draft.link_to("parent", [min(map(whole, parents), key=str.isdecimal)])
        elif above:
            self.parents[draft] = above
            draft.link_to("parent", [_above(above)])
        for field in ("blocked_by", "related", "blocks"):
            relation = "related" if field == "related" else "blocked_by"
            for cell in self._take(draft, columns[field]):
                for name in self._names_in(cell):
                    found = _PREDECESSOR.fullmatch(name)
                    kind = "related" if found and found[2] != "FS" else relation
                    draft.link_to(kind, [found[1] if found else whole(name)], is_reversed=field == "blocks")
        # These stay in the text too, which keeps their type and direction.
        for key in f"{columns['duplicate']} {columns['other_link']}".split():
            draft.link_to("related", self._names_in(draft.peek(key)))

    def _take(self, draft: Draft, keys: str) -> list[str]:
        if not keys:
            return []
        for key in keys.split():
            draft.given.pop(key, None)
        return [_ADDRESS.sub("", cell) for cell in draft.many(keys, r"\Z") if not words.is_nothing(cell)]

    def _names_in(self, cell: str) -> list[str]:
        """Split a list of names, but not within the title of a row."""
        pieces = _BETWEEN.split(cell)
        names = []
        start = 0
        while start < len(pieces):
            ends = range(min(len(pieces), start + 1 + 2 * _MOST_COMMAS_IN_A_TITLE), start + 1, -2)
            end = next((end for end in ends if folded("".join(pieces[start:end])) in self.by_title), start + 1)
            names.append("".join(pieces[start:end]).strip())
            start = end + 1
        return [one for name in names if name for one in self._ids_in(name)]

    def _ids_in(self, name: str) -> list[str]:
        """Split T-1/T-2 and T-1 T-2. Anything else, such as a title, stays whole."""
        parts = _BETWEEN_IDS.split(name)
        are_ids = all(map(sheet_header.ID.fullmatch, parts)) and folded(name) not in self.by_title
        return parts if are_ids else [name]

    def _alias_columns(self, drafts: list[Draft]) -> list[str]:
        """List the columns of second ids. Where two both have a 7, links mean the one that has most of their names."""
        named = {link.name.casefold().removeprefix("#") for draft in drafts for link in draft.pending_links}
        hits: Counter[str] = Counter()
        for draft in drafts:
            for column, alias in self.aliases[draft].items():
                hits[column] += alias.removeprefix("#") in named
        return [column for column, _ in hits.most_common()]

    def finder(self, drafts: list[Draft]) -> Finder:
        kept = set(drafts)
        by_id: dict[tuple[str | None, str], Draft] = {}
        # Each sheet of a workbook may count its rows from 1, so a row's own sheet is searched first.
        for draft in drafts:
            for sheet in (draft.file, None):
                by_id.setdefault((sheet, draft.id.partition("~")[0].casefold()), draft)
                by_id.setdefault((sheet, draft.id.casefold()), draft)
        for column in self._alias_columns(drafts):
            for draft in drafts:
                if alias := self.aliases[draft].get(column):
                    by_id.setdefault((draft.file, alias), draft)

        def find(draft: Draft, name: str) -> Draft | str:
            above = self.parents.get(draft)
            if above and name == _above(above):
                return above if above in kept else above.id
            for sheet in (draft.file, None):
                if found := by_id.get((sheet, name.casefold())) or by_id.get((sheet, name.removeprefix("#"))):
                    return found
            titled = [other for other in self.by_title.get(folded(name), []) if other in kept]
            return _nearest(draft, [other for other in titled if other is not draft] or titled, name) or name

        return find


def _above(parent: Draft) -> str:
    return f"the row at {parent.where()}"


def _nearest(draft: Draft, titled: list[Draft], name: str) -> Draft | None:
    """Of the rows with one title, choose the last above: an export lists a task's subtasks below it."""
    if len(titled) < 2:
        return titled[0] if titled else None
    earlier = [other for other in titled if other.file == draft.file and other.number < draft.number]
    chosen = earlier[-1] if earlier else titled[0]
    draft.adjust(f"{len(titled)} rows have the title {quoted(name)}; its link goes to the one at {chosen.where()}")
    return chosen


def drop_repeats(backlog: Backlog) -> None:
    """Keep one of the two times that a link is listed, at each of its ends."""
    links: dict[object, ImportedLink] = {}
    for link in backlog.links:
        ends = (link.id, link.target)
        links.setdefault((link.relation, frozenset(ends) if link.relation == "related" else ends), link)
    backlog.links = list(links.values())
