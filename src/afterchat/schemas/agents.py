from datetime import datetime

from pydantic import Field

from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out


class AgentRights(Args):
    name: fields.ActorName
    write: fields.Keys = Field([], description="Projects to write to, each by its key.")
    read: fields.Keys = Field([], description="Projects to read, each by its key.")


class ListAgents(Args):
    pass


class AgentOut(Out):
    name: str
    person: str
    write: list[str]
    read: list[str]
    reads_all: bool
    has_token: bool
    revoked: bool
    created_at: datetime


class NewAgent(AgentOut):
    token: str = Field(description="Shown this once; only its hash is kept.")


class Agents(Out):
    agents: list[AgentOut]
