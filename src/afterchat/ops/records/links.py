"""Links. Each is one row, so both of its ends show the same fact and either can remove it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any

from django.db.models import Q, QuerySet

from afterchat.domain import refs
from afterchat.domain.vocabulary import RecordType, Relation
from afterchat.errors import Refused
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import checkboxes, citations, placements
from afterchat.store import engine, saving
from afterchat.store.batches import batched
from afterchat.store.ledger import Write
from afterchat.store.models import FormerRef, Link, Record
from afterchat.store.prepared import Prepared

# These change what the other end is, so they need write on both projects, and none may go round in a circle.
_STRUCTURAL: dict[str, tuple[RecordType, str]] = {
    "blocked_by": ("task", "wait on"),
    "parent": ("task", "be a subtask of"),
    "supersedes": ("note", "supersede"),
}
_BATCH = 500
_same_link = Prepared(
    lambda source, relation, target: Link.objects.filter(source=source, relation=relation, target=target).values_list(
        "pk"
    )
)
_any_link_to = Prepared(lambda relation, pk: Link.objects.filter(relation=relation, target=pk).values_list("pk")[:1])
_parents = Prepared(lambda pk: Link.objects.filter(source=pk, relation="parent").values_list("target"))


def add_refs(
    write: Write, may: Rights, record: Record, relation: Relation, others: Iterable[str | None], reverse: bool = False
) -> None:
    of_type = _STRUCTURAL[relation][0] if relation in _STRUCTURAL else None
    for ref in filter(None, others):
        if relation == "related" and (cited := citations.target(may, ref)).part:
            # It is the citing record's evidence, and shows in it, whichever side asks.
            may.require_write(record.project_id)
            cite(write, record, cited)
            continue
        other = lookup.live_record(may, ref, of_type, role=relation)
        source, target = (other, record) if reverse else (record, other)
        add(write, may, source, relation, target)


def cite(write: Write, source: Record, cited: citations.Target) -> None:
    if source.pk == cited.record.pk:
        raise Refused(f"{source.ref} cannot cite itself. Pass the ref of the task or note that cites it.")
    if Link.objects.get_or_create(source=source, relation="cites", target=cited.record, place=cited.place)[1]:
        citations.fix_text(cited.record)
        write.event("linked", source.ref, target=cited.record.ref, relation="cites", **cited.facts())


def add(write: Write, may: Rights, source: Record, relation: Relation, target: Record, **facts: Any) -> bool:
    """Add a link, and return whether it is new. A refusal comes before anything is written."""
    is_new = connect(write, may, source, relation, target, **facts)
    if is_new and relation == "supersedes":
        placements.pass_pin_on(write, source, target)
    return is_new


def connect(write: Write, may: Rights, source: Record, relation: Relation, target: Record, **facts: Any) -> bool:
    """Like `add`, but a pin stays where it is."""
    refuse_itself(source, target)
    if _same_link(source.pk, relation, target.pk):
        return False
    if relation == "related" and _same_link(target.pk, relation, source.pk):
        return False
    if relation in _STRUCTURAL:
        may.require_write(source.project_id)
        may.require_write(target.project_id)
        _refuse_circle(may, source, relation, target)
    if relation == "parent" and parent_of(source):
        remove(write, may, source.links_out.filter(relation="parent"), **facts)
    saving.insert([saving.new(Link, source=source, relation=relation, target=target)])
    write.event("linked", source.ref, target=target.ref, relation=relation, **facts)
    return True


def parent_of(task: Record) -> int | None:
    return next(iter(_parents.flat(task.pk)), None)


def refuse_itself(source: Record, target: Record) -> None:
    if source.pk == target.pk:
        raise Refused(f"{source.ref} cannot be linked to itself. Pass the other record's ref.")


def remove_refs(write: Write, may: Rights, record: Record, others: Iterable[str]) -> None:
    for ref in others:
        named = citations.target(may, ref, live=False)
        other = named.record
        between = Link.objects.filter(_between(record, other), Q(place=named.place) if named.part else Q())
        removed = remove(write, may, between.exclude(relation="mention"))
        if len(removed) > 1:
            write.notices.append(f"It had {len(removed)} links to {other.ref} ({', '.join(removed)}); all are removed.")
        if between.exists():
            write.notices.append(f"A mention in the text still links it to {other.ref}; edit the text to remove that.")
        elif not removed:
            write.notices.append(f"It had no link to {other.ref}{named.place}.")


def clear(write: Write, may: Rights, record: Record, relation: Relation) -> None:
    """Remove the record's links of one relation, but for those that the caller cannot see."""
    ends = Q(source=record) | Q(target=record) if relation == "related" else Q(source=record)
    seen = may.visible("source__project") & may.visible("target__project")
    relations = [relation, "cites"] if relation == "related" else [relation]
    remove(write, may, Link.objects.filter(ends, seen, relation__in=relations))


