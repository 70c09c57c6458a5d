"""An export or a backup: what it says of itself, and what is told of making and restoring one."""

from datetime import datetime
from typing import Final, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from afterchat.schemas.base import Out, Words

MANIFEST = "afterchat-export.json"
# Raise it when the layout changes, and go on reading the old one. A change of columns is told by `migrations`.
VERSION: Final = 1
Kind = Literal["export", "backup"]


class Manifest(BaseModel):
    version: int = VERSION
    kind: Kind
    afterchat: str
    store: UUID
    created_at: datetime
    migrations: dict[str, str]
    events: int
    head: str
    projects: list[str] | None = Field(None, description="Where it has only these.")
    missing: list[str] = Field([], description="The SHA-256 of bytes that the store had lost.")
    files: dict[str, str] = Field({}, description="The SHA-256 of each file that a restore reads, by its path.")


class Copied(Out):
    kind: Kind
    path: str
    is_restored: bool = False
    tasks: int
    notes: int
    files: int
    events: int
    head: str = Field(description="The hash of the ledger's last event.")
    lost: list[str] = Field([], description="Files whose bytes or text it lacks, since the store had lost them.")
    notices: list[Words] = []
