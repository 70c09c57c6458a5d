from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from afterchat.clients.base import Client, Place
from afterchat.clients.launch import Launch


class VSCode(Client):
    name, title = "vscode", "VS Code"
    servers_key = "servers"
    is_always_lazy = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".vscode", user_config_path("Code", appauthor=False, roaming=True) / "User") / "mcp.json"

    def instructions_file(self, place: Place) -> Path | None:
        copilots = place.top / ".github" / "copilot-instructions.md"
        return copilots if place.scope == "project" and copilots.exists() else super().instructions_file(place)

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"type": "stdio", **super().entry(how), "cwd": "${workspaceFolder}"}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return ["Trust the server afterchat when VS Code asks."]
