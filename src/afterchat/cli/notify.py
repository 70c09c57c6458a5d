import sys
from contextlib import suppress

import click

from afterchat.cli.base import Group, run
from afterchat.domain import limits
from afterchat.system import streams


@click.group(cls=Group)
def notify() -> None:
    """Notifications: get a message when a question, an approval, a review or stalled work needs you."""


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
@click.option("--command", metavar="CMD", help="Run this command for each message instead. Owner only.")
def add(url: str | None, command: str | None) -> None:
    """Send your notifications to an address, such as ntfys://ntfy.sh/TOPIC or a webhook's URL.

    Leave out URL to type it at a prompt or pipe it in, which keeps it out of the shell's history. Addresses and
    commands are stored encrypted, cannot be read back, and are left out of exports.

    A --command runs in a shell in your home folder, and reads the message as JSON on standard input. Exit code 0 means
    that the message was delivered.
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
    """Remove a channel, by the number that `notify list` shows."""
    run("remove_channel", {"channel": channel}, question="Erase that channel?")
