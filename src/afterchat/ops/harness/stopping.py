"""Stopping a run from afar. The store can only ask: the run's own process looks every few seconds, and stops."""

from afterchat.domain.caller import Caller
from afterchat.domain.harness_words import WHY, Why
from afterchat.errors import Invalid, Refused
from afterchat.messages import Arg, say
from afterchat.ops.core import event_queries, lookup
from afterchat.ops.core.access import rights
from afterchat.ops.harness import nights, queue, reading
from afterchat.ops.records import claims, releases
from afterchat.schemas.dispatch import RequestStop, StopRequested
from afterchat.schemas.harness import CheckHarnessRun, RunCheck
from afterchat.store.ledger import writing
from afterchat.store.models import Event, Record


def request_stop(caller: Caller, args: RequestStop) -> StopRequested:
    """Ask a harness run, or a dispatcher with all its runs, to stop."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("stop a run", consent=False)
        if args.run and not args.night:
            start = reading.start_of(may, args.run)
            may.require_write(start.project)
            run = reading.described(may, start)
            if run.stopped and run.stopped not in ("limit", "killed"):
                raise Refused(f"Run {run.number} has stopped already, as {WHY[run.stopped]}.")
            if not run.is_asked_to_stop:
                write.event("stop_requested", run.task, run=run.number)
        elif args.night and not args.run:
            start = nights.start_of(may, args.night)
            may.require_write(start.project)
            if nights.last_turn(start).facts.get("ending") not in (None, "killed"):
                raise Refused("That dispatcher has ended already.")
            if not nights.is_asked_to_stop(start):
                write.event("stop_requested", start.project, night=start.number)
        else:
            raise Invalid(say("Pass {} or {}.", Arg("run"), Arg("night")))
    return StopRequested(run=args.run, night=args.night)


def _of_a_night(night: Event, run: Event, task: Record) -> Why | None:
    """Say why a dispatcher's run is to stop: its night has, or its task was taken away. Nobody watches it."""
    if task.deleted_at or task.project_id != night.project:
        return "closed"
    claim = claims.last_run(task) if task.status == "done" else None
    if task.status == "dropped" or (claim and claim.ending == "closed"):
        # What a builder has closed itself is opened again and verified.
        by_a_role = event_queries.on(task).filter(facts__run=run.number, facts__agent=task.updated_by_id)
        return None if by_a_role.exists() else "closed"
    is_taken_back = task.status == "backlog" or queue.not_routed(nights.selection_of(night), task)
    # After an interrupt, a dispatcher goes on with it as soon as it may.
    return "interrupted" if is_taken_back or nights.is_asked_to_stop(night) else None


def check_harness_run(caller: Caller, args: CheckHarnessRun) -> RunCheck:
    """Check whether a run may continue."""
    may = rights(caller)
    start = reading.start_of(may, args.run)
    stop: Why | None = None
    if args.night:
        stop = _of_a_night(nights.start_of(may, args.night), start, lookup.record(may, start.ref))
    comparison = reading.start_of(may, start.facts["part_of"]) if "part_of" in start.facts else None
    if any(reading.is_asked_to_stop(may, one) for one in (start, comparison) if one):
        stop = "stopped"
    if not args.task:
        return RunCheck(stop=stop, unreleased=None)
    task = lookup.record(may, args.task, "task", role="task")
    reason = releases.unreleased(may, [task]).get(task.pk)
    return RunCheck(stop=stop, unreleased=reason and releases.sentence(task.ref, reason))
