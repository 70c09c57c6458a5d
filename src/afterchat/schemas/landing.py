"""Landing finished work: what the store knows of it, sending it back, and what came of `afterchat land`."""

from typing import Annotated, Literal

from pydantic import Field

from afterchat.domain.landing import Cause, Landing
from afterchat.domain.refs import OBJECT_ID
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.projects import Policy

_Commit = Annotated[str, Field(pattern=f"^{OBJECT_ID}$")]
# `would_land` is only for a dry run.
Result = Literal["landed", "already", "nothing", "sent_back", "waits", "would_land"]


class PlanLanding(Args):
    tasks: fields.Refs = Field([], description="With none, all that are done and not merged.")
    alone: bool = Field(False, description="Leave out their subtasks, and the other work.")
    project: fields.Key | None = Field(None, description="By default, that of the caller's checkout.")


class Outcome(Out):
    task: str
    result: Result
    why: str
    commit: str | None = Field(None, description="On the main branch: the merge, or what it was tried on.")


class RunOfTheHarness(Out):
    number: int
    task: str
    key: str
    branch: str


class Candidate(Out):
    """A task that is asked for, or a subtask of one."""

    task: str
    title: str
    settled: Outcome | None = Field(None, description="Where the store alone can tell that there is nothing to try.")
    event: int = Field(0, description="That of its finish.")
    head: str = ""
    branch: str = ""
    finished_at: str = Field("", description="The head at its finish. Its work was committed only if that is `head`.")
    tree: str = Field("", description="For work that a workspace left uncommitted: the files that were verified.")
    is_pushed: bool | None = None
    bundles: list[str] = Field([], description="The files that keep its unpushed work, the latest first.")
    landing: Landing | None = None
    subtasks: list[str] = Field([], description="If it has no code of its own, its result follows theirs.")
    after: dict[str, str] = Field({}, description="The unmerged tasks that it builds on, each with how it stands.")
    runs: list[RunOfTheHarness] = Field([], description="On it and on its parents, if those are done.")
    branches: list[str] = Field([], description="On which it was worked on.")


class Line(Out):
    """Where the work on a task lies that the main branch may lack."""

    task: str
    state: str
    finish: int | None = Field(description="The event of its last finish.")
    spans: list[tuple[str | None, str]] = Field(description="Each run's commit at its start, and when last seen.")


class LandingPlan(Out):
    project: str
    is_projects_checkout: bool
    policy: Policy
    addresses: list[str] = Field([], description="As `host/path`, to recognise a clone's own remotes by.")
    candidates: list[Candidate] = Field(description="In the order of their finishes.")
    lines: list[Line]


class SendBack(Args):
    task: fields.Ref
    head: _Commit = Field(description="At which it was finished, and which was tried.")
    cause: Cause
    commit: _Commit = Field(description="Of the main branch, at that time.")
    why: Annotated[fields.Text, Field(min_length=1)]
    output: fields.Ref | None = Field(None, description="The file with the command's output.")


class Landed(Out):
    items: list[Outcome]
    main: str
    notices: list[str] = []

    @property
    def is_whole(self) -> bool:
        return not any(one.result in ("sent_back", "waits") for one in self.items)
