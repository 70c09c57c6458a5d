import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from afterchat import config
from afterchat.cli import options, output
from afterchat.cli.base import Group, ask, run
from afterchat.cli.serving import at_the_server
from afterchat.errors import Refused

if TYPE_CHECKING:
    from afterchat.schemas.workspaces import Invitation


@click.group(cls=Group)
def runner() -> None:
    """Runners: the machines that host workspaces."""


@runner.command("list")
def list_() -> None:
    """List runners, with the executors that each has, and why it lacks the others."""
    run("list_items", {"type": "runner"})


@runner.command()
@click.argument("name")
def enroll(name: str) -> None:
    """Print a token with which a machine of yours becomes a runner. It works once, for ten minutes."""
    question = "Its native commands will have the full rights of your account on that machine. Enrol it?"
    invitation = cast("Invitation", ask("enroll_runner", {"name": name}, question=question))
    invitation.url = at_the_server("/", config.server_url() or None).rstrip("/")
    output.show(invitation)


@runner.command()
@click.option("--url", help="The server's. Needed the first time.")
@click.option("--token", help="From `afterchat runner enroll`. Needed the first time.")
@click.option(
    "--root",
    "roots",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder within which workspaces may be opened. Repeatable, and needed at each start.",
)
@click.option(
    "--executor",
    "offered",
    multiple=True,
    type=click.Choice(options.EXECUTORS),
    help="Offer only this one. Repeatable. Default: all that the machine has.",
)
@click.option("--allow-http", is_flag=True, help="Use plain HTTP beyond loopback, on a network that you trust.")
def start(
    url: str | None, token: str | None, roots: tuple[Path, ...], offered: tuple[str, ...], allow_http: bool
) -> None:
    """Run workspaces on this machine, for a server. It only calls out, and needs no database.

    A native command has no sandbox: it has the full rights of your account.
    """
    if os.name != "posix":
        raise Refused("A runner needs Linux or macOS. On Windows, start it in WSL.")
    from afterchat.runner import remote

    try:
        remote.start(url, token, allow_http, roots, offered or options.EXECUTORS)
    except OSError as error:
        raise Refused(
            f"{error.filename or config.home()} cannot be used: {error.strerror}. Set AFTERCHAT_HOME."
        ) from None


@runner.command()
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give a runner another name. Its grants and workspaces stay."""
    run("rename_runner", {"name": name, "new_name": new_name}, question=f"Rename {name} to {new_name}?")


@runner.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Shut a runner out, and end its workspaces."""
    run("revoke_runner", {"name": name}, question=f"Revoke {name}, and end its workspaces?")
