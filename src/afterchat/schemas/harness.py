"""Arguments and results of the operations that record a harness run. The run itself is on the person's machine."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.harness_words import Mode, Progress, Step, Why
from afterchat.domain.vocabulary import Proof
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.scores import MOST_DIMENSIONS, Dimension
from afterchat.schemas.work import Result

EXAMPLE_TAG = "review-example"
RunKey = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class StartHarness(Args):
    task: fields.Ref
    key: RunKey = Field(description="The same key gives the same run.")
    mode: Mode = "run"
    reviewer: fields.ActorName | None = Field(None, description="The agent whose reviews are held to the rubric.")
    rubric: list[Dimension] = Field([], max_length=MOST_DIMENSIONS)
    settings: list[fields.Title] = Field([], max_length=limits.LOOSE_ENDS, description="In words, for people.")
    part_of: fields.BigNumber | None = Field(None, description="A comparison. The run is then on a copy of the task.")
    variant: fields.Title = ""


class OfARun(Args):
    run: fields.BigNumber = Field(description="The run's number.")


class LogHarnessStep(OfARun):
    task: fields.Ref
    step: Step
    result: Progress
    round: fields.BigNumber = 0
    agent: fields.ActorName | None = None
    event: fields.BigNumber | None = Field(None, description="The finish or the review that it came to.")
    duration_ms: fields.BigNumber = 0
    cost_usd: Annotated[float, Field(ge=0, le=10**6)] | None = None
    exit_code: Annotated[int, Field(ge=-(2**31), le=2**32)] | None = None
    note: fields.Ref | None = Field(None, description="The spec or the contract.")
    unobservable: list[fields.BigNumber] = Field([], max_length=limits.CRITERIA)
    edited: bool = Field(False, description="The reviewer changed tracked files.")
    night: fields.BigNumber | None = Field(None, description="The dispatcher's, if one has started the step.")


class StopHarness(OfARun):
    why: Why
    detail: Annotated[str, Field(max_length=limits.STOP_DETAIL_CHARS)] = Field("", description="Such as the error.")
    until: Annotated[int, Field(ge=0, le=2**33)] | None = Field(None, description="A limit's reset, in Unix time.")
    night: fields.BigNumber | None = None


class CheckHarnessRun(OfARun):
    night: fields.BigNumber | None = None
    task: fields.Ref | None = Field(None, description="One that must be released.")


class RunCheck(Out):
    stop: Why | None = Field(description="Set if a person has asked for the run, or its night, to stop.")
    unreleased: str | None


class TakeHarnessRound(OfARun):
    round: fields.BigNumber


class ListHarnessRuns(Args):
    project: fields.Key | None = Field(None, description="Default: all that the caller may read.")
    task: fields.Ref | None = Field(None, description="Only runs on this task.")
    limit: fields.PageSize = Field(20, description="The most items to return.")


class OverruleVerdict(Args):
    task: fields.Ref = Field(description="The task's ref.")
    criterion: Annotated[int, Field(ge=0, le=2**31 - 1)] = Field(0, description="Left out for the review as a whole.")
    result: Annotated[Literal["pass", "fail"], fields.word(("pass", "fail"))]
    why: fields.Text = Field(description="The reason for overruling.")
    keep: bool = Field(False, description="Keep it as an example for the harness's later reviews in this project.")


class HarnessStep(Out):
    number: int
    time: datetime
    task: str
    step: Step
    result: Progress
    round: int
    agent: str | None
    commit: str | None
    duration_ms: int
    cost_usd: float | None
    exit_code: int | None
    note: str | None
    unobservable: list[int]
    edited: bool
    night: int | None = None
    failed_checks: list[str] = []


class HarnessRound(Out):
    number: int
    task: str
    commit: str | None = None
    is_finished: bool | None = Field(None, description="Whether the verified finish was accepted. None before it.")
    proof: Proof | None = None
    failed_checks: list[str] = []
    output: str | None = None
    result: Result | None = None
    reviewed_by: str | None = None
    overruled_by: str | None = Field(None, description="The result and the count are then theirs.")
    passed: int = 0
    criteria: int = 0
    scores: dict[str, int] = {}
    score: float | None = Field(None, description="Their weighted mean.")
    findings: str = ""
    entry: str | None = None
    duration_ms: int = 0
    cost_usd: float | None = None

    @property
    def merit(self) -> tuple[bool, bool, float, float]:
        return bool(self.is_finished), self.result == "pass", self.passed / (self.criteria or 1), self.score or 0


class HarnessRun(Out):
    number: int = Field(description="That of the event that started it.")
    key: str
    task: str
    title: str
    mode: Mode
    variant: str
    branch: str
    settings: list[str]
    rubric: list[Dimension]
    started_at: datetime
    started_by: str
    last_at: datetime
    stopped: Why | None
    stop_detail: str = Field("", description="Such as the client's error.")
    limited_until: datetime | None = None
    is_asked_to_stop: bool = False
    night: int | None = Field(None, description="The dispatcher's that last took it.")
    is_silent: bool = Field(False, description="It has not stopped, and was last heard longer ago than a claim lasts.")
    steps: list[HarnessStep]
    rounds: list[HarnessRound]
    best: int | None = Field(description="The round that is offered: the best that passed, at the last task with one.")
    taken: int | None
    duration_ms: int = Field(description="Of its steps, and so without the time for which it stood still.")
    cost_usd: float | None = Field(description="As far as the roles' programs have reported it.")
    is_cost_whole: bool
    parts: list[int] = Field(description="The runs of a comparison.")

    @property
    def agents(self) -> set[str]:
        """Those that have had a role in it."""
        return {one.agent for one in self.steps if one.agent}


class HarnessRuns(Out):
    runs: list[HarnessRun] = Field(description="The latest first.")
    has_more: bool
    damaged: dict[int, int] = Field({}, description="The runs that are left out, each with its damaged event.")


class Trial(Out):
    run: HarnessRun
    final: HarnessRound | None = Field(description="The same verify command and review, of the round that it offered.")


class HarnessDetail(HarnessRun):
    trials: list[Trial]
    examples: list[str] = Field(description="The latest verdicts that people have overruled and kept.")
