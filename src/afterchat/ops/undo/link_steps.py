"""The steps that reverse an agent's changes to one record's links."""

from collections import defaultdict
from functools import cache, partial
from typing import cast

from django.db.models import Q

from afterchat.domain.citations import place as place_in
from afterchat.domain.vocabulary import Relation
from afterchat.errors import Refused
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import citations, links
from afterchat.ops.undo.agent_events import Past, Step
from afterchat.store.ledger import Write
from afterchat.store.models import Link, Record
from afterchat.store.models.records import records_named

# The other end, the relation, and a citation's range.
_Fact = tuple[int, str, str | None]


def of(may: Rights, record: Record, past: Past) -> tuple[list[Step], list[Step]]:
    """Give the steps that remove a link, and those that bring one back. The removals must be taken first."""
    removals, returns = list[Step](), list[Step]()
    find = cache(partial(lookup.find, may))
    members = cache(partial(_cited_members, record))
    for (_, relation, where), of_it in _by_fact(record, past).items():
        event, _ = of_it.last_word(lambda _: True)
        if not (event and (other := find(event.target))) or other.purged_at:
            continue
        place = ""
        if relation == "cites":
            place = place_in(members(other).get(where, "")) + (f"#{where}" if where else "")
        same = Q(source=record, target=other) | (Q(source=other, target=record) if relation == "related" else Q())
        existing = Link.objects.filter(same, relation=relation, place=place)
        if (event.kind == "linked") != existing.exists():
            continue
        words = f"{'remove' if event.kind == 'linked' else 'put back'} its link {relation} {other.ref}{place}"
        if relation not in ("related", "cites") and not may.writes(other.project_id):
            removals.append(Step.barred(words, f"that takes writing to {other.project_id}"))
        elif event.kind == "linked":
            removals.append(Step(words, partial(links.remove, may=may, links=existing)))
        else:
            returns.append(Step(words, partial(_link, may, record, relation, other, place)))
    return removals, returns


def _by_fact(record: Record, past: Past) -> dict[_Fact, Past]:
    mine, theirs = ([one for one in side if one.kind in ("linked", "unlinked")] for side in (past.mine, past.theirs))
    ends = records_named(ref for event in mine + theirs for ref in (event.ref, event.target)) if mine else {}
    found: defaultdict[_Fact, Past] = defaultdict(lambda: Past([], []))
    for place, event in enumerate(mine + theirs if mine else ()):
        other = ends[event.target] if ends[event.ref] == record.pk else ends[event.ref]
        of_it = found[other, event.facts["relation"], event.facts.get("range")]
        (of_it.mine if place < len(mine) else of_it.theirs).append(event)
    return found


def _cited_members(record: Record, file: Record) -> dict[str | None, str]:
    """Name the cited members, by range. The ledger holds no names, only a member's number in the citing event."""
    made = event_queries.on(record).filter(target__in=file.all_refs(), kind="linked")
    names = dict(file.file.parts.values_list("number", "name"))
    cited = made.filter(facts__relation="cites").order_by("number").values_list("facts", flat=True)
    return {facts.get("range"): names.get(facts.get("member", 0) - 1, "") for facts in cited}


def _link(may: Rights, record: Record, relation: str, other: Record, place: str, write: Write) -> None:
    if relation == "cites":
        links.cite(write, record, citations.target(may, other.ref + place, live=False))
    elif relation == "parent" and record.links_out.filter(relation="parent").exists():
        raise Refused("The task has been given another parent since.")
    else:
        links.add(write, may, record, cast(Relation, relation), other)
