from datetime import datetime
from typing import Annotated

from pydantic import Field

from afterchat.domain import limits
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

_EXPIRES = "When the token stops working: 30d, 12h, or an ISO date. Default: never."
_EveryKey = Annotated[list[fields.Key], Field(max_length=limits.PAGE_ITEMS), fields.BY_SPACES]


class Granted(Args):
    name: fields.ActorName = Field(description="The agent's name: up to 64 of a-z, 0-9, '.', '_' and '-'.")
    write: fields.Keys = Field([], description="The keys of projects to write to. GLOBAL needs a grant like any other.")
    read: fields.Keys = Field([], description="Projects to read, each by its key.")
    exec: bool = Field(False, description="The right to run commands in workspaces.")
    dispatch: bool = Field(False, description="The right to write and release tasks that a dispatcher runs.")
    credentials: fields.Refs = Field([], description="The names of its person's credentials that it may use.")
    runners: fields.Refs = Field([], description="Its person's machines that it may run commands on, by name.")
    read_all: bool = Field(False, description="The right to read all that its person reads, now and later.")


class AgentRights(Granted):
    person: fields.ActorName | None = Field(
        None, description="When adding: the person who owns the agent. Only the owner may name another."
    )
    expires: fields.Until | None = Field(None, description=f"When adding. {_EXPIRES}")


class ExactRights(Granted):
    """What is not named is taken away."""

    write: _EveryKey = Field([], description="All the projects to write to.")
    read: _EveryKey = Field([], description="All the projects to read, besides those.")


class App(Args):
    """An OAuth client, as it describes itself."""

    client_id: Annotated[str, Field(max_length=255)]
    client_name: Annotated[str, Field(max_length=255)] = ""
    redirect_uris: Annotated[list[Annotated[str, Field(pattern=r"^\S{1,500}$")]], Field(max_length=10)] = Field(
        [], description="All that it has registered. It is known by them if it registers again."
    )
    only_reads: bool = Field(False, description="It asks for the research address.")


class Connect(App, ExactRights):
    """What a person has allowed an app on the consent page."""


class TokenOf(Args):
    name: fields.ActorName | None = Field(None, description="An agent or a person. Default: the caller.")


class IssueToken(TokenOf):
    expires: fields.Until | None = Field(None, description=_EXPIRES)


class ListAgents(Args):
    pass


class TokenOut(Out):
    app: str | None = Field(description="The name that an app gave itself, if it signed in over OAuth.")
    client_id: str | None
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="To the minute.")
    is_signed_out: bool = Field(False, description="Whether the app's own tokens are all revoked or expired.")


class AgentOut(Out):
    name: str
    person: str
    write: list[str]
    read: list[str] = Field(description="With reads_all, only those that it was given by name to read.")
    reads_all: bool
    exec: bool = False
    dispatch: bool = False
    credentials: list[str] = []
    runners: list[str] = []
    has_token: bool
    key: TokenOut | None = Field(None, description="Its token, or its app's consent.")
    revoked: bool
    created_at: datetime


class NewAgent(AgentOut):
    token: str = Field(description="Shown this once; only its hash is kept.")

    is_secret = True


class Agents(Out):
    agents: list[AgentOut]


class Issued(Out):
    name: str
    token: str | None = Field(description="Shown this once; only its hash is kept. None where one was only revoked.")
    expires_at: datetime | None
    replaced: bool = Field(description="Whether an earlier one has stopped working.")

    is_secret = True


class EnlistClient(Args):
    client: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,19}$")]
    project: fields.Key | None = Field(None, description="Left out for a client that serves all of a person's folders.")
    needs_token: bool = False
    token: Annotated[str, Field(max_length=200)] | None = Field(None, description="The one that it has, if any.")
    apply: bool = False

    is_secret = True


class Enlisted(Out):
    agent: str
    token: str | None = None
    notices: list[Words] = []

    is_secret = True