def remove(write: Write, may: Rights, links: QuerySet[Link], **facts: Any) -> list[str]:
    ends = ("source__ref", "target__ref", "source__project", "target__project")
    rows = list(links.values_list("pk", "relation", "place", *ends))
    for pk, relation, place, source, target, *projects in rows:
        for project in projects if relation in _STRUCTURAL else ():
            if not may.reads(project):
                raise Refused(f"{source} has a parent that you cannot read. Ask your person to change it.")
            may.require_write(project)
        if relation == "cites":
            may.require_write(projects[0])
        Link.objects.filter(pk=pk).delete()
        cited = {"range": place.rpartition("#")[2]} if "#" in place else {}
        write.event("unlinked", source, target=target, relation=relation, **cited, **facts)
        checkboxes.count_again(Q(ref__in=(source, target)))
    return sorted(row[1] for row in rows)


def follow_mentions(may: Rights, record: Record, before: str, after: str, *, checked: bool = False) -> None:
    """Link the refs that a text gained, and unlink those that the record has lost. These are derived: no events."""
    citations.follow(may, record, before, after, checked=checked)
    was, now = refs.mentioned(before), refs.mentioned(after)
    targets = _records_named(now - was, may) - {record.pk}
    new = [Link(source=record, relation="mention", target_id=pk) for pk in sorted(targets)]
    Link.objects.bulk_create(new, ignore_conflicts=True)
    if was - now:
        still = now.union(*map(refs.mentioned, record.entries.values_list("text", flat=True)))
        gone = _records_named(was - now, None) - _records_named(still, None)
        for pk in gone:
            record.links_out.filter(relation="mention", target=pk).delete()


def _records_named(names: set[str], may: Rights | None) -> set[int]:
    found: set[int] = set()
    for batch in batched(sorted(names), _BATCH):
        moved = FormerRef.objects.filter(ref__in=batch).values("record")
        named = Record.objects.filter(Q(ref__in=batch) | Q(pk__in=moved), may.visible() if may else Q())
        found.update(named.values_list("pk", flat=True))
    return found


def _between(one: Record, other: Record) -> Q:
    return Q(source=one, target=other) | Q(source=other, target=one)


def _refuse_circle(may: Rights, source: Record, relation: Relation, target: Record) -> None:
    # Deleted records count too, so that restoring one can never close a circle.
    if not _any_link_to(relation, source.pk):
        return
    onward = defaultdict(list)
    for here, there in engine.links_from([target.pk], relation):
        onward[here].append(there)
    refuse_circle_in(onward, source, relation, target, lambda pks: visible_refs(may, pks))


def visible_refs(may: Rights, pks: list[int]) -> dict[int, str]:
    return dict(Record.objects.filter(may.visible(), pk__in=pks).values_list("pk", "ref"))


def refuse_circle_in(
    onward: Mapping[int, Iterable[int]],
    source: Record,
    relation: Relation,
    target: Record,
    named: Callable[[list[int]], dict[int, str]],
) -> None:
    came_from = {target.pk: source.pk}
    reached = [target.pk]
    for here in reached:
        new = [there for there in sorted(onward.get(here, ())) if there not in came_from]
        came_from.update(dict.fromkeys(new, here))
        reached += new
    if source.pk not in came_from:
        return
    path = [source.pk, came_from[source.pk]]
    while path[-1] != source.pk:
        path.append(came_from[path[-1]])
    shown = named(path[:20] + path[-20:])
    steps = [shown.get(pk, "…") for pk in reversed(path)]
    circle = " -> ".join(step for step, _ in groupby(steps))
    fault = f"{source.ref} cannot {_STRUCTURAL[relation][1]} {target.ref}: that would make a circle, {circle}"
    how = PerFace(say(", with {}", Arg("unlink")), web="")
    raise Refused(say("{}. Remove one of those links first{}.", fault, how))
