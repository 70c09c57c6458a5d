"""Who a client's MCP server acts as, so that the client's shell can act as the same agent."""

from contextlib import suppress
from pathlib import Path

from afterchat.clients import CLIENTS
from afterchat.clients.editing.changes import Changes
from afterchat.errors import Refused
from afterchat.local import git


def shell_variables(client: str, folder: Path) -> dict[str, str]:
    """Empty if its settings name no agent, or cannot be read."""
    with suppress(Refused):
        for entry in CLIENTS[client].entries(Changes(), git.worktree(folder) or folder)[:1]:
            # The private file names the agent too, and gives way where the shell has chosen another store.
            if entry.settings:
                return {"AFTERCHAT_SETTINGS": str(entry.settings)}
            if entry.agent:
                return {"AFTERCHAT_AGENT": entry.agent}
    return {}
