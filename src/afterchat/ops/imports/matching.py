"""Whether a source has been imported before. Two sheets both have a row 1, and a path changes, so content decides.

An import repeats an earlier source if at least half the records of the smaller one have the same id, and also agree in
a mark: the title for sheets and trackers, the repository or the title for GitHub, and the start of the text or the
place on disk for notes. Two exports that overlap by less, but agree on every shared record, import those records once.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from django.db.models import QuerySet

from afterchat.domain.caller import Caller
from afterchat.ops.core import lookup
from afterchat.ops.core.access import rights
from afterchat.ops.imports import reverting, rewording, sheet_rows
from afterchat.ops.records import origins
from afterchat.schemas.imports import ImportMatch, MatchImport, RecordOutline
from afterchat.store.models import Origin, Project

_ISSUE = re.compile(r"#\d+$")
_TASK_NUMBER = re.compile(r":T-?\d")
# The marks of a task of spec-kit are its file, its title and its number.
_LIST_MARKS = 3
# Two lists may well have this many lines that are alike.
_BY_CHANCE = 2
_TITLE = slice(1, 2)
_NUMBER = slice(2, 3)
_TITLE_AND_NUMBER = slice(1, 3)


class _Earlier(NamedTuple):
    source: str
    id: str
    version: str
    marks: frozenset[str]

    def agrees(self, item: RecordOutline) -> bool:
        return self.version in (item.version, "") or not self.marks.isdisjoint(item.marks)


def match_import(caller: Caller, args: MatchImport) -> ImportMatch:
    """Under which source to import these records, so that a repeat is known and another source's ids do not clash."""
    may = rights(caller)
    if args.project and not Project.objects.filter(key=args.project).exists():
        return ImportMatch(source=args.source or args.format)
    rows = Origin.objects.filter(project=lookup.project_to_write(may, args.project))
    rows = rows.filter(source=args.source) if args.source else rows.filter(source__startswith=args.format)
    plain_ids = {origins.purged_id(item.id): item.id for item in args.records}
    sources: defaultdict[str, dict[str, _Earlier]] = defaultdict(dict)
    for source, stored_id, stamp in rows.order_by("pk").values_list("source", "source_id", "version"):
        version, *marks = stamp.split(".")
        source_id = plain_ids.get(stored_id, stored_id)
        sources[source][source_id] = _Earlier(source, source_id, version, frozenset(marks))

    is_list = args.format in rewording.FORMATS
    same: Counter[str] = Counter()
    overlaps, rivals, moves = [], [], {}
    for source, earlier in sources.items():
        moves[source] = moved = _moved(args.records, earlier)
        if args.format == "spec-kit":
            moved |= _renumbered(args.records, earlier)
        reworded = _reworded(args.records, earlier, moved) if is_list else {}
        moved |= reworded
        rows_found = {}
        if args.format == sheet_rows.FORMAT:
            rows_found = sheet_rows.pairs({item.id: item for item in args.records if item.id not in moved}, earlier)
            moved |= rows_found
        shared = [(one, item) for item in args.records if (one := earlier.get(moved.get(item.id, item.id)))]
        agreeing = sum(one.agrees(item) or item.id in rows_found for one, item in shared)
        # The marks of a list that came with a merge have another machine's path, so only its words can tell.
        if reworded and (agreeing or len(reworded) > _BY_CHANCE) and _came_with_a_merge(rows.filter(source=source)):
            agreeing += sum(item.id in reworded and not one.agrees(item) for one, item in shared)
        has_half = agreeing > 0 and 2 * agreeing >= min(len(earlier), len(args.records))
        is_same = _is_same_list(args, earlier, agreeing) if is_list else has_half
        if args.source or is_same:
            # Of two sources that began alike, the one with fewer differences is this one.
            same[source] = 2 * agreeing - len(shared) + sum(one.version == item.version for one, item in shared)
        elif shared and agreeing == len(shared) and not is_list:
            overlaps.append(source)
        elif shared:
            rivals.append(source)
    matched = [source for source, _ in same.most_common()] + overlaps
    names = lookup.numbered(args.format)
    source = args.source or (matched[0] if same else next(name for name in names if name not in sources))
    match = ImportMatch(
        source=source,
        overlaps=[other for other in matched if other != source],
        ids=_settled(args.records, [(sources[other], moves[other]) for other in matched]),
        rivals=[] if same else rivals,
        lookalikes=_lookalikes(args.records, sources) if args.format == "todo" else {},
    )
    if args.format in reverting.FORMATS and matched:
        items = {match.ids.get(item.id, item.id): item for item in args.records}
        match.reverted, match.is_outdated = reverting.find(items, rows.filter(source__in=matched))
    return match


def _lookalikes(records: list[RecordOutline], sources: dict[str, dict[str, _Earlier]]) -> dict[str, str]:
    """Find the lists that this one may have been before it moved. Only the caller can see whether they are gone."""
    items = {item.id.rpartition(":")[2] for item in records if ":" in item.id}
    places = {item.id.rpartition(":")[0] for item in records}
    marks = {mark for item in records for mark in item.marks[:2]}
    found = {}
    for source, earlier in sources.items():
        old = [name.rpartition(":") for name in earlier if ":" in name]
        if any(place in places for place, _, _ in old):
            return {}
        shared = sum(words in items for _, _, words in old)
        # Once it has been followed to this path, its marks say so, however much it has changed since.
        has_been_here = any(not marks.isdisjoint(one.marks) for one in earlier.values())
        # A long path is shortened in an id, so nobody could look for its file.
        if old and "…" not in old[0][0] and (has_been_here or 2 * shared > max(len(old), len(items))):
            found[old[0][0]] = source
    return found


