from pathlib import Path
from typing import Any

from afterchat.clients.base import SERVER, Client, Place, folder
from afterchat.clients.editing.tree import Tree
from afterchat.clients.launch import Launch


class Vibe(Client):
    name, title = "vibe", "Mistral Vibe"
    servers_key = "mcp_servers"
    is_always_lazy = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".vibe", folder("VIBE_HOME", ".vibe")) / "config.toml"

    def instructions_file(self, place: Place) -> Path:
        return place.pick("AGENTS.md", folder("VIBE_HOME", ".vibe") / "AGENTS.md")

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"name": SERVER, "transport": "stdio", **super().entry(how)}

    def _at(self, tree: Tree, place: Place) -> list[str | int]:
        """The path of our entry, or of a new one. Vibe's servers are a list."""
        ours = (n for n, values in tree.items(self.servers_key) if values.get("name") == SERVER)
        servers = tree.get(self.servers_key)
        end = len(servers) if isinstance(servers, list) else 0
        return [self.servers_key, next(ours, end)]
