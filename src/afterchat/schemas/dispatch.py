"""Arguments and results of the operations behind `afterchat dispatch`. That runs on a person's machine."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.harness_words import NightEnding, Why
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.harness import RunKey, StartHarness
from afterchat.schemas.records import Item
from afterchat.schemas.work import BuiltOn

State = Literal["ready", "running", "parked", "waits", "review", "done", "closed"]
Outcome = Literal["running", "landed", "done", "in_review", "parked", "not_attempted"]
_Reason = Annotated[str, Field(max_length=limits.STOP_DETAIL_CHARS)]


class Selection(Args):
    """Which tasks a dispatcher works on."""

    project: fields.Key
    refs: fields.Refs = Field([], description="These tasks and their subtasks.")
    ready: bool = Field(False, description="The project's ready queue.")
    assignees: list[fields.Title] = Field([], max_length=limits.REFS, description="Those that it has a role for.")
    takes_unassigned: bool = False


class GetDispatchQueue(Selection):
    night: fields.BigNumber | None = Field(None, description="Without one, as a new night would find it.")


class StartNight(Selection):
    key: RunKey = Field(description="The same key continues the same night.")
    settings: list[fields.Title] = Field([], max_length=limits.LOOSE_ENDS, description="In words, for people.")


class DispatchTask(StartHarness):
    night: fields.BigNumber
    builder: fields.ActorName
    last_event: fields.BigNumber = Field(0, description="That of the task's last run, as the queue gave it.")


class EndNight(Args):
    night: fields.BigNumber
    ending: NightEnding | None = Field(None, description="Left out, it has run out of work and waits for more.")
    held: dict[fields.Ref, _Reason] = Field(
        {}, max_length=limits.REFS, description="By task, what only the dispatcher knows of why it was not taken on."
    )


class RequestStop(Args):
    run: fields.BigNumber | None = Field(None, description="A harness run. Its task is parked.")
    night: fields.BigNumber | None = Field(None, description="Or a dispatcher's night, with all its runs.")


class StopRequested(Out):
    run: int | None
    night: int | None


class Attempt(Out):
    """A task's latest harness run."""

    run: int
    key: str
    night: int | None = Field(description="The one that last took it. None for a run that was started by hand.")
    last_event: int
    last_at: datetime
    stopped: Why | None
    limited_until: datetime | None
    detail: str = Field("", description="Of a usage limit: the client's notice.")
    is_retried: bool = Field(description="Whether a person has asked since its stop for the task to be tried again.")


class Queued(Out):
    task: Item
    state: State
    why: str = Field("", description="Why it is parked, or what it waits for.")
    is_routed: bool = Field(True, description="Whether the dispatcher has a role for its assignee.")
    needs_release: bool = False
    after: list[str] = Field([], description="The tasks that it waits for, if it waits for nothing else.")
    scope: list[str] = []
    attempt: Attempt | None = None
    runs: list[int] = Field([], description="The numbers of all its runs.")
    resumes: bool = Field(False, description="Whether that run is to continue. Otherwise a new one begins.")
    is_of_the_night: bool = Field(False, description="Whether this night has taken it, or names it.")


class GetGroundwork(Args):
    task: fields.Ref


class Groundwork(Out):
    """The finished work that a task builds on: its blockers', its ancestors' blockers' and its subtasks'."""

    main_branch: str | None
    built_on: list[BuiltOn]


class Spent(Out):
    """By the turns of a night."""

    duration_ms: int = 0
    cost_usd: float | None = Field(None, description="As far as the roles' programs have reported it.")
    is_cost_whole: bool = True
    turns: int = Field(0, description="Those that have ended.")
    turn_cost: float = Field(0, description="The mean of those that reported a cost.")
    by_run: dict[str, float] = Field({}, description="The cost, by the number of the run.")


class DispatchQueue(Out):
    tasks: list[Queued] = Field(description="In the order of the queue.")
    spent: Spent
    is_asked_to_stop: bool


class Night(Out):
    number: int = Field(description="That of the event that started it.")
    project: str
    started_at: datetime
    started_by: str
    last_at: datetime
    ending: NightEnding | None
    is_idle: bool = Field(description="Whether it has run out of work, and waits for more.")
    is_asked_to_stop: bool
    settings: list[str]


class Told(Out):
    task: Item
    outcome: Outcome
    why: str
    run: int | None
    cost_usd: float | None
    needs_release: bool = Field(False, description="Whether only a release lets a dispatcher take it, or try it again.")


class Account(Out):
    """What a project's dispatchers have done lately."""

    project: str
    nights: list[Night] = Field(description="The oldest first.")
    tasks: list[Told] = Field(description="The first of each outcome.")
    counts: dict[Outcome, int]
    duration_ms: int = Field(description="Of all steps together, also those that ran at once.")
    cost_usd: float | None
    is_cost_whole: bool
    since: datetime | None = Field(None, description="Where the account begins, if a dispatcher started earlier.")


class Planned(Out):
    task: Item
    builder: str | None = Field(description="The role that would take it. None if it would not be attempted.")
    why: str


class DispatchPlan(Out):
    tasks: list[Planned] = Field(description="Those that would be taken come first, in their order.")
    jobs: int
    lands: bool
    has_budget: bool = Field(False, description="Time or cost is limited, so the night may end before the last task.")
