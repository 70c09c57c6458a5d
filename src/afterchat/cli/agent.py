from typing import Any

import click

from afterchat.cli import base, options, output
from afterchat.cli.base import Group, ask, run

_rights = base.options(
    click.argument("name"),
    options.projects("--write", help="A project to write to."),
    options.projects("--read", help="A project to read."),
    click.option("--read-all", is_flag=True, help="Reading all that its person reads."),
    options.executes,
    click.option("--dispatch", is_flag=True, help="Having a dispatcher run the tasks that it writes, unreleased."),
    options.several("--runner", "runners", metavar="NAME", help="A machine of yours that it may run commands on."),
    options.several("--credential", "credentials", metavar="NAME", help="A credential that it may bind."),
)


@click.group(cls=Group)
def agent() -> None:
    """Agents: the names under which models act, and their rights."""


@agent.command(runs="add_agent")
@_rights
@options.expires
@click.option("--person", metavar="NAME", help="Whose it is. Default: yours.")
def add(**arguments: Any) -> None:
    """Add an agent, and print its token once.

    It reads all that its person reads, unless --read lists what it reads.
    """
    reads = "" if arguments["read"] else ", which will read all that its person reads"
    run("add_agent", arguments, question=f"Add the agent {options.rights_in_words(arguments)}{reads}?")


@agent.command("list")
def list_() -> None:
    """List agents, their rights, and when each was last used."""
    run("list_agents", {})


@agent.command()
@_rights
@click.option("--no-dispatch", is_flag=True, help="Take --dispatch back.")
def grant(no_dispatch: bool, **arguments: Any) -> None:
    """Give an agent more rights. They hold from its next call."""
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
    """Take the named rights away; with none named, all of them and the token."""
    run("revoke_agent", arguments, question=f"Revoke {options.rights_in_words(arguments)}?")


@agent.command(runs="issue_token")
@click.argument("name")
@options.token_changes
def token(name: str, expires: str | None, revoke: bool) -> None:
    """Print a new token for an agent, once. The earlier one stops working, and its rights stay."""
    change_token(name, expires, revoke)


def change_token(name: str | None, expires: str | None, revoke: bool) -> None:
    whose = f"{name}'s" if name else "your"
    if revoke:
        run("revoke_token", {"name": name}, question=f"Revoke {whose} token?")
    else:
        run("issue_token", {"name": name, "expires": expires}, question=f"Replace {whose} token, if there is one?")


@agent.command()
@click.argument("name")
@click.option("--since", required=True, metavar="TIME", help="12h, 7d, yesterday, an ISO time; 50y for all.")
@click.option("--dry-run", is_flag=True, help="Only show what would be reversed.")
def undo(name: str, since: str, dry_run: bool) -> None:
    """Show what an agent changed, ask, and reverse it with new revisions. Others' later edits are left alone."""
    preview = ask("undo_agent", {"name": name, "since": since})
    if dry_run or not any(record.reversed for record in preview.records):
        output.show(preview)
        return
    output.show_before_asking(preview)
    previewed = {"name": name, "since": preview.since, "through": preview.through, "apply": True}
    run("undo_agent", previewed, question="Reverse these?")
