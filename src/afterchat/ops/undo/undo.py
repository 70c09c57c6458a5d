from typing import Any

from afterchat.domain.caller import Caller
from afterchat.errors import Forbidden, NotFound, Refused
from afterchat.messages import say
from afterchat.ops.actors import agents
from afterchat.ops.core import event_queries, sound_events
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import placements
from afterchat.ops.undo import steps
from afterchat.ops.undo.agent_events import Past, Step, Window, in_order
from afterchat.schemas.undo import UndoAgent, Undone, UndoneRecord
from afterchat.store.ledger import Write, writing
from afterchat.store.models import Event, Head, Record


def undo_agent(caller: Caller, args: UndoAgent) -> Undone:
    """Preview or reverse an agent's changes, with new revisions and events. Others' later edits stay.

    - A record that it created is deleted, unless others have since changed, linked, cited or mentioned it.
    - Its edits to a text are taken out. Where others changed the same words, their version stays.
    - A title, status, priority or kind is restored, unless someone has set it since.
    - Its changes to tags, criteria, links, tiers and paths are reversed, as are deletes, restores and moves.
    - Its claims are released.
    - Its comments and log entries are marked as withdrawn. They stay readable, but reach no runbook or briefing.
    - Changes to the order of the queue, new projects and bound repositories stay. The preview lists them.

    It changes only projects that the caller may write to, and closing a task past its project's checks needs an admin.
    If it is interrupted, run it again.
    """
    may = rights(caller)
    may.require_person("undo an agent's changes", consent=args.apply)
    agent = agents.managed(may, args.name)
    through = Head.objects.get().number if args.through is None else args.through
    own = event_queries.from_time(Event.objects.filter(actor=agent.name, number__lte=through), args.since)
    window = Window(list(in_order(own)))
    found = []
    for pk in window.records_then_files():
        if args.apply:
            # A transaction for each, so that other writers go on and a repeat goes on where this one stopped.
            with writing(caller) as write:
                found.append(_record(rights(caller), window, pk, write))
        else:
            found.append(_record(may, window, pk, None))
    made = [event.ref for event in window.events if event.kind == "project_created" and may.reads(event.ref)]
    notices = [f"The projects that it made stay: {', '.join(made)}."] if made else []
    if bound := {event.ref for event in window.events if event.kind == "project_bound" and may.reads(event.ref)}:
        notices.append(
            f"The repositories that it bound to {', '.join(sorted(bound))} stay bound. To change one, run "
            "`afterchat init KEY --rebind`."
        )
    for key in sorted({one.ref.partition("-")[0] for one in found if one and args.apply}):
        if (pinned := placements.page(key)) and (over := placements.overflow(pinned[0])):
            notices.append(f"{key}'s pinned page is now {over:,} bytes too long. Unpin or shorten a note.")
    if agent.is_active and any(found):
        notices.append(f"{agent.name} still has its rights. `afterchat agent revoke {agent.name}` stops it.")
    records = [one for one in found if one]
    return Undone(
        agent=agent.name, since=args.since, through=through, applied=args.apply, records=records, notices=notices
    )


def _record(may: Rights, window: Window, pk: int, write: Write | None) -> UndoneRecord | None:
    record = Record.objects.filter(may.visible(), pk=pk, purged_at=None).first()
    if not record:
        return None
    about_it = Event.objects.filter(number__in=event_queries.about(record), number__gte=window.start)
    if damaged := sound_events.latest_damaged(about_it):
        return left_alone(record, f"event {damaged} is damaged")
    if not (past := window.past(record)).mine:
        return None
    if not may.writes(record.project_id):
        return left_alone(record, f"you may not write to {record.project_id}")
    result, _ = take(window, record, past, list(steps.of(may, window, record, past)), write)
    return result if result.reversed or result.kept else None


def left_alone(record: Record, why: str) -> UndoneRecord:
    return UndoneRecord(ref=record.ref, title=record.title, reversed=[], kept=[f"all of it, as {why}"])


def take(
    window: Window, record: Record, past: Past, to_take: list[Step], write: Write | None
) -> tuple[UndoneRecord, bool]:
    """Take a record's steps, or with no `write` only tell of them. Also says whether some are left for later."""
    result = UndoneRecord(ref=record.ref, title=record.title, reversed=[], kept=[])
    first_step = write.head.number + 1 if write else 0
    is_partial = False
    for step in to_take:
        try:
            if write and step.take:
                step.take(write)
        except (Refused, Forbidden, NotFound) as error:  # Each comes before its step writes anything.
            result.kept.append(say("could not {}: {}", step.words, error))
            is_partial = True
        else:
            (result.reversed if step.take else result.kept).append(step.words)
            is_partial |= step.is_barred
    if write and result.reversed:
        Record.objects.filter(pk=record.pk).update(updated_at=write.now, updated_by=write.caller.actor)
        facts: dict[str, Any] = {"first": past.mine[0].number, "last": past.mine[-1].number, "steps_from": first_step}
        if is_partial:
            facts["partial"] = True
        write.event("undone", record.ref, agent=past.mine[0].actor, **facts)
        window.steps.update(range(first_step, write.head.number + 1))
    result.ref, result.title = record.ref, record.title
    return result, is_partial
