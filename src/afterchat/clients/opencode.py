import json
import re
from pathlib import Path
from typing import Any

from afterchat.clients.base import Client, Place, Probe, folder
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch
from afterchat.errors import Refused

_OURS = "// `afterchat connect opencode` writes"
_START = re.compile(r'(?m)^const START = (\["(?:[^"\\]|\\.)*"(?:, "(?:[^"\\]|\\.)*")*\])$')
_QUIET = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")


def _home() -> Path:
    return folder("XDG_CONFIG_HOME", ".config") / "opencode"


class OpenCode(Client):
    """OpenCode has no hooks, so a plugin gives the briefing."""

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
        start = json.dumps(how.hook("session-start", self.name)) if how else ""
        files.put(file, plugin.replace("__START__", start) if how else "")

    def hooks(self, files: Changes, place: Place, event: str) -> list[list[str]] | None:
        if event != "session-start":
            return None
        return [json.loads(command) for command in _START.findall(files.text(self.hooks_file(place)))]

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
