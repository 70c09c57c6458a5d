from datetime import datetime
from typing import Literal

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out
from afterchat.schemas.records import Item
from afterchat.schemas.tidy import Untidy

Counted = Literal["pinned", "desk", "archive", "queued", "old", "never_opened", "closed_with_loose_ends"]


class Audit(Args):
    project: fields.Key | None = Field(None, description="Default: all that the caller may read.")
    counts_only: bool = Field(False, description="Do not look for near-duplicates or stray writes, which takes long.")
    findings_only: bool = Field(False, description="Leave out the projects' counts and the loose ends.")
    recent_only: bool = Field(False, description="Look for near-duplicates and stray writes only in what is recent.")
    behind: Counted | None = Field(None, description="Only list the records behind this count, the newest first.")
    cursor: fields.BigNumber | None = Field(None, description="With `behind`: the last answer's `next_cursor`.")


class ProjectAudit(Out):
    """Counts of its tasks and notes."""

    project: str
    pinned: int
    pinned_bytes: int
    desk: int
    archive: int
    queued: int = Field(description="Tasks that are not started, and so are in no tier.")
    old: int = Field(description="Untouched for two months.")
    never_opened: int
    closed_with_loose_ends: int


class Stray(Out):
    """Writes that were made in one project's checkout, and went to another project."""

    actor: str
    checkout: str
    project: str
    events: int
    latest: str


class WrongCalls(Out):
    client: str
    tool: str
    calls: int
    wrong: int
    mistakes: dict[str, int]


class OfferedAt(Out):
    """The records that were put before a model unasked, at one kind of moment."""

    moment: str = Field(description="`prompt`, `tool` or `runbook`.")
    records: int = Field(description="How many different ones.")
    offered: int
    opened: int = Field(description="The offers after which the record was soon read in full.")


class StartCost(Out):
    """In tokens, estimated from the characters."""

    client: str
    instruction_files: dict[str, int]
    tools: int = Field(description="Afterchat's, with its instructions.")
    briefing: int
    total: int
    other_servers: list[str] = Field(description="Their tools are not counted, since that would take starting them.")


class Audited(Out):
    projects: list[ProjectAudit]
    counted_since: datetime = Field(description="Reads, briefings and calls from before this are not known.")
    loose: list[str] = Field(description="The latest closed tasks that have loose ends.")
    near_duplicates: list[list[str]] = Field(description="Groups of open records that tidy lacks. The first 50.")
    near_duplicate_groups: int
    records: list[Item] | None = Field(None, description="With `behind`, in place of the counts and findings.")
    next_cursor: int | None = None
    compared: int = Field(description="How many of the latest open records were compared.")
    not_compared: int = Field(0, description="How many older ones were not.")
    tidy: Untidy | None = Field(None, description="What `tidy` finds. None with counts_only.")
    never_briefed: list[str]
    strays: list[Stray]
    strays_since: datetime | None = Field(None, description="Set if earlier writes were not looked at.")
    wrong_calls: list[WrongCalls]
    offered: list[OfferedAt] = []
    start_costs: list[StartCost] = Field([], description="Filled in by the command, for the clients of its folder.")
    start_budget: int
