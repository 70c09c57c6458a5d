"""What each connected client puts before a chat's first word."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from afterchat.clients import CLIENTS, running
from afterchat.clients.base import Client, Entry
from afterchat.clients.editing.changes import Changes
from afterchat.errors import AfterchatError, Refused
from afterchat.schemas.audit import StartCost

_IMPORT = re.compile(r"(?m)(?:^|\s)@([~\w./-]+)")
_MOST_FILES = 200


def tokens(text: str) -> int:
    """Estimate a text's tokens: one for four characters of ASCII, or for two or three bytes of other scripts."""
    plain = len(text.encode("ascii", "ignore"))
    return round(plain / 4 + (len(text.encode(errors="replace")) - plain) / 4 * 1.2)


def of_all(top: Path) -> Iterator[StartCost]:
    for client in CLIENTS.values():
        with suppress(Refused):  # `doctor` says why.
            for entry in client.entries(Changes(), top)[:1]:
                yield _start_cost(client, entry, top)


def _start_cost(client: Client, entry: Entry, top: Path) -> StartCost:
    try:
        seen = running.as_a_client(entry, top)
    except AfterchatError:
        return StartCost(client=client.name, instruction_files={}, tools=0, briefing=0, total=0, other_servers=[])
    schemas = [{name: tool[name] for name in ("name", "description", "inputSchema")} for tool in seen.tools]
    tools = tokens(json.dumps(schemas, separators=(",", ":")) + seen.instructions)
    briefing = tokens(seen.briefing)
    read = {str(file): tokens(text) for file, text in _instructions(client, top).items()}
    files = Changes()
    ours = {one.name for one in client.entries(files, top)}
    servers: set[str] = set()
    for place in client.places(top):
        tree = files.read(client.servers_file(place))
        servers.update(str(values.get("name", key)) for key, values in tree.items(*client.servers_table(tree, place)))
    return StartCost(
        client=client.name,
        instruction_files=read,
        tools=tools,
        briefing=briefing,
        total=sum(read.values()) + tools + briefing,
        other_servers=sorted(servers - ours),
    )


def _instructions(client: Client, top: Path) -> dict[Path, str]:
    found: dict[Path, str] = {}
    waiting = list(client.read_at_start(top))
    for file in waiting:
        with suppress(Refused, OSError, RuntimeError):
            real = file.expanduser().resolve()
            if real not in found and real.is_file() and len(found) < _MOST_FILES:
                found[real] = Changes().text(real)
                if client.follows_imports:
                    waiting += [real.parent / Path(name).expanduser() for name in _IMPORT.findall(found[real])]
    return found
