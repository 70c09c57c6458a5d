"""The command that a client's hooks run."""

import click

from afterchat.cli import options
from afterchat.cli.base import Command
from afterchat.cli.flags import shared
from afterchat.cli.hooks import responding
from afterchat.cli.hooks.call import Hook


class _NeverFailing(Command):
    """A command that exits with 0 on wrong usage, since some clients take another code for an order to block."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(context, args)
        except click.UsageError as error:
            click.echo(error.format_message(), err=True)
            click.echo("{}")
            context.exit(0)


@click.command(cls=_NeverFailing, context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("event", required=False)
@click.option("--client", default="claude", metavar="NAME", help="The client whose format to answer in.")
@options.settings
@options.connections
def hook(event: str | None, client: str, settings: str | None, connections: str | None) -> None:
    """Answer a client's hook: session-start, prompt, tool, subagent-start, compact or stop.

    session-start gives the briefing. prompt and tool give the records that are relevant to a goal or a file, each
    only once. compact makes them give those records again. subagent-start gives the pinned notes, and stop asks once
    for a handover.

    `afterchat connect` sets these hooks up. They read the client's JSON, and always exit with 0.
    """
    responding.respond(Hook(event, client, shared("agent"), settings, connections, bool(shared("as_owner"))))
