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
    """Tokenizers give about a token for four characters of ASCII, and for two or three bytes of other scripts."""
    plain = len(text.encode("ascii", "ignore"))
    return round(plain / 4 + (len(text.encode(errors="replace")) - plain) / 4 * 1.2)


def of_all(top: Path) -> Iterator[StartCost]:
    for client in CLIENTS.values():
        with suppress(Refused):  # `doctor` says why.
            for entry in client.entries(Changes(), top)[:1]:
                yield _of(client, entry, top)


def _of(client: Client, entry: Entry, top: Path) -> StartCost:
    try:
        seen, files = running.as_a_client(entry, top), Changes()
    except AfterchatError:
        return StartCost(client=client.name, instruction_files={}, tools=0, briefing=0, total=0, other_servers=[])
    schemas = [{name: tool[name] for name in ("name", "description", "inputSchema")} for tool in seen.tools]
    tools, briefing = tokens(json.dumps(schemas, separators=(",", ":")) + seen.instructions), tokens(seen.briefing)
    read = {str(file): tokens(text) for file, text in _instructions(client, top).items()}
    ours = {one.name for one in client.entries(files, top)}
    tables = []
    for place in client.places(top):
        tree = files.read(client.servers_file(place))
        tables.append(tree.items(*client.servers_table(tree, place)))
    others = {str(said.get("name", key)) for table in tables for key, said in table} - ours
    total = sum(read.values()) + tools + briefing
    return StartCost(
        client=client.name,
        instruction_files=read,
        tools=tools,
        briefing=briefing,
        total=total,
        other_servers=sorted(others),
    )


def _instructions(client: Client, top: Path) -> dict[Path, str]:
    found: dict[Path, str] = {}
    waiting = list(client.read_at_start(top))
    for file in waiting:
        with suppress(Refused, OSError, RuntimeError):
            if (real := file.expanduser().resolve()) not in found and real.is_file() and len(found) < _MOST_FILES:
                found[real] = Changes().text(real)
                if client.follows_imports:
                    waiting += [real.parent / Path(name).expanduser() for name in _IMPORT.findall(found[real])]
    return found
