from datetime import datetime

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words


class UndoAgent(Args):
    name: fields.ActorName
    since: fields.Since = Field(description="12h, 7d, yesterday, or an ISO date or time.")
    apply: bool = Field(False, description="Without it, this is a preview.")
    through: fields.BigNumber | None = Field(
        None, description="From a preview, so that no later change is reversed unseen."
    )


class UndoneRecord(Out):
    ref: str
    title: str
    reversed: list[str]
    kept: list[Words] = Field(description="What the agent did that stays, and why.")


class Undone(Out):
    agent: str
    since: datetime
    through: int = Field(description="The last event that was looked at.")
    applied: bool
    records: list[UndoneRecord]
    notices: list[Words]
