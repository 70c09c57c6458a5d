"""One call of a hook: its command line, and what the client has said with it."""

import json
import sys
from contextlib import suppress
from typing import Any

from afterchat.cli.hooks import waiting

_FLAGS = ("--client", "--agent", "--settings", "--connections")


class Hook:
    def __init__(
        self,
        event: str | None,
        client: str = "claude",
        agent: str | None = None,
        settings: str | None = None,
        connections: str | None = None,
        as_owner: bool = False,
    ) -> None:
        self.event = event
        self.client = client
        self.agent = agent
        self.settings = settings
        self.connections = connections
        self.as_owner = as_owner
        self.input: dict[str, Any] = {}
        # Whether `connect` has set up the prompt hook beside this one.
        self.expects_prompts = False

    def read_input(self) -> None:
        with suppress(Exception):
            if not sys.stdin.isatty():
                self.input = dict(json.loads(waiting.within(waiting.INPUT_S, sys.stdin.buffer.read)))

    def said(self, *names: str) -> str:
        """Give the first of these fields that has a text. Clients have their own names for the same thing."""
        return next((value for name in names if isinstance(value := self.input.get(name), str) and value), "")

    @property
    def chat(self) -> str:
        return self.said("session_id", "sessionId", "conversation_id")

    @property
    def subagent(self) -> str:
        return self.said("agent_id", "agentId", "subagent_id")

    @property
    def folder(self) -> str:
        roots = self.input.get("workspace_roots")
        return self.said("cwd") or (str(roots[0]) if roots and isinstance(roots, list) else "")

    @property
    def borrower(self) -> str | None:
        """Name the client that is running Claude Code's hook, as Cursor and VS Code do."""
        if self.client != "claude":
            return None
        if "cursor_version" in self.input:
            return "cursor"
        # Claude Code sends no time. Gemini CLI does, but it reads only its own settings, where `connect` names it.
        return "vscode" if "sessionId" in self.input or (self.connections and "timestamp" in self.input) else None


def as_connect_wrote_it(arguments: list[str]) -> Hook | None:
    """Read a command line of that form. Any other is left to click."""
    if len(arguments) < 2 or len(arguments) % 2 or arguments[0] != "hook" or arguments[1].startswith("-"):
        return None
    given = dict(zip(arguments[2::2], arguments[3::2], strict=True))
    if not set(given) <= set(_FLAGS):
        return None
    client, agent, settings, connections = (given.get(flag) for flag in _FLAGS)
    return Hook(arguments[1], client or "claude", agent, settings, connections)
