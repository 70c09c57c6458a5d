"""What a dispatcher would do, if every task that it takes were finished."""

from afterchat.content import masking
from afterchat.dispatch import jobs
from afterchat.dispatch.orders import Orders, first_queue
from afterchat.domain import scopes
from afterchat.harness.run import Desk
from afterchat.render import lines
from afterchat.schemas.dispatch import DispatchPlan, Planned, Queued


def plan(desk: Desk, orders: Orders) -> DispatchPlan:
    queue = first_queue(desk, orders)
    left = {one.task.ref: one for one in queue if one.state not in ("done", "closed") or one.is_of_the_night}
    held = {ref: why for ref, one in left.items() if one.state == "ready" and (why := _held(desk, orders, one))}
    taken: dict[str, Planned] = {}
    while wave := [one for ref, one in left.items() if ref not in held and _comes_next(one, taken)]:
        for place, one in enumerate(wave):
            builder = lines.clip(masking.shown_command(orders.builder_for(one.task.assignee)), 200)
            taken[one.task.ref] = Planned(task=one.task, builder=builder, why=_remark(one, wave[:place]))
            del left[one.task.ref]
    others = [Planned(task=one.task, builder=None, why=held.get(ref) or _why_not(one)) for ref, one in left.items()]
    has_budget = bool(orders.max_minutes or orders.max_cost)
    return DispatchPlan(tasks=[*taken.values(), *others], jobs=orders.jobs, lands=orders.lands, has_budget=has_budget)


def _held(desk: Desk, orders: Orders, one: Queued) -> str:
    try:
        jobs.options_for(desk, one, orders.options, ())
    except jobs.Held as held:
        return str(held)
    return ""


def _comes_next(one: Queued, taken: dict[str, Planned]) -> bool:
    return one.state == "ready" or (bool(one.after) and taken.keys() >= set(one.after))


def _remark(one: Queued, before: list[Queued]) -> str:
    told = [f"after {', '.join(one.after)}"] if one.after else []
    if one.resumes and one.attempt:
        told.append(f"continuing run {one.attempt.run}")
    if apart := [other.task.ref for other in before if scopes.overlap(one.scope, other.scope)]:
        told.append(f"not at once with {', '.join(apart[:5])}, for its scope")
    return "; ".join(told)


def _why_not(one: Queued) -> str:
    return one.why or ("another run has it" if one.state == "running" else f"its status is {one.task.status}")
