"""A person's channels. An address or a command can be written, and never read back."""

from concurrent.futures import ThreadPoolExecutor

from django.db.models import QuerySet
from django.utils import timezone

from afterchat.content.notifying import delivery
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.domain.notifications import Notice
from afterchat.errors import Conflict, Forbidden, NotFound, Refused
from afterchat.messages import PerFace, say
from afterchat.ops.core import channels, receipts
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.notifications import messages, sending
from afterchat.schemas.notifications import (
    AddChannel,
    ChannelChanged,
    ChannelOut,
    Channels,
    ChannelsTried,
    ListChannels,
    RemoveChannel,
    TryChannels,
)
from afterchat.store import engine, sealing
from afterchat.store.ledger import writing
from afterchat.store.models import Channel

_ADDING = "add a channel for notifications"


def add_channel(caller: Caller, args: AddChannel) -> ChannelChanged:
    """Send the caller's notifications to an address, or to a command, from now on."""
    may = rights(caller)
    may.require_person(_ADDING)
    if args.command:
        may.require_owner("add a command, which runs on the store's machine")
        if caller.server:
            raise Forbidden(
                "A command runs on the store's machine, so it is added only there, and not through a server. "
                "Run this on that machine, or add an address."
            )
    secret = (args.url or args.command or "").encode()
    label = delivery.service_of(args.url, is_owners=may.is_owner) if args.url else "command"
    with writing(caller) as write:
        own = list(_own(rights(caller)))
        sealing.require_key()
        for one in own:
            if sealing.unseal(one.sealed) == secret:
                raise Conflict(f"You have already added that, as channel {one.pk}.")
        if len(own) >= limits.CHANNELS:
            raise Refused(f"You have {limits.CHANNELS} channels, which is the limit. Remove one first.")
        channel = Channel.objects.create(
            person_id=caller.actor,
            is_command=bool(args.command),
            label=label[:100],
            sealed=sealing.seal(secret),
            created_at=write.now,
            cursor=write.head.number,
        )
        write.event("channel_added", key=channel.uuid.hex, user=caller.actor)
        advice = say("{}", PerFace("`afterchat notify test` sends a message to it.", web="Test it now."))
        return receipts.kept(ChannelChanged(channel=_described(channel), notices=[advice]))


def list_channels(caller: Caller, args: ListChannels) -> Channels:
    """List the caller's channels for notifications, each with its last error."""
    may = rights(caller)
    may.require_person("list channels for notifications", consent=False)
    return Channels(channels=[_described(one) for one in _own(may)])


def remove_channel(caller: Caller, args: RemoveChannel) -> ChannelChanged:
    """Erase one of the caller's channels."""
    with writing(caller) as write:
        may = rights(caller)
        may.require_person("remove a channel for notifications")
        channel = _find(may, args.channel)
        channels.erase(write, channel)
        return ChannelChanged(channel=_described(channel), removed=True)


def try_channels(caller: Caller, args: TryChannels) -> ChannelsTried:
    """Send a test message to one of the caller's channels, or to all."""
    may = rights(caller)
    may.require_person("test a channel for notifications", consent=False)
    chosen = list(_own(may)) if args.channel is None else [_find(may, args.channel)]
    if not chosen:
        raise NotFound("You have no channel for notifications. `afterchat notify add URL` adds one.")
    text = "This channel works. You will be told here when something waits for you."
    message = messages.of([Notice("test", "", timezone.now(), "A test", text, "/", "")])
    engine.give_back()
    with ThreadPoolExecutor(len(chosen)) as threads:
        errors = list(threads.map(lambda one: sending.deliver(one, message, is_owners=may.is_owner), chosen))
    with writing(caller) as write:
        for channel, error in zip(chosen, errors, strict=True):
            # With no failures left, what has been waiting for a retry goes out at once.
            outcome = {"error": error, "failed_at": write.now} if error else sending.success(write.now)
            Channel.objects.filter(pk=channel.pk).update(**outcome)
        tried = _own(may).filter(pk__in=[one.pk for one in chosen])
        return ChannelsTried(channels=[_described(one) for one in tried])


def _own(may: Rights) -> QuerySet[Channel]:
    return Channel.objects.filter(person__name=may.person).order_by("pk")


def _find(may: Rights, number: int) -> Channel:
    if found := _own(may).filter(pk=number).first():
        return found
    numbers = ", ".join(str(one.pk) for one in _own(may)) or "none"
    raise NotFound(f"You have no channel {number}. You have: {numbers}.")


def _described(channel: Channel) -> ChannelOut:
    return ChannelOut(
        number=channel.pk,
        label=channel.label,
        created_at=channel.created_at,
        sent_at=channel.sent_at,
        error=channel.error or None,
        failed_at=channel.failed_at,
        retry_at=channels.retry_at(channel),
    )
