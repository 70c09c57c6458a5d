"""The closed sets of words in which the ledger tells of a harness run."""

from typing import Literal, get_args

Mode = Literal["plan", "run", "compare", "judge"]
Step = Literal["plan", "contract", "build", "verify", "review"]
Failure = Literal["timeout", "crash", "rate_limit", "no_answer"]
Progress = Literal["started", "done", "proposed", "agreed", "refused", "outdated"] | Failure
Why = Literal[
    "accepted",
    "built",
    "planned",
    "compared",
    "plateau",
    "rounds",
    "time",
    "cost",
    "person",
    "closed",
    "failed",
    "interrupted",
    "killed",
    "overruled",
    "limit",
    "stopped",
    "unreleased",
]
NightEnding = Literal["finished", "time", "cost", "stopped", "interrupted", "killed", "failed"]
FAILURES: tuple[str, ...] = get_args(Failure)
PROGRESS: tuple[str, ...] = (*get_args(get_args(Progress)[0]), *FAILURES)
# After these, nothing is left to resume.
FINAL: tuple[Why, ...] = ("accepted", "built", "planned", "compared")
# After these, a dispatcher goes on with the run by itself.
RESUMED_UNASKED: tuple[Why, ...] = ("killed", "interrupted", "limit", "time", "cost")
WHY: dict[Why, str] = {
    "accepted": "the work was accepted",
    "built": "the work is finished, and was not reviewed",
    "planned": "the plan is written",
    "compared": "every variant is judged",
    "plateau": "it reached a plateau: the last rounds were no better than the best",
    "rounds": "it reached the limit of rounds",
    "time": "it reached the limit of time",
    "cost": "it reached the limit of cost",
    "person": "it needs a person's answer or review",
    "closed": "somebody else closed the task",
    "failed": "a role or a step kept failing",
    "interrupted": "it was interrupted",
    "killed": "its process was killed",
    "overruled": "the work was accepted, and a person has overruled that since",
    "limit": "a role has reached its usage limit",
    "stopped": "a person stopped it",
    "unreleased": "its task was edited, and needs releasing again",
}
NIGHT_ENDINGS: dict[NightEnding, str] = {
    "finished": "nothing more could be done",
    "time": "it reached the limit of time",
    "cost": "it reached the limit of cost",
    "stopped": "a person stopped it",
    "interrupted": "it was interrupted",
    "killed": "its process was killed",
    "failed": "the dispatcher failed",
}