def _is_same_list(args: MatchImport, earlier: dict[str, _Earlier], agreeing: int) -> bool:
    """Two lists may both say "Write tests", so they never overlap, and it takes more than half to make them one."""
    # The first mark of a Markdown list is its place on disk. Ralph puts each new plan in the same place.
    places = set() if args.format == "ralph" else {mark for item in args.records for mark in item.marks[:1]}
    is_in_place = any(not places.isdisjoint(one.marks) for one in earlier.values())
    return is_in_place or 2 * agreeing > min(len(earlier), len(args.records))


def _came_with_a_merge(rows: QuerySet[Origin]) -> bool:
    return rows.filter(record__merge_steps__after_revision=0).exists()


def _reworded(records: list[RecordOutline], earlier: dict[str, _Earlier], moved: dict[str, str]) -> dict[str, str]:
    new = {item.id: item.marks for item in records if item.id not in earlier and item.id not in moved}
    present = {moved.get(item.id, item.id) for item in records}
    return rewording.pairs(new, {one.id: one.marks for one in earlier.values() if one.id not in present})


def _renumbered(records: list[RecordOutline], earlier: dict[str, _Earlier]) -> dict[str, str]:
    """Find spec-kit's tasks by their titles, since it counts from T001 again whenever it writes the list anew."""
    numbered = [item for item in records if _TASK_NUMBER.search(item.id) and len(item.marks) == _LIST_MARKS]
    by_mark = defaultdict(list)
    for one in earlier.values():
        for mark in one.marks if _TASK_NUMBER.search(one.id) else ():
            by_mark[mark].append(one)
    found: dict[str, str] = {}
    taken: set[str] = set()

    def pair(wanted: slice) -> None:
        for item in numbered:
            marks = item.marks[wanted]
            same = [one.id for one in by_mark[marks[0]] if one.id not in taken and one.marks.issuperset(marks)]
            if same and item.id not in found:
                found[item.id] = same[0]
                taken.add(same[0])

    pair(_TITLE_AND_NUMBER)
    in_place = len(found)
    pair(_TITLE)
    # A number still means its task only if no task has another number now.
    if len(found) == in_place:
        pair(_NUMBER)
    new = [item for item in numbered if item.id not in found and item.id in earlier]
    found |= {item.id: f"{item.id[:190]}~{item.version[:6]}" for item in new}
    return {now: old for now, old in found.items() if now != old}


def _stem(source_id: str) -> str:
    """Strip what tells apart records that share an id."""
    return source_id.rpartition("~")[0] or source_id


def _moved(records: list[RecordOutline], earlier: dict[str, _Earlier]) -> dict[str, str]:
    """Find the earlier ids of records whose id has changed."""
    now = {item.id: item for item in records}
    free: defaultdict[tuple[str, str], list[_Earlier]] = defaultdict(list)
    for one in earlier.values():
        if one.id not in now or now[one.id].version != one.version:
            for key in _keys(one.id, one.version, one.marks):
                free[key].append(one)
    moved: dict[str, str] = {}
    taken = set()
    for item in records:
        if item.id in earlier and earlier[item.id].version in (item.version, ""):
            continue
        for one in (one for key in _keys(item.id, item.version, frozenset(item.marks)) for one in free[key]):
            # A copy of a file is not that file, and an issue of one repository is not that of another.
            is_vacant = one.id not in now or _stem(one.id) == _stem(item.id)
            is_alike = not _ISSUE.search(item.id) or one.id.startswith("#") != item.id.startswith("#")
            if is_vacant and is_alike and one.id != item.id and one.id not in taken:
                moved[item.id] = one.id
                taken.add(one.id)
                break
    by_name = defaultdict(list)
    for old in earlier.keys() - now.keys():
        by_name[_name(old)].append(old)
    # A decision's status may have changed, and another folder above it be named this time.
    for item in records:
        if item.standing and item.id not in earlier and item.id not in moved:
            same = [old for old in by_name[_name(item.id)] if old not in taken and _is_same_file(old, item.id)]
            if len(same) == 1:
                moved[item.id] = same[0]
                taken.add(same[0])
    return moved


def _name(source_id: str) -> str:
    return source_id.rpartition("/")[2]


def _is_same_file(one: str, other: str) -> bool:
    return one.endswith(f"/{other}") or other.endswith(f"/{one}")


def _keys(source_id: str, version: str, marks: frozenset[str]) -> list[tuple[str, str]]:
    # A file keeps its name in another folder, and an issue its number in an export that leaves out its address.
    if number := _ISSUE.search(source_id):
        return [(number[0], mark) for mark in sorted(marks)]
    return [(_stem(source_id).rpartition("/")[2], version)]


def _settled(records: list[RecordOutline], matched: list[tuple[dict[str, _Earlier], dict[str, str]]]) -> dict[str, str]:
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for item in records:
        for earlier, moved in matched:
            if (old := moved.get(item.id)) and old not in taken:
                ids[item.id] = old
                taken.add(old)
            if old or item.id in earlier:
                break
    # A newcomer that has the id by which another is known steps aside.
    newcomers = [one for one in records if one.id in taken and one.id not in ids]
    return ids | {one.id: f"{one.id[:190]}~{one.version[:6]}" for one in newcomers}
