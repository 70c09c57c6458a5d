"""The MCP server that a client starts."""

import os
from pathlib import Path

import click

from afterchat import config
from afterchat.cli import options
from afterchat.cli.base import Command, agent_name
from afterchat.cli.flags import shared


@click.command(cls=Command)
@options.settings
@options.connections
@click.option(
    "--folder", type=click.Path(exists=True, file_okay=False), help="Work here, and not where it was started."
)
@click.option("--ask-folder", is_flag=True, help="With --connections: ask the client which folder it has open.")
def mcp(settings: str | None, connections: str | None, folder: str | None, ask_folder: bool) -> None:
    """Serve MCP on standard input and output, for a client that starts it.

    Without --agent it acts as an agent named after the client, which reads everything, and writes to this
    repository's project and to those that it creates. With AFTERCHAT_URL it uses that server, as the token's agent.
    """
    if shared("as_owner"):
        raise click.UsageError("An MCP caller is always an agent. Leave --as-owner out.")
    if ask_folder and not connections:
        raise click.UsageError("--ask-folder needs --connections. For a fixed folder, pass --folder.")
    if not connections:
        config.use_settings(settings)
    if folder:
        os.chdir(folder)
    if connections and ask_folder:
        _serve_the_open_folder(Path(connections))
        return
    if connections and not _use_connection(Path(connections)):
        from afterchat.mcp import handshake

        handshake.serve_no_tools()
        return
    from afterchat.mcp import chat

    chat.serve(agent_name())


def _use_connection(file: Path) -> bool:
    from afterchat.local import connections, git

    if connections.is_harness_turn():
        config.use_settings(None)
        return True
    connection = connections.serving(connections.read(file), git.here())
    if connection:
        connection.use()
    return connection is not None


def _serve_the_open_folder(file: Path) -> None:
    import subprocess

    from afterchat.clients import launch
    from afterchat.local import connections, git
    from afterchat.mcp import handshake
    from afterchat.mcp.instructions import INSTRUCTIONS

    def start(folders: list[Path]) -> "subprocess.Popen[bytes] | None":
        for folder in folders or [git.here()]:
            if connections.serving(connections.read(file), folder):
                command = [*launch.program(), "mcp", "--connections", str(file.absolute())]
                return subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return None

    handshake.serve_by_roots(INSTRUCTIONS, start)
