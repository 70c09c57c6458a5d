"""Requests that are as costly as their limits allow, and a server's peak memory while it answers them. Linux only."""

import base64
import json
import random
import re
from pathlib import Path

from afterchat.schemas.remote import PATH

MB = 1024**2
FACES = ("API", "MCP", "MCP 2026", "own client")
_NEWEST = "2026-07-28"


def send(client, face, operation, arguments):
    """`arguments` is JSON already. Returns the answer's text."""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    if face == "API":
        return client.post(f"/api/{operation}", content=arguments, headers=headers).text
    if face == "own client":
        return client.post(PATH + operation, content=b'{"arguments":%s}\n' % arguments, headers=headers).text
    params = {"name": operation}
    if face == "MCP 2026":
        headers |= {"MCP-Protocol-Version": _NEWEST, "Mcp-Method": "tools/call", "Mcp-Name": operation}
        meta = {"protocolVersion": _NEWEST, "clientCapabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params | {"arguments": None}}
    return client.post("/mcp", content=as_json(call).replace(b"null", arguments), headers=headers).text


def as_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def binary_file(number, size):
    content = base64.b64encode(random.Random(number).randbytes(size))
    return b'{"project":"SHOP","name":"%d.bin","base64":"%s"}' % (number, content)


def repeated(before, unit, after, size=30 * MB):
    return before + unit * (size // len(unit)) + after


def peak_mb(pid):
    """Since it was last asked."""
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak // 1024
