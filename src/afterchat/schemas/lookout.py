"""What a caller's machine asks before a read, so that it can tell the store what only a machine can see."""

from typing import Annotated

from pydantic import Field

from afterchat.domain import limits
from afterchat.domain.landing import Delivered, Held, Look
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out


class GetLookout(Args):
    pass


class Lookout(Out):
    project: str | None = Field(description="That of the caller's checkout.")
    worktree: str | None = Field(description="The checkout that counts: for a submodule, perhaps the one around it.")
    main_branch: str | None
    last_finish: int = Field(description="The event of the project's latest finish that changed code, or 0.")
    looks: list[Look] = Field(description="Each clone's last, the latest first.")
    claims: list[Held]
    harness_processes: list[str] = Field(description="Of the harness runs that have not stopped.")


class ListDeliveries(Args):
    after: fields.BigNumber = Field(0, description="Those finished after this event, but only the latest merged ones.")
    paths: Annotated[list[str], Field(max_length=limits.LOOKED_PATHS)] = Field(
        [], description="And the earlier ones that changed any of these."
    )
    commits: Annotated[list[str], Field(max_length=limits.LOOKED_PATHS)] = Field(
        [], description="And those that were finished at one of these."
    )


class Deliveries(Out):
    items: list[Delivered] = Field(description="The oldest first.")


class NoteSightings(Args):
    pass


class Noted(Out):
    changed: list[str] = Field(description="The tasks that now read differently.")
