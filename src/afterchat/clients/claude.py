import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterchat.clients.base import SERVER, Client, Entry, Place, Probe, folder, project_key
from afterchat.clients.editing.changes import Changes
from afterchat.clients.launch import Launch
from afterchat.schemas.health import Finding


def _home() -> Path:
    return folder("CLAUDE_CONFIG_DIR", ".claude")


class Claude(Client):
    name, title = "claude", "Claude Code"
    events = {"session-start": "SessionStart", "stop": "Stop"}
    shell_table = ("env",)
    follows_imports = True

    def servers_file(self, place: Place) -> Path:
        return place.pick(".mcp.json", folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")

    def hooks_file(self, place: Place) -> Path:
        return place.pick(".claude/settings.json", _home() / "settings.json")

    shell_file = hooks_file

    def instructions_file(self, place: Place) -> Path:
        # It reads AGENTS.md only where there is no CLAUDE.md, so making one would hide the other.
        there = (name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md") if (place.top / name).exists())
        return place.pick(next(there, "AGENTS.md"), _home() / "CLAUDE.md")

    def read_at_start(self, top: Path) -> list[Path]:
        own = [folder / name for folder in (top, *top.parents) for name in ("CLAUDE.md", "CLAUDE.local.md")]
        memory = _home() / "projects" / re.sub("[^A-Za-z0-9]", "-", str(top)) / "memory" / "MEMORY.md"
        return [*super().read_at_start(top), *own, *sorted(top.glob(".claude/rules/**/*.md")), memory]

    def entry(self, how: Launch) -> dict[str, Any]:
        return {"type": "stdio", **super().entry(how), "alwaysLoad": True}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return [
            *[f"When Claude Code asks, trust this folder and approve its server {SERVER}."]
            * (place.scope == "project"),
            f"It asks before each tool. To allow them all, add mcp__{SERVER} in /permissions.",
        ]

    def entries(self, files: Changes, top: Path) -> list[Entry]:
        # What `claude mcp add` writes by default, which wins over both.
        own = self.servers_file(Place(top, "user"))
        steps = ("projects", project_key(files.read(own), top), self.servers_key)
        return self.entries_in(files, own, "project", *steps) + super().entries(files, top)

    def faults(self, files: Changes, entry: Entry, top: Path) -> Iterator[Finding]:
        if entry.said.get("alwaysLoad") is not True:
            detail = f'the entry in {entry.file} lacks "alwaysLoad": true, so the model is shown only the tools\' names'
            yield self.fail("loading", detail, self.again(entry.scope))
        own = self.servers_file(Place(top, "user"))
        shared = (_home() / "settings.json", top / ".claude/settings.json", top / ".claude/settings.local.json")
        for file, steps in ((own, ("projects", project_key(files.read(own), top))), *((file, ()) for file in shared)):
            tree = files.read(file)
            for key in ("disabledMcpjsonServers", "disabledMcpServers"):
                if isinstance(names := tree.get(*steps, key), list) and entry.name in names:
                    yield self.fail(
                        "approval", f"{key} in {file} turns it off", "Take it out of that list, or enable it in /mcp."
                    )
            denied = tree.get(*steps, "permissions", "deny")
            for rule in (one for one in (denied if isinstance(denied, list) else ()) if isinstance(one, str)):
                if rule.rstrip("_*") in ("mcp", f"mcp__{entry.name}"):
                    yield self.fail("approval", f"permissions.deny in {file} has {rule}", "Take it out of that list.")
            if tree.get(*steps, "disableAllHooks") is True:
                yield self.fail("approval", f"disableAllHooks in {file} stops the start hook", "Remove that setting.")

    def unreadable(self, files: Changes, place: Place) -> Iterator[Finding]:
        try:
            json.loads(files.text(file := self.servers_file(place)) or "{}")
        except ValueError as error:
            detail = f"{file} has a comment or a trailing comma ({error}), so Claude Code ignores all of it"
            yield self.fail("loading", detail, "Make it plain JSON.")

    def probe(self, url: str, scratch: Path, top: Path) -> Probe:
        environment = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "stand-in",
            "ANTHROPIC_AUTH_TOKEN": "",
            **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")},
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It would otherwise load every tool at once for an endpoint that is not Anthropic's, and so pass falsely.
            "ENABLE_TOOL_SEARCH": os.environ.get("ENABLE_TOOL_SEARCH", "true"),
        }
        # The user's own settings can name an endpoint, and only these outrank them.
        settings = json.dumps({"env": environment})
        return Probe(["claude", "-p", "hi", "--no-session-persistence", "--settings", settings], environment)
