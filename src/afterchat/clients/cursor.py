from pathlib import Path
from typing import Any

from afterchat.clients.base import HOOK_TIMEOUT_S, Place
from afterchat.clients.flat_hooks import WithFlatHooks
from afterchat.clients.launch import Launch


class Cursor(WithFlatHooks):
    name, title = "cursor", "Cursor"
    events = {"session-start": "sessionStart", "tool": "postToolUse", "compact": "preCompact", "stop": "stop"}
    matchers = {"tool": "Read|Write|Shell"}
    is_always_lazy = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".cursor", Path.home() / ".cursor") / "mcp.json"

    def hooks_file(self, place: Place) -> Path:
        return self.servers_file(place).with_name("hooks.json")

    def entry(self, how: Launch) -> dict[str, Any]:
        # It does not start a server in the project's folder, and an entry cannot name one.
        return {"type": "stdio", "command": how.mcp()[0], "args": [*how.mcp()[1:], "--folder", "${workspaceFolder}"]}

    def hook(self, command: str) -> dict[str, Any]:
        return {"command": command, "timeout": HOOK_TIMEOUT_S}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return ["Enable the server afterchat in Cursor's MCP settings."]
