"""What other parts need of notification channels: a revocation, a restore and the doctor."""

from datetime import datetime, timedelta

from afterchat.domain import limits
from afterchat.store.ledger import Write
from afterchat.store.models import Channel

_MOST_DOUBLINGS = 20


def erase(write: Write, channel: Channel) -> None:
    write.event("channel_removed", key=channel.uuid.hex, user=channel.person_id)
    Channel.objects.filter(pk=channel.pk).delete()


def retry_at(channel: Channel) -> datetime | None:
    if not (channel.failures and channel.failed_at):
        return None
    pause = limits.NOTIFY_RETRY_S * 2 ** min(channel.failures - 1, _MOST_DOUBLINGS)
    return channel.failed_at + timedelta(seconds=min(pause, limits.NOTIFY_LONGEST_RETRY_S))
