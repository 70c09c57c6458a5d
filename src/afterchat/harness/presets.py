"""How each known client is started for one turn, with Afterchat's tools as its role's agent.

Only the servers that we add are allowed in advance. Otherwise the client's own settings hold, unless `allow` says more.
"""

import json
import os
import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterchat.clients import gemini
from afterchat.clients.editing.changes import Changes
from afterchat.harness.options import Allowed
from afterchat.system import shell

_START_MS = 60_000


@dataclass
class Turn:
    # What the user wrote after the preset's name.
    more: list[str]
    servers: dict[str, list[str]]
    shell: dict[str, str]
    allow: Allowed
    session: str | None
    budget: float | None
    # The role's own, for as long as the run.
    home: Path
    environment: dict[str, str] = field(default_factory=dict)

    def as_config(self, **each: object) -> dict[str, Any]:
        return {name: {"command": one[0], "args": one[1:], **each} for name, one in self.servers.items()}


def _claude(turn: Turn) -> list[str]:
    turn.environment["MCP_CONNECT_TIMEOUT_MS"] = str(_START_MS)
    settings = {"env": turn.shell, "permissions": {"allow": [f"mcp__{name}" for name in turn.servers]}}
    command = ["claude", *turn.more, "--print", "--output-format", "json", "--settings", json.dumps(settings)]
    if turn.allow == "edits":
        command += ["--permission-mode", "acceptEdits"]
    elif turn.allow == "all":
        command.append("--dangerously-skip-permissions")
    if turn.session:
        command += ["--resume", turn.session]
    if turn.budget is not None:
        command += ["--max-budget-usd", f"{max(turn.budget, 0.01):.2f}"]
    return [*command, "--mcp-config", json.dumps({"mcpServers": turn.as_config(type="stdio", alwaysLoad=True)})]


def _codex(turn: Turn) -> list[str]:
    each = {"omit_tools_from": ["deferred", "code_mode"], "required": True, "startup_timeout_sec": _START_MS // 1000}
    servers = turn.as_config(**each, default_tools_approval_mode="approve")
    settings = {f"mcp_servers.{name}.{key}": value for name, one in servers.items() for key, value in one.items()}
    settings |= {f"shell_environment_policy.set.{name}": value for name, value in turn.shell.items()}
    command = ["codex", "exec", *turn.more, "--json"]
    for key, value in settings.items():
        command += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    if turn.allow == "edits":
        command += ["--sandbox", "workspace-write"]
    elif turn.allow == "all":
        command.append("--dangerously-bypass-approvals-and-sandbox")
    if turn.session:
        command += ["resume", turn.session]
    return [*command, "-"]


def _gemini(turn: Turn) -> list[str]:
    # No flag adds a server. So it gets a home whose settings are the user's and ours, and links to all else in theirs.
    theirs, ours = gemini.home(), turn.home / ".gemini"
    ours.mkdir(parents=True, exist_ok=True)
    for one in theirs.glob("*"):
        if one.name != "settings.json" and not os.path.lexists(ours / one.name):
            (ours / one.name).symlink_to(one)
    files = Changes()
    files.put(ours / "settings.json", files.text(theirs / "settings.json"))
    with files.tree(ours / "settings.json") as settings:
        for name, server in turn.as_config(trust=True).items():
            settings.set(["mcpServers", name], server)
    files.make()
    turn.environment["GEMINI_CLI_HOME"] = str(turn.home)
    command = ["gemini", *turn.more, "--output-format", "json"]
    if mode := {"edits": "auto_edit", "all": "yolo"}.get(turn.allow):
        command += ["--skip-trust", "--approval-mode", mode]
    if turn.session:
        command += ["--resume", turn.session]
    return command


def _opencode(turn: Turn) -> list[str]:
    settings = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
    ours = {name: {"type": "local", "command": one, "timeout": _START_MS} for name, one in turn.servers.items()}
    turn.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings | {"mcp": settings.get("mcp", {}) | ours})
    command = ["opencode", "run", *turn.more, "--format", "json"]
    if turn.allow == "all":
        command.append("--auto")
    if turn.session:
        command += ["--session", turn.session]
    return command


PRESETS: dict[str, Callable[[Turn], list[str]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
# With these, the user has written a whole command, and it is run as it is.
_WHOLE = {"-p", "--print", "--prompt", "exec", "run", "|", "&&", ";", "<"}


def preset_in(command: str) -> tuple[str | None, list[str]]:
    """The preset that a command names, and its arguments. `claude:opus` is short for `claude --model opus`."""
    with suppress(ValueError, IndexError):
        words = shell.words(command)
        name, _, model = words[0].partition(":")
        if name in PRESETS and _WHOLE.isdisjoint(words):
            return name, ["--model", model, *words[1:]] if model else words[1:]
    return None, []


def playwright() -> str:
    """The command that starts Playwright's MCP server."""
    server = ["playwright-mcp"] if shutil.which("playwright-mcp") else ["npx", "--yes", "@playwright/mcp@0.0.86"]
    command = [*server, "--headless", "--isolated"]
    # Chromium does not start as root with its sandbox.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    # Playwright finds Chrome by itself, and no other browser.
    if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
        command += ["--executable-path", chromium]
    return shlex.join(command)
