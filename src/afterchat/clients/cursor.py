from pathlib import Path
from typing import Any

from afterchat.clients.base import HOOK_TIMEOUT_S, Client, Place
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch


class Cursor(Client):
    name, title = "cursor", "Cursor"
    events = {"session-start": "sessionStart", "stop": "stop"}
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

    def group(self, hook: dict[str, Any]) -> dict[str, Any]:
        return hook

    def set_hooks(self, files: Changes, place: Place, how: Launch | None) -> None:
        with files.tree(self.hooks_file(place)) as tree:
            if how:
                tree.set(["version"], tree.get("version") or 1)
        super().set_hooks(files, place, how)
        with files.tree(self.hooks_file(place)) as tree:
            if tree.data() == {"version": 1}:
                tree.remove("version")

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return ["Enable the server afterchat in Cursor's MCP settings."]
