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
    planner: str | None = None
    builder: str | None = None
    reviewer: str | None = None
    contract: bool = True
    review: Literal["each", "end", "none"] = "each"
    context: Literal["fresh", "continued"] = "fresh"
    allow: Allowed = "own"
    browser: str | None = None
    verify: list[str] = []
    max_rounds: int = 5
    plateau: int = 3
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
