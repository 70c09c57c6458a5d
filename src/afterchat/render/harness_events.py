"""What an event of the harness or of a dispatcher says, in words."""

from collections.abc import Callable
from typing import Any

from afterchat.domain.harness_words import NIGHT_ENDINGS, WHY
from afterchat.render import dispatch, harness
from afterchat.schemas.history import EventOut

Facts = dict[str, Any]
_MODES = {
    "plan": "to plan it",
    "run": "to build it",
    "compare": "to compare variants",
    "judge": "to review it",
}
_STEPS = {
    "plan": "planning",
    "contract": "the contract",
    "build": "the build",
    "verify": "the verify command",
    "review": "the review",
}
_PROGRESS = {
    "done": "finished",
    "proposed": "was proposed",
    "agreed": "was agreed",
    "refused": "was refused",
    **harness.RESULTS,
}


def details(event: EventOut) -> str:
    return _TELLERS[event.kind](event.facts | {"number": event.number})


def _started(facts: Facts) -> str:
    part_of = f", as part of run {facts['part_of']}" if "part_of" in facts else ""
    return f"run {facts['number']}, {_MODES[facts['mode']]}{part_of}"


def _step(facts: Facts) -> str:
    place = f"run {facts['run']}"
    if facts.get("round"):
        place += f", round {facts['round']}"
    by = f" by {facts['agent']}" if "agent" in facts else ""
    code = f" with exit code {facts['exit_code']}" if facts.get("exit_code") else ""
    progress = _PROGRESS.get(facts["progress"], facts["progress"])
    return f"{place}: {_STEPS[facts['step']]}{by} {progress}{code}"


def _dispatched(facts: Facts) -> str:
    to = f"to {facts['agent']}, " if "agent" in facts else ""
    return f"{to}as run {facts['run']}"


def _overruled(facts: Facts) -> str:
    what = f"criterion {facts['criterion']}" if facts.get("criterion") else "the work as a whole"
    return f"the verdict on {what} is now {facts['result']}"


def _night_ended(facts: Facts) -> str:
    return f"dispatcher {facts['night']} ended because {NIGHT_ENDINGS[facts['ending']]}; {dispatch.counts(facts)}"


_TELLERS: dict[str, Callable[[Facts], str]] = {
    "harness_started": _started,
    "harness_step": _step,
    "harness_stopped": lambda facts: f"run {facts['run']} ended because {WHY[facts['stop']]}",
    "harness_taken": lambda facts: f"round {facts['round']} of run {facts['run']}",
    "dispatch_started": lambda facts: f"dispatcher {facts['number']}",
    "dispatch_resumed": lambda facts: f"dispatcher {facts['night']}",
    "dispatch_idle": lambda facts: f"dispatcher {facts['night']} waits for more work; {dispatch.counts(facts)}",
    "dispatch_stopped": _night_ended,
    "task_dispatched": _dispatched,
    "stop_requested": lambda facts: f"run {facts['run']}" if "run" in facts else f"dispatcher {facts['night']}",
    "verdict_overruled": _overruled,
}
KINDS = frozenset(_TELLERS)
