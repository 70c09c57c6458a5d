"""A finished task's own changes."""

from typing import Literal

from pydantic import Field

from afterchat.domain.diffs import FileDiff
from afterchat.schemas.base import Out


class DiffSummary(Out):
    ref: str = Field(description="By which `get` reads it.")
    file_count: int
    added: int = Field(description="Lines, in the files that were compared.")
    removed: int


class DiffOut(DiffSummary):
    type: Literal["diff"] = "diff"
    task: str
    project: str
    title: str
    branch: str | None
    head: str | None
    is_committed: bool
    files: list[FileDiff] = Field(description="Fewer than `file_count`, if that is over the limit.")
