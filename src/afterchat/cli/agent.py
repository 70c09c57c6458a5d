from typing import Any

import click

from afterchat.cli import base, options
from afterchat.cli.base import Group, run

_rights = base.options(
    click.argument("name"),
    options.several(
        "--write", metavar="KEY", help="A project to write to.", shell_complete=options.completing("project")
    ),
    options.several("--read", metavar="KEY", help="A project to read.", shell_complete=options.completing("project")),
)


@click.group(cls=Group)
def agent() -> None:
    """Agents: the names under which models act, and their rights."""


@agent.command()
@_rights
def add(**arguments: Any) -> None:
    """Add an agent, and print its token once.

    It reads every project, unless --read lists those that it reads.
    """
    run("add_agent", arguments, question=f"Add the agent {_summary(arguments)}?")


@agent.command("list")
def list_() -> None:
    """List agents and their rights."""
    run("list_agents", {})


@agent.command()
@_rights
def grant(**arguments: Any) -> None:
    """Let an agent write to, or read, more projects."""
    run("grant_agent", arguments, question=f"Grant {_summary(arguments)}?")


@agent.command()
@_rights
def revoke(**arguments: Any) -> None:
    """Take the named rights away; with none named, all of them and the token."""
    run("revoke_agent", arguments, question=f"Revoke {_summary(arguments)}?")


def _summary(arguments: dict[str, Any]) -> str:
    rights = [f"{right} {', '.join(arguments[right]).upper()}" for right in ("write", "read") if arguments[right]]
    return f"{arguments['name']} ({'; '.join(rights)})" if rights else str(arguments["name"])
