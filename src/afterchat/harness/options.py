from typing import Literal

from pydantic import BaseModel, Field

from afterchat.domain.harness_words import Mode
from afterchat.schemas.scores import Dimension

RoleName = Literal["planner", "builder", "reviewer"]
Allowed = Literal["own", "edits", "all"]


class Options(BaseModel):
    """All that a run was started with. It stays on this machine, since it holds commands to run."""

    mode: Mode = "run"
    base: str = ""
    # Of a run that only judges what is at `base`: the commit from which that was built.
    built_from: str | None = None
    # Commits to merge into the base: its blockers' work, and what an earlier run on the task has left.
    builds_on: list[str] = []
    earlier_work: str | None = None
    planner: str | None = None
    builder: str | None = None
    reviewer: str | None = None
    # The second choice for a role that has reached its usage limit, and the roles that it now stands in for.
    fallback: str | None = None
    falling_back: list[RoleName] = []
    contract: bool = True
    review: Literal["each", "end", "none"] = "each"
    context: Literal["fresh", "continued"] = "fresh"
    allow: Allowed = "own"
    browser: str | None = None
    verify: list[str] = []
    max_rounds: int = 5
    plateau: int = 3
    # The rounds up to this one count toward neither limit, since a person has had the task tried again.
    rounds_before: int = 0
    max_minutes: float | None = None
    max_cost: float | None = None
    role_minutes: float = 120
    retries: int = 2
    retry_wait: float = 60
    vary: list[str] = []
    # As they were at the start, so that a run that is resumed is judged as before.
    prompts: dict[str, str] = {}
    rubric: list[Dimension] = []
    rubric_text: str = ""
    rubric_names: list[str] = Field([], description="For people.")

    def command_of(self, role: RoleName) -> str | None:
        first: str | None = getattr(self, role)
        return (self.fallback or first) if role in self.falling_back else first


class Shift(BaseModel):
    """What a dispatcher allows a run, until it next stops."""

    night: int
    # In seconds since 1970.
    deadline: float | None
    # For all of the run's turns in this night.
    max_cost: float | None
    # What a turn of the night has cost on average.
    turn_cost: float
    # A folder. Pydantic writes a Path through Python code, where it would turn a stop signal into an error of its own.
    usage_limits: str
