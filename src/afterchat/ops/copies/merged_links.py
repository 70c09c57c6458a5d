"""The links between the records that an export has. All are planned first, since together they may form a circle."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import cast

from django.db.models import Q

from afterchat.domain import versions
from afterchat.domain.versions import Base, Version
from afterchat.domain.vocabulary import Relation
from afterchat.errors import Refused
from afterchat.ops.copies.pasts import Past
from afterchat.ops.core.access import Rights
from afterchat.ops.records import citations, links
from afterchat.store import engine
from afterchat.store.ledger import Write
from afterchat.store.models import Link, Record

WITHOUT_CIRCLES = ("blocked_by", "parent", "supersedes")
# The other end's UUID, and the place that is cited there.
End = tuple[str, str]


@dataclass
class Planned:
    """What becomes of one key in a record's past: its parent, or its links of one relation to one record."""

    owner: str
    key: str
    ours: Version
    wanted: Version
    closes_a_circle: bool = False

    @property
    def relation(self) -> str:
        return self.key.partition(" ")[0]

    def ends(self, version: Version) -> set[End]:
        target = self.key.partition(" ")[2]
        return {(target, one) if target else (one, "") for one in version.value}

    @property
    def is_news(self) -> bool:
        return self.wanted != self.ours or self.closes_a_circle

    def still_holds(self, ours: Past, others: dict[str, Record]) -> bool:
        """Whether no one has changed the link, or purged its other end, since this was planned."""
        is_unchanged = ours.history(self.key).version.edits == self.ours.edits
        return is_unchanged and all(target in others for target, _ in self.added)

    @property
    def added(self) -> list[End]:
        return sorted(self.ends(self.wanted) - self.ends(self.ours))

    @property
    def removed(self) -> list[End]:
        return sorted(self.ends(self.ours) - self.ends(self.wanted))


def planned(uuid: str, ours: Past, theirs: Past, shared: set[str], *, is_whole: bool) -> Iterator[Planned]:
    """Plan a record's links to those that are `shared`. An export that is not whole says nothing of the others."""
    for key in sorted(ours.link_keys() | theirs.link_keys()):
        here, there = ours.history(key), theirs.history(key)
        if key == "parent":
            if not (is_whole or shared.issuperset(here.value)):
                continue
        elif key.partition(" ")[2] not in shared:
            continue
        wanted = versions.joined(here, there, _both_citations if key.startswith("cites") else _the_later)
        if here.version.edits == there.version.edits and not (here.value and there.value):
            # No one has removed it. It came with a step of work, or its other end was not there to link to.
            wanted = wanted._replace(value=here.value or there.value)
        if key == "parent" and wanted.value != here.value:
            wanted = wanted._replace(value=[one for one in wanted.value if one in shared])
        yield Planned(uuid, key, here.version, wanted)


def _the_later(base: Base | None, later: list[str], earlier: list[str]) -> tuple[list[str], bool]:
    return later, bool(later and earlier)


def _both_citations(base: Base | None, later: list[str], earlier: list[str]) -> tuple[list[str], bool]:
    return sorted({*later, *earlier}), False


def break_circles(plans: list[Planned], relation: str, pks: dict[str, int]) -> None:
    """Drop the newest link of each circle, as the other store will. `pks` has the records that are here already."""
    of_relation = [plan for plan in plans if plan.relation == relation]
    starts = {pks[target] for plan in of_relation for target, _ in plan.added if target in pks}
    if not any(plan.added for plan in of_relation):
        return
    name_of = {pk: uuid for uuid, pk in pks.items()}
    onward: dict[str, set[str]] = defaultdict(set)
    for here, there in engine.links_from(starts, relation):
        onward[name_of.get(here, str(here))].add(name_of.get(there, str(there)))
    plan_of = {}
    for plan in of_relation:
        for target, _ in plan.removed:
            onward[plan.owner] = set() if relation == "parent" else onward[plan.owner] - {target}
        for target, _ in plan.ends(plan.wanted):
            onward[plan.owner].add(target)
            plan_of[plan.owner, target] = plan
    while circle := _a_circle(onward):
        edges = [edge for edge in pairwise(circle) if edge in plan_of]
        source, target = max(edges, key=lambda edge: (plan_of[edge].wanted.stamp, edge))
        onward[source].remove(target)
        newest = plan_of[source, target]
        newest.wanted, newest.closes_a_circle = newest.wanted.followed_by([]), True


def _a_circle(onward: dict[str, set[str]]) -> list[str]:
    try:
        TopologicalSorter({node: sorted(onward[node]) for node in sorted(onward)}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def require_rights(may: Rights, relation: str, source_project: str, target_project: str) -> None:
    if not (may.reads(source_project) and may.reads(target_project)):
        raise Refused("it leads to a record that you cannot read")
    # Either end may be the one that a related link is kept with.
    if not (relation == "related" and may.writes(target_project)):
        may.require_write(source_project)
    if relation in WITHOUT_CIRCLES:
        may.require_write(target_project)


def remove(write: Write, may: Rights, plan: Planned, owner: Record) -> None:
    for target, place in plan.removed:
        ends = Q(source=owner, target__uuid=target) | Q(target=owner, source__uuid=target, relation="related")
        links.remove(write, may, Link.objects.filter(ends, relation=plan.relation, place=place), imported=True)


def add(write: Write, may: Rights, plan: Planned, owner: Record, others: dict[str, Record]) -> None:
    for target, place in plan.added:
        if plan.relation == "cites":
            links.cite(write, owner, citations.target(may, others[target].ref + place, live=False))
        else:
            links.connect(write, may, owner, cast(Relation, plan.relation), others[target], imported=True)
