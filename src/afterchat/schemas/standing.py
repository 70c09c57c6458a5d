"""What came of a task, who brought that about, and where its code is."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from afterchat.domain.vocabulary import Outcome, Proof
from afterchat.schemas.base import Out

# Besides a finish's outcomes: a claim that lasts, a handover, and what is done by hand.
Came = Literal[Outcome, "working", "silent", "handover", "closed", "dropped", "reopened", "moved", "deleted"]


class Merge(Out):
    """Whether a finished task's code is in the project's main branch, as a checkout last saw it."""

    state: Literal["merged", "unmerged", "unknown"]
    reverted: bool = False
    main: str | None = Field(None, description="The main branch's name.")
    commit: str | None = Field(None, description="The commit on it that brought the work in, or that reverted it.")
    branch: str | None = Field(None, description="On which the task was finished.")
    head: str | None = None
    is_pushed: bool | None = Field(None, description="For work in a workspace: whether `branch` is known to be pushed.")
    is_of_subtasks: bool = Field(False, description="Whether all its code is that of its subtasks.")


class Commit(Out):
    branch: str | None
    head: str
    changed_count: int = 0
    reported: bool = False


class Deed(Out):
    actor: str
    time: datetime
    words: str = Field(description="The first line of what that actor said.")


class Judged(Deed):
    result: Literal["pass", "fail", "unobserved"] = Field(description="As it stands, after any overruling.")
    overruled: Deed | None = None


class Standing(Deed):
    """A task's story as it ends for now. The actor, the words and the commit are all of one deed."""

    outcome: Came
    next_action: str | None = None
    git: Commit | None = None
    proof: Proof | None = None
    exit_code: int | None = None
    output: str | None = None
    named: list[str] = Field([], description="What limits the proof: a changed check, ignored files, or the product.")
    review: Judged | None = Field(None, description="Of that finish.")
    sent_back: Deed | None = Field(None, description="Who could not land that finish, and why.")
    moved: Deed | None = Field(None, description="Who has closed that finish by hand, or put it back in review.")
    is_imported: bool = Field(False, description="Whether an import has set the status.")
    is_overridden: bool = Field(False, description="Whether a person has set the status without the project's checks.")
