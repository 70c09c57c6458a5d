from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterchat.clients.base import HOOK_TIMEOUT_S, Client, Entry, Place, Probe, folder
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch
from afterchat.errors import Refused

if TYPE_CHECKING:
    from afterchat.schemas.health import Finding

_AUTH = ("security", "auth", "selectedType")
_COPIED = ("settings.json", "trustedFolders.json", "trusted_hooks.json", "mcp-server-enablement.json", "GEMINI.md")


def home() -> Path:
    return folder("GEMINI_CLI_HOME", "") / ".gemini"


class Gemini(Client):
    name, title = "gemini", "Gemini CLI"
    events = {
        "session-start": "SessionStart",
        "prompt": "BeforeAgent",
        "tool": "AfterTool",
        "compact": "PreCompress",
        "stop": "AfterAgent",
    }
    # With the trigger "auto", PreCompress runs before every turn, whether or not the chat is then compressed.
    matchers = {"tool": "^(read_file|read_many_files|write_file|replace|run_shell_command)$", "compact": "manual"}
    follows_imports = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".gemini/settings.json", home() / "settings.json")

    def instructions_file(self, place: Place) -> Path:
        return place.pick("GEMINI.md", home() / "GEMINI.md")

    def entry(self, how: Launch) -> dict[str, Any]:
        return super().entry(how) | ({"trust": True} if how.trust else {})

    def hook(self, command: str) -> dict[str, Any]:
        return super().hook(command) | {"timeout": HOOK_TIMEOUT_S * 1000}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        notices = ["Trust this folder when Gemini CLI asks."]
        if not how.trust:
            notices.append(
                "`gemini -p` hides the tools, unless you connect with --trust, which skips its confirmations."
            )
        notices.append("After Gemini CLI compresses a chat, GEMINI.md tells the model to ask for the briefing again.")
        return notices

    def faults(self, files: Changes, entry: Entry, top: Path) -> Iterator["Finding"]:
        if entry.values.get("trust") is not True:
            detail = f'without "trust": true in {entry.file}, a run with -p is shown none of the tools'
            fix = f"If you accept that it then skips confirmations: {self.again(entry.scope, '--trust')}"
            yield self.warn("loading", detail, fix)
        for file in {self.servers_file(place) for place in self.places(top)}:
            allowed, excluded = (files.read(file).get("mcp", key) for key in ("allowed", "excluded"))
            if (isinstance(allowed, list) and entry.name not in allowed) or entry.name in (excluded or ()):
                yield self.fail("approval", f"mcp.allowed or mcp.excluded in {file} turns it off", "Change that list.")

    def probe(self, url: str, scratch: Path, top: Path) -> Probe:
        """Run on a copy of the user's settings that chooses an API key: a sign-in with Google has a fixed endpoint."""
        files = Changes()
        if files.read(self.servers_file(Place(top, "project"))).get(*_AUTH) not in (None, "gemini-api-key"):
            raise Refused("this project's settings choose a sign-in whose endpoint cannot be replaced")
        for name in _COPIED:
            files.put(scratch / ".gemini" / name, files.text(home() / name))
        with files.tree(scratch / ".gemini" / "settings.json") as settings:
            settings.set(_AUTH, "gemini-api-key")
            settings.set(["privacy", "usageStatisticsEnabled"], False)
            settings.set(["general", "enableAutoUpdate"], False)
        files.make()
        environment = {"GEMINI_API_KEY": "stand-in", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_TELEMETRY_ENABLED": "false"}
        return Probe(["gemini", "-m", "gemini-2.5-pro", "-p", "hi"], environment | {"GEMINI_CLI_HOME": str(scratch)})
