"""The morning's account: what became of each task that was handed to a dispatcher, and what that took."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from afterchat.domain import limits
from afterchat.domain.harness_words import NIGHT_ENDINGS, WHY
from afterchat.domain.times import when
from afterchat.ops.core import event_lines, event_queries, sound_events
from afterchat.ops.core.access import Rights
from afterchat.ops.harness import nights, queue, stalled
from afterchat.schemas.dispatch import Account, Night, Outcome, Queued, Spent, Told
from afterchat.store.models import Event

# A night is told whole, also where it began before the time that is asked about. A dispatcher may run for months.
_WHOLE = timedelta(hours=24)
_REFUSALS = {"conflict": "had a conflict", "verify": "failed the verify command", "setup": "failed the setup"}


def since(may: Rights, project: str | None, moment: datetime, most: int) -> tuple[list[Account], list[int]]:
    """Give an account for each project in which a dispatcher has worked since then, or is still there.

    Also gives the damaged events that keep an account from being told.
    """
    starts = event_queries.visible(may).filter(kind="dispatch_started")
    if project:
        starts = starts.filter(project=project)
    by_project = defaultdict(list)
    for number, key in starts.order_by("-number").values_list("number", "project")[: limits.TOLD_NIGHTS]:
        by_project[key].append(number)
    accounts = []
    damaged = []
    for key, numbers in sorted(by_project.items()):
        try:
            its_starts = Event.objects.filter(number__in=numbers).order_by("number")
            if recent := [start for start in its_starts if _has_lasted(start, moment)]:
                accounts.append(of(may, recent, moment, most))
        except Exception as error:  # noqa: BLE001
            damaged.append(sound_events.to_blame(error, event_queries.visible(may).filter(project=key)))
    return accounts, damaged


def _has_lasted(start: Event, moment: datetime) -> bool:
    turn = nights.last_turn(start)
    return turn.kind != "dispatch_stopped" or turn.time >= moment


def of(may: Rights, starts: list[Event], moment: datetime | None, most: int) -> Account:
    """Tell of these nights of one project as of one. `most` tasks of each outcome are named."""
    project = starts[0].project
    described = [nights.described(start) for start in starts]
    earliest = max(one.last_at for one in described) - _WHOLE
    earliest = min(earliest, moment or earliest)
    after = max(event_queries.last_before(earliest) or 0, starts[0].number)
    spent = nights.spent(project, {start.number for start in starts}, after)
    taken = queue.taken_by(project, {start.number for start in starts}, after)
    told: dict[str, Told] = {}
    for start, night in zip(starts, described, strict=True):
        held = event_lines.strings_of(nights.last_turn(start)).get("held", {})
        own = queue.taken_by(project, [start.number], after)
        for one in queue.Queue(may, nights.selection_of(start), start.number, own).all():
            found = _told(one, night, held.get(one.task.ref, ""), spent, was_taken=one.task.ref in taken)
            # A later night that has no role for a task says nothing new of it.
            if found and (one.is_routed or one.task.ref in own or one.task.ref not in told):
                told[one.task.ref] = found
    counts: Counter[Outcome] = Counter()
    shown = []
    for found in told.values():
        counts[found.outcome] += 1
        if counts[found.outcome] <= most:
            shown.append(found)
    totals = spent.model_dump(include={"duration_ms", "cost_usd", "is_cost_whole"})
    begins = earliest if after > starts[0].number else None
    return Account(project=project, nights=described, tasks=shown, counts=counts, since=begins, **totals)


def _told(one: Queued, night: Night, held: str, spent: Spent, *, was_taken: bool) -> Told | None:
    outcome, why = _of_one_taken(one, night, held) if was_taken else _of_one_left(one, night, held)
    if not outcome:
        return None
    run = one.attempt.run if one.attempt else None
    cost = sum(spent.by_run[str(number)] for number in one.runs if str(number) in spent.by_run)
    needs_release = stalled.needs_release(one)
    return Told(task=one.task, outcome=outcome, why=why, run=run, cost_usd=cost or None, needs_release=needs_release)


def _of_one_taken(one: Queued, night: Night, held: str) -> tuple[Outcome | None, str]:
    if one.state == "closed":
        return None, ""
    if one.state == "running":
        return "running", ""
    if one.task.status == "done":
        is_merged = one.task.merge and one.task.merge.state == "merged"
        return ("landed", "") if is_merged else ("done", held)
    if one.state == "review":
        return "in_review", ""
    is_limited = one.attempt and one.attempt.limited_until
    return "parked", one.why or ("" if is_limited else held) or _why_it_stands(one, night)


def _why_it_stands(one: Queued, night: Night) -> str:
    """Say why a task that was begun, and could be taken again, is not at work."""
    attempt = one.attempt
    if attempt and attempt.limited_until:
        notice = f": {attempt.detail}" if attempt.detail else ""
        return f"{WHY['limit']}, until {when(attempt.limited_until)}{notice}"
    goes_on = "the next dispatcher continues it" if night.ending else "it is next in line"
    if attempt and attempt.stopped in ("time", "cost", "killed", "interrupted"):
        return f"{WHY[attempt.stopped]}; {goes_on}"
    cause = one.task.run and one.task.run.sent_back
    return f"its landing {_REFUSALS[cause]}; {goes_on}" if cause else goes_on


def _of_one_left(one: Queued, night: Night, held: str) -> tuple[Outcome | None, str]:
    came_later = night.ending and one.task.created_at > night.last_at
    if came_later or one.state in ("done", "review", "closed"):
        return None, ""
    if one.state == "parked":
        return "parked", one.why
    if one.state == "running":
        return "not_attempted", "another run has it"
    if one.why or held:
        return "not_attempted", one.why or held
    if not night.ending:
        return "not_attempted", "its turn has not come"
    if night.ending == "finished":
        return "not_attempted", "it has become ready since"
    return "not_attempted", f"the night ended first, as {NIGHT_ENDINGS[night.ending]}"
