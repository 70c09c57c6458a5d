import os
import sys
from pathlib import Path

import click

from afterchat import config
from afterchat.cli import options, output
from afterchat.cli.base import Group, ask, is_agent, run
from afterchat.cli.serving import at_the_server
from afterchat.errors import Refused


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
    """Print a token that makes a machine of yours a runner. It works once, for ten minutes."""
    question = "If that machine offers native commands, they have the full rights of your account there. Enrol it?"
    invitation = ask("enroll_runner", {"name": name}, question=question)
    invitation.url = at_the_server("/", config.server_url() or None).rstrip("/")
    output.show(invitation)


@runner.command()
@click.option("--url", help="The server's address. Needed the first time.")
@click.option("--token", help="From `afterchat runner enroll`. Needed the first time.")
@click.option(
    "--root",
    "roots",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Workspaces may be opened within this folder. It does not confine native commands. Repeatable, and needed "
    "at each start.",
)
@click.option(
    "--executor",
    "offered",
    multiple=True,
    type=click.Choice(options.EXECUTORS),
    help="Offer only this one. Repeatable, and remembered. Default: sandbox and container, and native if you agree "
    "at the terminal.",
)
@click.option(
    "--open-port",
    "ports",
    multiple=True,
    type=click.IntRange(1, 65535),
    metavar="N",
    help="A TCP port here that sandboxes and containers may reach. Repeatable, and needed at each start.",
)
@click.option(
    "--host-network",
    is_flag=True,
    help="Let sandboxes and containers share this machine's network, with every service on it.",
)
@click.option("--allow-http", is_flag=True, help="Use plain HTTP beyond loopback, on a network that you trust.")
def start(
    url: str | None,
    token: str | None,
    roots: tuple[Path, ...],
    offered: tuple[str, ...],
    ports: tuple[int, ...],
    host_network: bool,
    allow_http: bool,
) -> None:
    """Host a server's workspaces on this machine. The runner only connects out, and needs no database.

    A native command has no sandbox: it has the full rights of your account, with your home and your login shell's
    environment. So native is offered only if you choose it.

    The first start stores an identity in runner/identity.json in the data folder. For a second runner on one machine,
    set another AFTERCHAT_HOME. SSL_CERT_FILE and the usual proxy variables are used.
    """
    if os.name != "posix":
        raise Refused("A runner needs Linux or macOS. On Windows, start it in WSL.")
    from afterchat.runner import remote
    from afterchat.runner.machine import Reach
    from afterchat.schemas.workspace_settings import MOST_PORTS

    reach = Reach(tuple(sorted(set(ports))), host_network)
    if len(reach.ports) > MOST_PORTS:
        raise Refused(f"At most {MOST_PORTS} ports may be open. Name fewer, or pass --host-network.")
    asking = _wants_native if sys.stdin.isatty() and not is_agent() else None
    try:
        remote.start(url, token, allow_http, roots=roots, named=offered, reach=reach, wants_native=asking)
    except OSError as error:
        path = error.filename or config.home()
        raise Refused(f"{path} cannot be used: {error.strerror}. Set AFTERCHAT_HOME.") from None


def _wants_native() -> bool:
    question = (
        "A native command has no sandbox. It can read and change all that this account can, outside --root too.\n"
        "Offer native commands, besides sandboxes and containers?"
    )
    return click.confirm(question, err=True)


@runner.command()
@click.argument("name")
@click.argument("new_name")
def rename(name: str, new_name: str) -> None:
    """Give a runner another name. Its grants and workspaces stay."""
    run("rename_runner", {"name": name, "new_name": new_name}, question=f"Rename {name} to {new_name}?")


@runner.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a runner, and end its workspaces."""
    run("revoke_runner", {"name": name}, question=f"Revoke {name}, and end its workspaces?")
