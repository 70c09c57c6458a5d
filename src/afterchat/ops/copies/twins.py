"""Records that two stores have each imported from the same source. They have two UUIDs, and are one record.

A store notes each pair that it has found, and its exports pass the pairs on. So a pair holds however the two change.

The undo of an import leaves a deleted record with no source. If its store has imported the item again, the new record
takes its place in a merge.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any
from uuid import UUID, uuid5

from afterchat.ops.copies import imported_items, on_disk
from afterchat.ops.copies.imported_items import Item
from afterchat.ops.copies.left_out import LeftOut
from afterchat.ops.copies.on_disk import Row
from afterchat.ops.copies.twin_matching import Comparison
from afterchat.store.batches import batched
from afterchat.store.models import Binding, Record, Setting

_SETTING = "merge-twins"
_AT_ONCE = 400


class WithOurUuids(on_disk.Reader):
    """An export in which each twin has the UUID of the record here."""

    def __init__(self, copy: on_disk.Reader, into: str | None) -> None:
        # It may be a folder, a zip or a database, so all reading is left to it.
        self.copy = copy
        self.path, self.manifest, self.paths = copy.path, copy.manifest, copy.paths
        self.twins = Twins(copy, into)

    def pieces(self, name: str) -> Iterator[bytes]:
        return self.copy.pieces(name)

    def has_table(self, table: str) -> bool:
        return self.copy.has_table(table)

    def rows(self, table: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        for row in self.copy.rows(table, columns):
            if table == "record":
                row["uuid"] = self.twins.uuid_here(row["uuid"])
            elif table == "mergestep":
                row["learned"] = {self._key(key): value for key, value in row["learned"].items()}
            yield row

    def _key(self, key: str) -> str:
        # A link's key has the UUID of its target.
        return " ".join(map(self.twins.uuid_here, key.split(" ")))


class Twins:
    def __init__(self, copy: on_disk.Reader, into: str | None) -> None:
        self.copy, self.into = copy, into
        # Our UUID for each of the export's that has a twin here.
        self.pairs: dict[str, str] = {}
        # By the UUID of a record of the export: the record here that it may be.
        self.doubts: dict[str, Item] = {}
        self._noted = _Noted()
        self._noted.add(next((row["value"] for row in copy.rows("setting") if row["name"] == _SETTING), {}))
        theirs = imported_items.in_export(copy, into)
        if theirs:
            self._find(theirs)
        self.joined = set(self.pairs.values())
        self._noted.add(self.pairs)

    def uuid_here(self, uuid: str) -> str:
        if uuid in self.pairs:
            return self.pairs[uuid]
        # What an undone import has left there must not pass for the record that its successor is paired with.
        return str(uuid5(UUID(uuid), "undone")) if uuid in self.joined else uuid

    @property
    def has_news(self) -> bool:
        return self._noted.has_changed

    def save(self) -> None:
        """Note the pairs. Call it in `writing`."""
        latest = _Noted()
        latest.add(self._noted.links)
        Setting.objects.update_or_create(name=_SETTING, defaults={"value": latest.links})

    def _find(self, theirs: list[Item]) -> None:
        ours = imported_items.in_this_store({one.project for one in theirs})
        theirs_by_uuid = {one.uuid: one for one in theirs}
        ours_by_uuid = {one.uuid: one for one in ours}
        known = {one: ours_by_uuid[one.uuid] for one in theirs if one.uuid in ours_by_uuid}
        # A record that both stores have needs no twin, unless in one of them it has gone with its import.
        settled = {one.uuid for one in known}
        for row in self.copy.rows("record"):
            if row["uuid"] in ours_by_uuid and not row["deleted_at"]:
                settled.add(row["uuid"])
            elif row["uuid"] in ours_by_uuid:
                ours_by_uuid[row["uuid"]].was_undone = True
        undone = LeftOut().deleted_without_source()
        for record in _records_here(theirs_by_uuid.keys() - ours_by_uuid.keys()):
            if record["deleted_at"] and not record["purged_at"]:
                undone[str(record["uuid"])] = record["deleted_at"]
            else:
                settled.add(str(record["uuid"]))
        for one in theirs:
            one.was_undone = one.uuid in undone
            # This export is from before the undo, which has taken the deletion back with the import.
            if one.was_undone and one.deleted_at == undone[one.uuid]:
                settled.add(one.uuid)
        free = {self._noted.group_of(one.uuid): one for one in reversed(ours) if one.uuid not in settled}
        for one in theirs:
            if one.uuid not in settled and (twin := free.pop(self._noted.group_of(one.uuid), None)):
                known[one] = twin
                self.pairs[one.uuid] = twin.uuid
        settled |= {*self.pairs, *self.pairs.values()}
        strangers = [[one for one in side if one.uuid not in settled] for side in (theirs, ours)]
        self._compare(strangers[0], strangers[1], known)

    def _compare(self, theirs: list[Item], ours: list[Item], known: dict[Item, Item]) -> None:
        apart = self._bound_apart() if theirs and ours else set()
        comparisons = _comparisons(theirs, ours, known, apart)
        # A source may be like two of the other store's. It is the one that it shares most with.
        comparisons.sort(key=lambda one: (-len(one.known) - len(one.found), len(one.theirs) + len(one.ours)))
        taken: set[str] = set()
        for comparison in comparisons:
            for one, twin in comparison.found.items():
                if one.uuid not in self.pairs and twin.uuid not in taken:
                    self.pairs[one.uuid] = twin.uuid
                    taken.add(twin.uuid)
        for comparison in comparisons:
            for one, other in comparison.doubts():
                is_open = one.uuid not in self.pairs and other.uuid not in taken
                if is_open and one.type == other.type and not other.deleted_at:
                    self.doubts.setdefault(one.uuid, other)

    def _bound_apart(self) -> set[str]:
        """Name the projects that the two stores have bound to different repositories."""
        theirs, ours = defaultdict(set), defaultdict(set)
        for row in self.copy.rows("binding"):
            theirs[self.into or row["project_id"]].add(row["mark"])
        for project, mark in Binding.objects.values_list("project", "mark"):
            ours[project].add(mark)
        return {project for project, marks in theirs.items() if _are_other_repositories(marks, ours[project])}


def _comparisons(theirs: list[Item], ours: list[Item], known: dict[Item, Item], apart: set[str]) -> list[Comparison]:
    """Compare the sources of each project, but for two that have each found their own in the other store."""
    known_of = defaultdict(list)
    for one, twin in known.items():
        known_of[one.project, one.source, twin.source].append((one, twin))
    their_sources, our_sources = imported_items.by_source(theirs), imported_items.by_source(ours)
    found: dict[tuple[str, str, str], Comparison] = {}

    def compare(project: str, there: str, here: str) -> None:
        sides = (their_sources[project, there], our_sources[project, here])
        found[project, there, here] = Comparison(*sides, known_of[project, there, here], are_apart=project in apart)

    # A repository may have hundreds of lists, so those with an id in common come first.
    sources_with = defaultdict(list)
    for one in ours:
        sources_with[one.project, one.id].append(one.source)
    likely = ((one.project, one.source, here) for one in theirs for here in sources_with[one.project, one.id])
    for key in dict.fromkeys(likely):
        compare(*key)
    same = [key for key, comparison in found.items() if comparison.is_same_source]
    found_there = {(project, there) for project, there, _ in same}
    found_here = {(project, here) for project, _, here in same}
    for (project, there), (our_project, here) in product(their_sources, our_sources):
        are_both_found = (project, there) in found_there and (project, here) in found_here
        if project == our_project and not are_both_found and (project, there, here) not in found:
            compare(project, there, here)
    return list(found.values())


def _are_other_repositories(one: set[str], other: set[str]) -> bool:
    def both_have(kind: str) -> bool:
        return all(any(mark.startswith(kind) for mark in marks) for marks in (one, other))

    # Only an address and a first commit are the same in every clone.
    return one.isdisjoint(other) and (both_have("remote:") or both_have("root:"))


def _records_here(uuids: Iterable[str]) -> Iterator[Any]:
    for batch in batched(uuids, _AT_ONCE):
        yield from Record.objects.filter(uuid__in=batch).values("uuid", "deleted_at", "purged_at")


class _Noted:
    """The groups of UUIDs that are one record. Each leads to a lower one of its group, but for the lowest."""

    def __init__(self) -> None:
        stored: Any = Setting.objects.filter(name=_SETTING).values_list("value", flat=True).first()
        self.links: dict[str, str] = stored or {}
        self.has_changed = False

    def group_of(self, uuid: str) -> str:
        while uuid in self.links:
            uuid = self.links[uuid]
        return uuid

    def add(self, pairs: dict[str, str]) -> None:
        for pair in pairs.items():
            lower, higher = sorted(map(self.group_of, pair))
            if lower != higher:
                self.links[higher] = lower
                self.has_changed = True
