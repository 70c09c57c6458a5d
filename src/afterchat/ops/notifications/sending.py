"""Following the ledger for one channel: take what is due under a lease, deliver it, and record how that went.

The delivery lies between two short transactions. A process that dies there leaves the lease to run out, and the
message is then sent again.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any

from django.db.models import F
from django.utils import timezone

from afterchat.content.notifying import delivery
from afterchat.domain import limits
from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.notifications import Notice
from afterchat.errors import Unauthorized, Unavailable
from afterchat.ops.core import channels
from afterchat.ops.notifications import happenings, messages, silences
from afterchat.ops.notifications.listener import CLIENT, Listener
from afterchat.store import sealing
from afterchat.store.ledger import writing
from afterchat.store.models import Channel, Head

# It outlasts a delivery, and the wait to record it.
_LEASE = timedelta(seconds=limits.NOTIFY_SEND_S + limits.LOCK_WAIT_S + 10)
# Events with nothing to tell are passed over without a write, until there are so many.
_MOST_PASSED_OVER = 1000
_STATE = ("cursor", "deferred", "silences", "leased_until", "sent_at", "failed_at")
_CALLER = Caller(OWNER, CLIENT)


class Wait(Enum):
    """Why a channel has nothing to deliver just now."""

    NOTHING_NEW = auto()
    BURST_GOES_ON = auto()
    RETRY_LATER = auto()
    BEING_SENT = auto()


@dataclass(frozen=True)
class Letter:
    channel: Channel
    message: dict[str, Any]
    # The channel's columns once it is delivered.
    progress: dict[str, Any]
    is_owners: bool


def take(
    channel: Channel, *, at_once: bool = False, retries_now: bool = False, with_silences: bool = True
) -> Letter | Wait:
    """Take the channel's next message, which the caller must then `send`. `at_once` does not wait for a burst's end."""
    now = timezone.now()
    # A time that lies too far ahead is from a clock that has been set back since.
    if channel.leased_until and now < channel.leased_until <= now + 2 * _LEASE:
        return Wait.BEING_SENT
    retry_at = channels.retry_at(channel)
    if retry_at and not retries_now and now < retry_at <= now + timedelta(seconds=2 * limits.NOTIFY_LONGEST_RETRY_S):
        return Wait.RETRY_LATER
    try:
        listener = Listener.of(channel)
    except Unauthorized:
        return Wait.NOTHING_NEW
    notices, progress = _gather(listener, channel, with_silences=with_silences)
    if not notices:
        if channel.failures or any(getattr(channel, name) != value for name, value in progress.items()):
            _change_if_unchanged(channel, progress | {"failures": 0})
        return Wait.NOTHING_NEW
    if not (at_once or _has_burst_ended(notices, now)):
        return Wait.BURST_GOES_ON
    message = messages.of(notices)
    if not _change_if_unchanged(channel, {}, leases=True):
        return Wait.BEING_SENT
    return Letter(channel, message, progress, listener.may.is_owner)


def send(letter: Letter) -> bool:
    channel = letter.channel
    error = deliver(channel, letter.message, is_owners=letter.is_owners)
    with writing(_CALLER) as write:
        failure = {"error": error, "failed_at": write.now, "failures": F("failures") + 1}
        outcome = failure if error else letter.progress | success(write.now)
        # If the lease has run out and another process has taken it, that one's record counts.
        Channel.objects.filter(pk=channel.pk, leased_until=channel.leased_until).update(leased_until=None, **outcome)
    return not error


def success(now: datetime) -> dict[str, Any]:
    return {"sent_at": now, "error": "", "failed_at": None, "failures": 0}


def deliver(channel: Channel, message: dict[str, Any], *, is_owners: bool) -> str:
    """Deliver a message, without using the database. Returns why that failed, or nothing."""
    try:
        secret = sealing.unseal(channel.sealed).decode()
        if channel.is_command:
            delivery.to_command(secret, message)
        else:
            delivery.to_address(secret, message, is_owners=is_owners)
    except Unavailable:
        return "the sender lacks the store's key for secrets. `afterchat doctor` says more"
    except delivery.Undelivered as error:
        return str(error)
    return ""


def _gather(listener: Listener, channel: Channel, *, with_silences: bool) -> tuple[list[Notice], dict[str, Any]]:
    head = Head.objects.values_list("number", flat=True).get()
    new = list(happenings.candidates().filter(number__gt=channel.cursor, number__lte=head))
    earlier = happenings.candidates().filter(number__in=channel.deferred)
    notices: dict[tuple[str, str], Notice] = {}
    deferred = []
    for event in [*earlier, *new]:
        try:
            if notice := happenings.notice_of(listener, event):
                notices[notice.kind, notice.ref] = notice
        except happenings.NotYet:
            deferred.append(event.number)
    cursor = head if new or head - channel.cursor > _MOST_PASSED_OVER else channel.cursor
    progress = {"cursor": cursor, "deferred": deferred}
    if not with_silences:
        return list(notices.values()), progress
    silent = silences.current(listener)
    untold = [notice for key, notice in silent.items() if key not in channel.silences]
    return [*notices.values(), *untold], progress | {"silences": sorted(silent)}


def _has_burst_ended(notices: list[Notice], now: datetime) -> bool:
    ages = [abs(now - one.time).total_seconds() for one in notices]
    return min(ages) >= limits.NOTIFY_QUIET_S or max(ages) >= limits.NOTIFY_BURST_S


def _change_if_unchanged(channel: Channel, changes: dict[str, Any], *, leases: bool = False) -> bool:
    """Change the channel, unless another process has moved it on since it was read."""
    with writing(_CALLER) as write:
        stored = Channel.objects.filter(pk=channel.pk)
        if stored.values_list(*_STATE).first() != tuple(getattr(channel, name) for name in _STATE):
            return False
        channel.leased_until = write.now + _LEASE if leases else None
        stored.update(leased_until=channel.leased_until, **changes)
        return True
