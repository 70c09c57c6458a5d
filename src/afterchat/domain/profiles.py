"""What each kind of work demands before it counts as completed."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["routine", "implementation", "debugging", "deep-work"]
Demand = Literal["changes", "cause", "checkpoint", "committed"]

DEMANDS: dict[Demand, str] = {
    "changes": "some file has changed",
    "cause": "the cause is recorded, as a decision or a linked finding",
    "checkpoint": "a checkpoint was logged",
    "committed": "all the work is committed",
}


@dataclass(frozen=True)
class Profile:
    checkpoint_minutes: int
    demands: tuple[Demand, ...] = ()


PROFILES: dict[str, Profile] = {
    "routine": Profile(90),
    "implementation": Profile(45, ("changes",)),
    "debugging": Profile(20, ("cause",)),
    "deep-work": Profile(30, ("checkpoint", "committed")),
}
