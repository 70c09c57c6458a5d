from collections.abc import Mapping
from typing import Any

from afterchat.domain.harness_words import NIGHT_ENDINGS
from afterchat.domain.times import age
from afterchat.render import harness, lines
from afterchat.render.forms import text_form
from afterchat.schemas.dispatch import (
    Account,
    DispatchPlan,
    DispatchQueue,
    Groundwork,
    Night,
    Outcome,
    StopRequested,
    Told,
)
from afterchat.text.plurals import counted

# What needs the person comes first.
_HEADINGS: dict[Outcome, str] = {
    "parked": "Parked",
    "in_review": "Waiting for review",
    "done": "Done, and not landed",
    "landed": "Landed",
    "running": "At work",
    "not_attempted": "Not attempted",
}
_COUNTED: dict[Outcome, str] = {
    "landed": "landed",
    "done": "done",
    "in_review": "in review",
    "running": "at work",
    "parked": "parked",
    "not_attempted": "not attempted",
}


def tally(found: Account) -> str:
    return counts(found.counts)


def counts(by_outcome: Mapping[Any, int]) -> str:
    parts = [f"{by_outcome[outcome]:,} {word}" for outcome, word in _COUNTED.items() if by_outcome.get(outcome)]
    return ", ".join(parts) or "no task to take"


def spending(found: Account) -> str:
    cost = "none" if found.cost_usd is None and found.is_cost_whole else harness.money(found.cost_usd)
    if found.cost_usd is not None and not found.is_cost_whole:
        cost += " and some unknown"
    since = f" All of this is since {lines.when(found.since)}." if found.since else ""
    return f"Time: {harness.duration(found.duration_ms)} of work. Cost: {cost}.{since}"


def current(found: Account) -> list[Night]:
    """Give the last night, and any other that has not ended."""
    return [one for one in found.nights if one is found.nights[-1] or not one.ending]


def state(found: Night) -> str:
    if found.ending:
        length = harness.duration(round((found.last_at - found.started_at).total_seconds() * 1000))
        return f"ended after {length}, as {NIGHT_ENDINGS[found.ending]}"
    if found.is_asked_to_stop:
        return "is asked to stop"
    return f"{'waits for work' if found.is_idle else 'is running'}; last heard {age(found.last_at)}"


@text_form
def night(found: Night) -> str:
    return f"The dispatcher that {found.started_by} started at {lines.when(found.started_at)} {state(found)}."


def by_outcome(found: Account, most: int | None = None) -> list[tuple[Outcome, str, list[Told], int]]:
    """Give each outcome that has tasks, with its heading, those tasks, and how many of them are left out."""
    groups = []
    for outcome, heading in _HEADINGS.items():
        if count := found.counts.get(outcome):
            rows = [one for one in found.tasks if one.outcome == outcome][:most]
            groups.append((outcome, heading, rows, count - len(rows)))
    return groups


def _row(one: Told) -> str:
    cost = harness.money(one.cost_usd) if one.cost_usd else None
    why = f": {lines.clip(one.why, 400)}" if one.why else ""
    return f"    {one.task.ref} [{lines.state(one.task)}] {lines.clip(one.task.title, 60)}{lines.aside(cost)}{why}"


@text_form
def account(found: Account, room: int | None) -> str:
    """With `room`, fewer tasks of each outcome are named until it fits."""
    most = max(found.counts.values(), default=0)
    while len(text := _account(found, most)) > (room or len(text)) and most:
        most //= 2
    return text


def _account(found: Account, most: int) -> str:
    text = [f"Dispatched in {found.project}: {tally(found)}. {spending(found)}"]
    text += [f"  {night(one)}" for one in current(found)]
    for _, heading, rows, more in by_outcome(found, most):
        text += [f"  {heading}:", *map(_row, rows)]
        if more:
            text.append(f"    And {more:,} more, which a list of the tasks shows.")
    stuck = [one for one in found.tasks if one.needs_release]
    if failed := [one.task.ref for one in stuck if one.outcome == "parked"]:
        text.append(f"  To try again, fix the cause and run `afterchat task release {' '.join(failed[:20])}`.")
    if unread := [one.task.ref for one in stuck if one.outcome != "parked"]:
        text.append(f"  `afterchat task release {' '.join(unread[:20])}` lets a dispatcher start.")
    if any(one.outcome == "done" and one.task.merge for one in found.tasks):
        text.append("  `afterchat land --all` merges what is done.")
    return "\n".join(text)


@text_form
def plan(found: DispatchPlan) -> str:
    taken = [one for one in found.tasks if one.builder]
    left = [one for one in found.tasks if not one.builder]
    lands = ", and land each" if found.lands else ""
    text = [f"It would take {counted(len(taken), 'task')}, {found.jobs} at a time{lands}. Nothing was started."]
    text += [
        f"{one.task.ref} {lines.clip(one.task.title, 60)}: by {one.builder}{lines.aside(one.why)}" for one in taken
    ]
    if taken and found.has_budget:
        text.append("It would stop earlier if its time or cost limit were reached.")
    if left:
        text.append("It would not attempt:")
        text += [f"{one.task.ref} {lines.clip(one.task.title, 60)}: {one.why}" for one in left]
    return "\n".join(text)


@text_form
def queue(found: DispatchQueue) -> str:
    rows = [
        f"{one.task.ref} {lines.clip(one.task.title, 60)}: {one.state}{lines.aside(one.why)}" for one in found.tasks
    ]
    return "\n".join(rows) or "No task is in that queue."


@text_form
def groundwork(found: Groundwork) -> str:
    return "\n".join(map(lines.item, found.built_on)) or "It builds on no other task."


@text_form
def stop_requested(found: StopRequested) -> str:
    return f"{f'Run {found.run}' if found.run else 'The dispatcher'} is asked to stop, and will within a few seconds."
