"""Arguments and results of the operations on notification channels. No result has a field for an address."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from afterchat.domain import limits
from afterchat.schemas import fields
from afterchat.schemas.base import Args, Out, Words

_Secret = Annotated[str, StringConstraints(strip_whitespace=True, max_length=limits.CHANNEL_CHARS)]


class AddChannel(Args):
    url: _Secret | None = Field(None, repr=False, description="One of Apprise's addresses, or a webhook's.")
    command: _Secret | None = Field(None, repr=False, description="Only for the owner, on the store's own machine.")

    is_secret = True

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("Give either an address, such as ntfys://ntfy.sh/TOPIC, or a command.")
        if self.url and (" " in self.url or not self.url.isprintable()):
            raise ValueError("Give one address, on one line. Write a space in it as %20.")
        return self


class ListChannels(Args):
    pass


class RemoveChannel(Args):
    channel: fields.BigNumber = Field(description="Its number.")

    # An address may be given here by mistake.
    is_secret = True


class TryChannels(Args):
    channel: fields.BigNumber | None = Field(None, description="Its number. Default: all of the caller's.")

    is_secret = True


class ChannelOut(Out):
    number: int
    label: str = Field(description="The service, or `command`.")
    created_at: datetime
    sent_at: datetime | None
    error: str | None = Field(description="Why the last attempt failed, unless one has succeeded since.")
    failed_at: datetime | None
    retry_at: datetime | None


class Channels(Out):
    channels: list[ChannelOut]


class ChannelChanged(Out):
    channel: ChannelOut
    removed: bool = False
    notices: list[Words] = []


class ChannelsTried(Out):
    channels: list[ChannelOut]
