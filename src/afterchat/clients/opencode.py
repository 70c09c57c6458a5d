import json
import re
from pathlib import Path
from typing import Any

from afterchat.clients.base import Client, Place, Probe, folder
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch
from afterchat.errors import Refused
from afterchat.local.connections import RECALL_HOOKS

_OURS = "// `afterchat connect opencode` writes"
_COMMAND = r'(?m)^const {} = (\["(?:[^"\\]|\\.)*"(?:, "(?:[^"\\]|\\.)*")*\])$'
# The plugin's constant for each event. A subagent gets the whole briefing, as any session does.
_CONSTANTS = {"session-start": "START", "prompt": "PROMPT", "tool": "TOOL"}
_QUIET = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


def _home() -> Path:
    return folder("XDG_CONFIG_HOME", ".config") / "opencode"


class OpenCode(Client):
    """OpenCode has no hooks, so a plugin runs ours."""

    name, title = "opencode", "OpenCode"
    servers_key = "mcp"

    def servers_file(self, place: Place) -> Path:
        usual = place.pick("opencode.json", _home() / "opencode.json")
        commented = usual.with_suffix(".jsonc")
        return commented if commented.exists() else usual

    def hooks_file(self, place: Place) -> Path:
        return place.pick(".opencode", _home()) / "plugins" / "afterchat.js"

    def instructions_file(self, place: Place) -> Path:
        # It falls back on Claude's file, which a new AGENTS.md would hide.
        usual = place.pick("AGENTS.md", _home() / "AGENTS.md")
        claudes = place.pick("CLAUDE.md", Path.home() / ".claude" / "CLAUDE.md")
        return claudes if claudes.exists() and not usual.exists() else usual

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"type": "local", "command": how.mcp(), "enabled": True}

    def set_hooks(self, files: Changes, place: Place, how: Launch | None) -> None:
        file = self.hooks_file(place)
        plugin = Path(__file__).with_name("opencode_plugin.js").read_text()
        if files.text(file) and not files.text(file).startswith(_OURS):
            raise Refused(f"{file} is not Afterchat's own. Nothing was changed. Rename it, and run this again.")
        for event, constant in _CONSTANTS.items():
            command = how.hook(event, self.name) if how and how.wants(event) else None
            plugin = plugin.replace(f"__{constant}__", json.dumps(command))
        files.put(file, plugin if how else "")

    def recalls_at(self) -> list[str]:
        return list(RECALL_HOOKS)

    def hooks(self, files: Changes, place: Place, event: str) -> list[list[str]] | None:
        if event not in _CONSTANTS:
            return None
        commands = re.findall(_COMMAND.format(_CONSTANTS[event]), files.text(self.hooks_file(place)))
        return [json.loads(command) for command in commands]

    def probe(self, url: str, scratch: Path, top: Path) -> Probe:
        options = {"baseURL": f"{url}/v1", "apiKey": "stand-in"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"model": {}}}
        model = "afterchat-probe/model"
        settings = {"provider": {"afterchat-probe": provider}, "enabled_providers": ["afterchat-probe"]}
        environment = {f"OPENCODE_DISABLE_{name}": "1" for name in _QUIET} | {"npm_config_offline": "true"}
        environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(
            settings | {"model": model, "small_model": model, "share": "disabled"}
        )
        return Probe(["opencode", "run", "-m", model, "hi"], environment)
