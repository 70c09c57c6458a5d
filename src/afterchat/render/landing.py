from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.landing import Landed, LandingPlan

_RESULTS = {"already": "merged already", "nothing": "nothing to land"}


@text_form
def plan(result: LandingPlan) -> str:
    rows = []
    for one in result.candidates:
        where = lines.commit(one.branch, one.head) if one.head else "in its subtasks"
        rows.append(f"{one.task} {one.settled.why if one.settled else where}")
    return "\n".join(rows) or f"Nothing in {result.project} waits to land."


@text_form
def landed(result: Landed) -> str:
    rows = [f"{one.task} {_RESULTS.get(one.result, one.result.replace('_', ' '))}: {one.why}" for one in result.items]
    return "\n".join([*rows, *result.notices]) if rows else f"Nothing waits to land in {result.main}."
