"""Who a client's MCP server acts as, so that the client's shell can act as the same agent.

An entry that was written by hand gives its agent, and its store or token. A committed one gives only the agent's name,
since it could name anyone's server. With no entry here, a single connection elsewhere gives the agent. With none at
all, the shell acts as the agent that is named after the client.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterchat import config
from afterchat.clients import CLIENTS
from afterchat.clients.base import OF_THE_STORE, Client, Entry
from afterchat.clients.editing.changes import Changes, is_tracked
from afterchat.errors import Refused
from afterchat.local import connections, git


class Identity(NamedTuple):
    variables: Mapping[str, str] = {}
    # Whether an entry says who it is. If none does, its tools may be another agent than the one named after the client.
    is_known: bool = False
    # Why the shell may not act at all: it has an agent, whose limits a new one would escape.
    refusal: str = ""


def of_shell(name: str, folder: Path) -> Identity:
    client = CLIENTS[name]
    top = git.top_of(folder) if git.common_dir(folder) else folder
    with suppress(Refused):
        for entry in client.entries(Changes(), top)[:1]:
            return _of_entry(client, entry)
    if outer := git.superproject(folder):
        return of_shell(name, outer)
    try:
        elsewhere = connections.read(client.connections_file())
    except Refused:
        elsewhere = []
    files = {one.settings for one in elsewhere}
    if len(files) > 1:
        refusal = (
            f"{client.title} is connected in other repositories, and this folder does not say which agent you are. "
            f"Run this in the repository that you started in, or ask your person to run `afterchat connect {name}`."
        )
        return Identity(refusal=refusal)
    return Identity({"AFTERCHAT_SETTINGS": files.pop()}, is_known=True) if files else Identity()


def _of_entry(client: Client, entry: Entry) -> Identity:
    # The private file names the agent too, and gives way where the shell has chosen another store.
    if entry.settings:
        return Identity({"AFTERCHAT_SETTINGS": str(entry.settings)}, is_known=True)
    store = {}
    if _is_personal(entry) and not (config.server_url() or config.database_url()):
        store = _store_of(entry)
    if entry.command:
        return Identity(store | ({"AFTERCHAT_AGENT": entry.agent} if entry.agent else {}), is_known=True)
    if store:
        return Identity(store, is_known=True)
    return Identity(
        refusal=f"{client.title} reaches Afterchat over HTTP, and {entry.file} has no token that this command may use. "
        "Use the MCP tools, or have your person set AFTERCHAT_URL and AFTERCHAT_TOKEN for this shell."
    )


def _is_personal(entry: Entry) -> bool:
    """Whether the entry is the user's own. A team's could name anyone's server, and no client approves the shell."""
    return entry.place.layer != "project" or bool(git.worktree(entry.place.top) and not is_tracked(entry.file))


def _store_of(entry: Entry) -> dict[str, str]:
    if entry.command:
        values = {name: entry.variables[name] for name in OF_THE_STORE if name in entry.variables}
    elif token := _token_of(entry):
        values = {"AFTERCHAT_URL": entry.url, "AFTERCHAT_TOKEN": token}
    else:
        values = {}
    expanded = {name: os.path.expandvars(value.replace("${env:", "${")) for name, value in values.items()}
    # What is left is a reference that only the client can fill in.
    return {} if any("{" in value for value in expanded.values()) else expanded


def _token_of(entry: Entry) -> str:
    if variable := entry.values.get("bearer_token_env_var"):
        return os.environ.get(str(variable), "")
    headers = entry.values.get("headers") or entry.values.get("http_headers")
    values = {name.lower(): str(value) for name, value in headers.items()} if isinstance(headers, dict) else {}
    return values.get("authorization", "").partition(" ")[2]
