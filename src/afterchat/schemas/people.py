from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.vocabulary import ROLES, Role
from afterchat.schemas import fields
from afterchat.schemas.agents import TokenOut
from afterchat.schemas.base import Args, Out


class Roles(Args):
    name: fields.ActorName = Field(description="The person's name.")
    admin: fields.Keys = Field([], description="Projects in which to give roles, set checks, override them and purge.")
    writer: fields.Keys = Field([], description="Projects to write to.")
    reader: fields.Keys = Field([], description="Projects to read.")
    exec: bool = Field(False, description="The right to run commands in workspaces.")

    def by_project(self) -> dict[str, Role]:
        """Give the role in each project. One that is named twice gets the higher role."""
        return {key: role for role in ROLES for key in getattr(self, role)}


class ListUsers(Args):
    pass


class SignInLink(Args):
    name: fields.ActorName | None = Field(None, description="Default: the caller.")


class SetPassword(SignInLink):
    password: Annotated[str, Field(max_length=limits.PASSWORD_CHARS)] = Field(description="The new password.")

    is_secret = True


class UserOut(Out):
    name: str
    is_owner: bool
    roles: dict[str, Role] = Field(description="By project, of those that the caller may read.")
    offered: dict[str, Role] = Field({}, description="The roles that wait for them to accept, by project.")
    exec: bool
    has_password: bool | None = Field(description="This and the next two are told only to them and to the owner.")
    last_signed_in_at: datetime | None
    key: TokenOut | None = Field(description="Their token, if they have one.")
    revoked: bool
    created_at: datetime


class Invited(UserOut):
    link: str = Field(description="It signs them in, once. Where the server's address is not known, it begins with /.")
    expires_at: datetime

    is_secret = True


class Users(Out):
    users: list[UserOut]


class ListOffers(Args):
    pass


class AnswerOffer(Args):
    project: fields.Key = Field(description="The project's key.")


class OfferOut(Out):
    project: str
    role: Role
    offered_by: str = Field(description="For the owner: who made the project.")
    created_at: datetime
    state: Literal["waiting", "accepted", "declined"] = "waiting"


class Offers(Out):
    offers: list[OfferOut]
