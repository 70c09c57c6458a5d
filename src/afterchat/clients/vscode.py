from pathlib import Path
from typing import Any

from afterchat.clients.base import Place
from afterchat.clients.editing.changes import Changes
from afterchat.clients.flat_hooks import WithFlatHooks
from afterchat.clients.launch import Launch

_FOR_EVERY_CHAT = '---\napplyTo: "**"\n---\n'


class VSCode(WithFlatHooks):
    name, title = "vscode", "VS Code"
    program = "code"
    servers_key = "servers"
    # It has no matchers, so the tool hook runs after every tool.
    events = {
        "session-start": "SessionStart",
        "tool": "PostToolUse",
        "subagent-start": "SubagentStart",
        "compact": "PreCompact",
        "stop": "Stop",
    }
    is_always_lazy = True

    def servers_file(self, place: Place) -> Path:
        from platformdirs import user_config_path

        return place.pick(".vscode", user_config_path("Code", appauthor=False, roaming=True) / "User") / "mcp.json"

    def hooks_file(self, place: Place) -> Path:
        return place.pick(".github", Path.home() / ".copilot") / "hooks" / "afterchat.json"

    def instructions_file(self, place: Place) -> Path:
        copilots = place.top / ".github" / "copilot-instructions.md"
        in_project = ".github/copilot-instructions.md" if copilots.exists() else "AGENTS.md"
        return place.pick(in_project, Path.home() / ".copilot" / "instructions" / "afterchat.instructions.md")

    def add_instructions(self, files: Changes, place: Place) -> None:
        file = self.instructions_file(place)
        files.put(file, files.text(file) or _FOR_EVERY_CHAT)
        super().add_instructions(files, place)

    def remove_instructions(self, files: Changes, file: Path) -> None:
        super().remove_instructions(files, file)
        if files.text(file) == _FOR_EVERY_CHAT:
            files.put(file, "")

    def entry(self, how: Launch) -> dict[str, Any]:
        # It starts the user's servers in the home folder, and has no ${workspaceFolder} for them.
        return {"type": "stdio", "command": how.mcp()[0], "args": [*how.mcp()[1:], "--ask-folder"]}

    def for_the_user(self, place: Place, how: Launch) -> list[str]:
        return ["Trust the server afterchat when VS Code asks."]
