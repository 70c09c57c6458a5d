"""Connecting a client, as a set of changes to its files."""

from pathlib import Path

from afterchat.clients import CLIENTS
from afterchat.clients.base import SERVER, Client, Place
from afterchat.clients.editing.changes import Changes, is_tracked
from afterchat.clients.launch import Launch
from afterchat.errors import Refused

# It names the tools, for the clients that show them only to a model that asks.
INSTRUCTIONS = """\
## Afterchat
Shared memory is the MCP server `afterchat`. If its tools are not in view, look for them by name.
- With no Afterchat briefing in this chat, or after a compaction, call `briefing`. Call `search` before deciding.
- Save decisions with `create_note` and work to do with `create_task`. Claim a task with `start_work`, and end with \
`finish_work` or a `log_work` handover."""


def adding(client: Client, place: Place, how: Launch) -> Changes:
    client.connect(files := Changes(), place, how)
    if file := client.instructions_file(place):
        with files.marked(file) as page:
            page.put(INSTRUCTIONS)
    return files


def removing(client: Client, place: Place) -> Changes:
    client.remove(files := Changes(), place)
    for file in client.files_it_may_have_marked(place):
        if not any(_needs(one, files, place, file) for one in CLIENTS.values()):
            with files.marked(file) as page:
                page.remove()
    return files


def _needs(client: Client, files: Changes, place: Place, file: Path) -> bool:
    try:
        is_connected = bool(client.entries_in(files, client.servers_file(place), place.scope, client.servers_key))
    except Refused:
        return False
    return is_connected and (its := client.instructions_file(place)) is not None and its.resolve() == file.resolve()


def settings_in_use(client: Client, place: Place) -> Path | None:
    entries = client.entries_in(Changes(), client.servers_file(place), place.scope, client.servers_key)
    return entries[0].settings if entries else None


def has_stop_hook(client: Client, place: Place) -> bool:
    return bool(client.hooks(Changes(), place, "stop"))


def notices(client: Client, files: Changes, place: Place, how: Launch) -> list[str]:
    told = client.for_the_user(place, how)
    if how.stop_hook and "stop" not in client.events:
        told.append(f"{client.title} has no stop hook, so none was added.")
    if how.trust and client.name != "gemini":
        told.append("--trust is only for gemini, and changed nothing.")
    told += [f"{fault.detail}. {fault.fix}" for fault in client.unreadable(files, place)]
    if client.is_always_lazy:
        told.append(f"{client.title} shows tools only to a model that looks for them, and no setting changes that.")
    if not client.instructions_file(place):
        told.append(f"It has no instruction file of yours to name them in. Put this in its rules:\n{INSTRUCTIONS}")
    if not (client.shell_table or client.name == "opencode"):
        told.append(f"In its shell the afterchat command acts as you, unless it is given --agent '{how.agent}'.")
    if (first := client.entries(files, place.top)[0]).file != client.servers_file(place) or first.name != SERVER:
        told.append(
            f"Here the entry {first.name} in {first.file} wins over this one. Remove it if you do not mean that."
        )
    ours = dict.fromkeys([client.servers_file(place), client.hooks_file(place)])
    if shared := [str(file) for file in ours if place.scope == "project" and is_tracked(file)]:
        told.append(
            f"git tracks {' and '.join(shared)}. Afterchat puts no secret there, but the paths are this machine's."
        )
    elif place.scope == "project":
        told.append("Its settings name this machine's paths, so keep them out of git. Teammates run this themselves.")
    return told
