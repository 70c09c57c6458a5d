import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

from afterchat import config
from afterchat.cli.base import Command, agent_name, shared

DEFAULT_PORT = 8740


@click.command(cls=Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=DEFAULT_PORT, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one."
)
def serve(host: str, port: int) -> None:
    """Serve MCP and the JSON API over HTTP. Every call needs a token."""
    from afterchat import server
    from afterchat.ops import gateway

    gateway.open_store()
    with server.listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        store = "PostgreSQL" if config.database_url() else config.home()
        click.echo(f"Afterchat is serving at {url} (store: {store}). Ctrl+C stops it.")
        if not server.is_loopback(address):
            click.echo("Other machines can reach it. It speaks plain HTTP, so put HTTPS in front to protect tokens.")
        if _is_first_start():
            click.echo(_first_steps(url))
        with suppress(KeyboardInterrupt):
            server.serve(listener)


def _is_first_start() -> bool:
    """Until a project exists, every start is a first one."""
    from afterchat.ops import gateway
    from afterchat.schemas.caller import OWNER, Caller

    marker = config.home() / "served"
    projects = gateway.call(Caller(OWNER, "cli"), "list_items", {"type": "project", "limit": 1}).model_dump()["total"]
    first = projects == 1 or not marker.exists()
    with suppress(OSError):  # With PostgreSQL, nothing else needs the folder.
        config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        marker.touch()
    return first


def _first_steps(url: str) -> str:
    script = Path(sys.argv[0]).absolute()
    command = shlex.join([sys.executable, "-m", "afterchat"] if script.suffix == ".py" else [str(script)])
    settings = " and ".join(config.store_variables())
    reminder = f"\nGive each of these commands the same {settings} as this one has.\n" if settings else ""
    return f"""
Next, in another terminal:

1. Bind a git repository to a project. In its folder, run:
     {command} init

2. Attach a client there. Any MCP client takes the command `{command} mcp`:
     claude mcp add afterchat -- {command} mcp
     codex mcp add afterchat -- {command} mcp
   Or over HTTP at {url}/mcp, with the header `Authorization: Bearer TOKEN`. This prints a token
   (in a script, add --as-owner):
     {command} agent add NAME --write KEY

3. Say to the model: "Get the Afterchat briefing, then save what we decide today as notes and tasks."
{reminder}"""


@click.command(cls=Command)
def mcp() -> None:
    """Serve MCP on standard input and output, for a client that starts it.

    Without --agent it acts as an agent named after the client, which reads everything, and writes to this
    repository's project and to those that it creates.
    """
    if shared("as_owner"):
        raise click.UsageError("An MCP caller is always an agent. Leave --as-owner out.")
    from afterchat.mcp import stdio

    stdio.serve(agent_name())
