"""The start of an MCP session, before it is known which store it uses, or whether it uses any.

A client starts its personal entry in every folder. This answers without the SDK or Django, so that costs little where
the client is not connected.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from afterchat import __version__
from afterchat.mcp import offers

Message = dict[str, Any]

# The last revision in which a server may ask for the client's folders.
_REVISION = "2025-11-25"
_ROOTS_ID = "afterchat-roots"
_NO_SUCH_METHOD = -32601
_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


def serve_no_tools() -> None:
    for message in _messages():
        _answer(message)


def serve_by_roots(instructions: str, start: Callable[[list[Path]], "subprocess.Popen[bytes] | None"]) -> None:
    """Ask the client for its folders, and pass the session on to the server that `start` gives for them, if any."""
    held: list[Message] = []
    folders: list[Path] = []
    has_roots = False
    for message in _messages():
        method = message.get("method")
        if method == "initialize":
            has_roots = "roots" in message.get("params", {}).get("capabilities", {})
            held = [message]
            _answer(message, instructions)
        elif not held or method == "ping":
            _answer(message)
        elif method is None and message.get("id") == _ROOTS_ID:
            folders = _folders(message)
            break
        else:
            held.append(message)
            if method == "notifications/initialized":
                if not has_roots:
                    break
                _send({"id": _ROOTS_ID, "method": "roots/list"})
    else:
        return
    if server := start(folders):
        _relay(server, held)
        return
    for message in held[1:]:
        _answer(message)
    serve_no_tools()


def _messages() -> Iterator[Message]:
    for line in sys.stdin.buffer:
        with suppress(ValueError):
            if isinstance(message := json.loads(line), dict):
                yield message


def _send(message: Message) -> None:
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()


def _answer(message: Message, instructions: str = "") -> None:
    if "id" not in message or "method" not in message:
        return
    result: Message
    if message["method"] == "initialize":
        result = {
            "protocolVersion": min(str(message.get("params", {}).get("protocolVersion", _REVISION)), _REVISION),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "afterchat", "version": __version__},
        }
        if instructions:
            # A server may take the session over, and cannot declare anything then.
            result["instructions"] = instructions
            result["capabilities"] |= {"prompts": {}, "completions": {}}
            if offers.has_resources(offers.client_in(message.get("params"))):
                result["capabilities"]["resources"] = {}
    elif str(message["method"]) in _LISTS:
        result = {_LISTS[message["method"]]: []}
    elif message["method"] == "ping":
        result = {}
    else:
        # To `server/discover`, this tells a client to go on with `initialize`.
        why = "Afterchat is not connected in this folder. `afterchat connect CLIENT` connects it."
        _send({"id": message["id"], "error": {"code": _NO_SUCH_METHOD, "message": why}})
        return
    _send({"id": message["id"], "result": result})


def _folders(answer: Message) -> list[Path]:
    folders = []
    for root in answer.get("result", {}).get("roots", []):
        url = urlsplit(root.get("uri", ""))
        path = unquote(url.path)
        if sys.platform == "win32":
            path = f"//{url.netloc}{path}" if url.netloc else path.lstrip("/")
        if url.scheme == "file" and Path(path).is_dir():
            folders.append(Path(path))
    return folders


def _relay(server: "subprocess.Popen[bytes]", held: list[Message]) -> None:
    assert server.stdin and server.stdout
    threading.Thread(target=_pass_requests, args=(server.stdin, held), daemon=True).start()
    # The client has had an answer to its `initialize`.
    server.stdout.readline()
    with suppress(OSError):
        for line in server.stdout:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    # The thread may still be reading standard input, which makes an ordinary exit abort.
    os._exit(server.wait())


def _pass_requests(pipe: IO[bytes], held: list[Message]) -> None:
    with suppress(OSError), pipe:
        for line in chain((json.dumps(message).encode() + b"\n" for message in held), sys.stdin.buffer):
            pipe.write(line)
            pipe.flush()
