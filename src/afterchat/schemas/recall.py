"""What is put before a model unasked."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from afterchat.domain import limits
from afterchat.messages import Arg, say
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.records import CodeOut

Moment = Literal["prompt", "tool", "subagent", "runbook"]
_MOST_KNOWN = 5000
_Names = Annotated[list[fields.Ref], Field(max_length=_MOST_KNOWN), fields.BY_SPACES]


class Recall(Args):
    # The query is a user's prompt.
    is_secret = True

    project: fields.Key | None = Field(None, description="Default: the folder's. With neither, nothing is recalled.")
    query: Annotated[str, Field(max_length=limits.QUERY_CHARS)] = Field("", description="A goal. It is not stored.")
    files: Annotated[list[fields.Ref], Field(max_length=limits.REFS), fields.BY_COMMAS] = Field(
        [], description="From the checkout's top, or absolute within it."
    )
    pinned: bool = Field(False, description="Give the pinned notes.")
    known: _Names = Field([], description="Refs and short hashes to leave out, since the chat has them.")
    earlier: _Names = Field([], description="The `found` of earlier goals. If one fits best, it is the same goal.")
    peek: bool = Field(False, description="Do not count the records as offered.")

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if [bool(self.query), bool(self.files), self.pinned].count(True) != 1:
            raise ValueError(say("Pass one of {}, {} and {}.", Arg("query"), Arg("files"), Arg("pinned")))
        return self


class Replaced(Out):
    """A note that a record leans on, and that no longer holds."""

    ref: str
    by: str | None = Field(description="The note that holds now, if the reader may read it.")


class Recalled(Out):
    ref: str = Field(description="For a commit, its short hash.")
    type: Literal["task", "note", "commit"]
    state: str = Field(description="A note's kind, a task's status, or `commit`.")
    title: str
    text: str = Field(description="A note's or a commit's body, or what fits best of a task or of a long note.")
    is_whole: bool = True
    reason: str = Field("", description="Why a task was dropped.")
    time: datetime
    replaces: str | None = Field(None, description="The note that was found, if this one has taken its place.")
    newer: str | None = Field(None, description="A newer decision to compare it with, which may overrule it.")
    file: str | None = Field(None, description="The file that it was found for.")
    code: CodeOut | None = None
    is_in_this_branch: bool | None = Field(None, description="Of a commit, where the reader has a checkout.")
    replaced: list[Replaced] = Field([], description="The notes that its text names, and that no longer hold.")


class Recollection(Out):
    moment: Moment
    items: list[Recalled] = []
    left_out: list[str] = Field([], description="The refs of further notes on the files. The first 20.")
    left_out_count: int = 0
    found: list[str] = Field([], description="All that fits the query, with what the chat has already.")
