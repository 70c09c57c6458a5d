"""A bare MCP client, whose own time is too small to matter."""

import json
import subprocess
from typing import Any

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Chat:
    def __init__(self, command: list[str], **options: Any) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, text=True, **pipes, **options)
        self.sent = 0
        self.request("initialize", **HELLO)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=self.process.stdin)

    def send(self, method: str, **params: Any) -> None:
        self.sent += 1
        message = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def receive(self) -> dict[str, Any] | None:
        line = self.process.stdout.readline()
        return json.loads(line)["result"] if line.endswith("\n") else None

    def request(self, method: str, **params: Any) -> dict[str, Any]:
        self.send(method, **params)
        return self.receive()

    def call(self, tool: str, **arguments: Any) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result["isError"], result
        return result["content"][0]["text"]

    def __enter__(self) -> "Chat":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
