from datetime import datetime

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words


class UndoAgent(Args):
    name: fields.ActorName = Field(description="The agent's name.")
    since: fields.Since = Field(description="12h, 7d, yesterday, or an ISO date or time.")
    apply: bool = Field(False, description="Make the changes. Without it, this is a preview.")
    through: fields.BigNumber | None = Field(
        None, description="The preview's `through`, so that only the changes that it showed are reversed."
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


class ListImports(Args):
    project: fields.Key | None = Field(None, description="Default: this repository's project, or else all.")
    before: fields.BigNumber | None = Field(None, description="Only imports with a lower number.")


class ImportOut(Out):
    number: int
    import_id: str = Field(description="Its author continues it by sending more batches with this id.")
    time: datetime
    actor: str
    projects: list[str]
    sources: list[str]
    added: int = Field(description="How many records it made.")
    is_undone: bool


class Imports(Out):
    imports: list[ImportOut] = Field(description="The newest first.")
    more: int = Field(description="How many older ones there are.")


class UndoImport(Args):
    number: fields.BigNumber | None = Field(None, description="Default: the caller's last import that is not undone.")
    project: fields.Key | None = Field(None, description="Where to look for that. Default: this repository's project.")
    apply: bool = Field(False, description="Without it, this is a preview.")


class ImportUndone(Out):
    of: ImportOut
    applied: bool
    deleted: int = Field(description="Records that the import made, and that nobody has worked on.")
    records: list[UndoneRecord] = Field(description="The others that it made or changed.")
    notices: list[Words]
