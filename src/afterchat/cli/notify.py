import sys
from contextlib import suppress

import click

from afterchat.cli.base import Group, run
from afterchat.domain import limits
from afterchat.system import streams


@click.group(cls=Group)
def notify() -> None:
    """Notifications: be told of a question, a held command, a review, silence, a stop and a night's end."""


def _read_address() -> str:
    most = limits.CHANNEL_CHARS + 1
    if sys.stdin.isatty():
        given = streams.typed_unseen("The address (it is not shown): ", most) or b""
    else:
        given = sys.stdin.buffer.read(most)
        # The address came down a pipe, but a person may be there to ask all the same.
        with suppress(OSError):
            sys.stdin = streams.terminal()
    return given.decode("utf-8-sig", errors="replace")


@notify.command()
@click.argument("url", required=False)
@click.option("--command", metavar="CMD", help="Run this instead, with the message as JSON on its input. Owner only.")
def add(url: str | None, command: str | None) -> None:
    """Send your notifications to an address, such as ntfys://ntfy.sh/TOPIC or a webhook's.

    Without URL, it is asked for or read from standard input, which keeps it out of the shell's history.
    """
    if url == "-" or (url is None and command is None):
        url = _read_address()
    question = "Run that command for each notification?" if command else "Send your notifications to that address?"
    run("add_channel", {"url": url, "command": command}, question=question)


@notify.command("list")
def list_() -> None:
    """List your channels, each with its last error and without its address."""
    run("list_channels", {})


@notify.command()
@click.argument("channel", metavar="[NUMBER]", required=False)
def test(channel: str | None) -> None:
    """Send a test message to one of your channels, or to all."""
    if any(one["error"] for one in run("try_channels", {"channel": channel})["channels"]):
        click.get_current_context().exit(1)


@notify.command()
@click.argument("channel", metavar="NUMBER")
def remove(channel: str) -> None:
    """Erase a channel."""
    run("remove_channel", {"channel": channel}, question="Erase that channel?")
