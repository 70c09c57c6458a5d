from afterchat.domain.times import age
from afterchat.render.forms import text_form
from afterchat.schemas.notifications import ChannelChanged, ChannelOut, Channels, ChannelsTried


def name(channel: ChannelOut) -> str:
    return f"Channel {channel.number} ({channel.label})"


def state(channel: ChannelOut) -> str:
    if channel.error and channel.failed_at:
        again = " It will be tried again." if channel.retry_at else ""
        return f"failed {age(channel.failed_at)}: {channel.error}.{again}"
    return f"last sent {age(channel.sent_at)}." if channel.sent_at else "nothing sent yet."


@text_form
def channels(result: Channels) -> str:
    rows = [f"{name(one)}, added {age(one.created_at)}: {state(one)}" for one in result.channels]
    return "\n".join(rows) or "You have no channel for notifications. `afterchat notify add URL` adds one."


@text_form
def changed(result: ChannelChanged) -> str:
    return "\n".join([f"{name(result.channel)} is {'removed' if result.removed else 'added'}.", *result.notices])


@text_form
def tried(result: ChannelsTried) -> str:
    return "\n".join(f"{name(one)}: {f'failed: {one.error}' if one.error else 'sent'}." for one in result.channels)
