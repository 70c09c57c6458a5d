from typing import Any

import click

from afterchat.cli import base, options, output
from afterchat.cli.base import Group, ask, run

_rights = base.options(
    click.argument("name"),
    options.projects("--write", help="A project to write to."),
    options.projects("--read", help="A project to read."),
    click.option("--read-all", is_flag=True, help="Permission to read everything that its person reads."),
    options.executes,
    click.option(
        "--dispatch", is_flag=True, help="Permission to have its tasks dispatched without a person's release."
    ),
    options.several("--runner", "runners", metavar="NAME", help="A machine of yours that it may run commands on."),
    options.several("--credential", "credentials", metavar="NAME", help="A credential that it may use."),
)


@click.group(cls=Group)
def agent() -> None:
    """Agents: the names under which models act, and their permissions."""


@agent.command(runs="add_agent")
@_rights
@options.expires
@click.option("--person", metavar="NAME", help="The person who owns the agent. Default: you.")
def add(**arguments: Any) -> None:
    """Add an agent, and print its token once.

    The agent reads everything that its person reads, unless you pass --read. A local client that has the same name acts
    as this agent.
    """
    reads = "" if arguments["read"] else ", which will read all that its person reads"
    run("add_agent", arguments, question=f"Add the agent {options.rights_in_words(arguments)}{reads}?")


@agent.command("list")
def list_() -> None:
    """List agents, their permissions, and when each was last used."""
    run("list_agents", {})


@agent.command()
@_rights
@click.option("--no-dispatch", is_flag=True, help="Revoke --dispatch, also for tasks that it has already written.")
def grant(no_dispatch: bool, **arguments: Any) -> None:
    """Give an agent more permissions. They apply from its next call."""
    if no_dispatch:
        if any(value for name, value in arguments.items() if name != "name"):
            raise click.UsageError("--no-dispatch takes a right away. Give the other rights in a command of their own.")
        taken = {"name": arguments["name"], "dispatch": True}
        run("revoke_agent", taken, question=f"Revoke {options.rights_in_words(taken)}?")
        return
    run("grant_agent", arguments, question=f"Grant {options.rights_in_words(arguments)}?")


@agent.command()
@_rights
def revoke(**arguments: Any) -> None:
    """Remove the named permissions. With none named, revoke the agent and its token."""
    run("revoke_agent", arguments, question=f"Revoke {options.rights_in_words(arguments)}?")


@agent.command(runs="issue_token")
@click.argument("name")
@options.token_changes
def token(name: str, expires: str | None, revoke: bool) -> None:
    """Replace an agent's token, and print the new one once. Its permissions stay."""
    change_token(name, expires, revoke)


def change_token(name: str | None, expires: str | None, revoke: bool) -> None:
    whose = f"{name}'s" if name else "your"
    if revoke:
        run("revoke_token", {"name": name}, question=f"Revoke {whose} token?")
    else:
        run("issue_token", {"name": name, "expires": expires}, question=f"Replace {whose} token, if there is one?")


@agent.command()
@click.argument("name")
@click.option(
    "--since", required=True, metavar="TIME", help="How far back: 12h, 7d, yesterday, an ISO time, or 50y for all."
)
@click.option("--dry-run", is_flag=True, help="Only show what would be reversed.")
def undo(name: str, since: str, dry_run: bool) -> None:
    """Reverse an agent's changes, after showing them and asking. Others' later edits stay."""
    preview = ask("undo_agent", {"name": name, "since": since})
    if dry_run or not any(record.reversed for record in preview.records):
        output.show(preview)
        return
    output.show_before_asking(preview)
    previewed = {"name": name, "since": preview.since, "through": preview.through, "apply": True}
    run("undo_agent", previewed, question="Reverse these?")
