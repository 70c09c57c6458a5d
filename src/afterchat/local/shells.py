"""Knowing an AI client's shell by the variables that the client sets in it."""

import os
import re
from typing import NamedTuple


class Shell(NamedTuple):
    # As `afterchat connect` names it. Empty for a client that we do not set up.
    client: str
    # As it introduces itself over MCP, so that the shell and an `afterchat mcp` with no --agent are one agent.
    mcp_name: str


_CLAUDE = Shell("claude", "claude-code")
_OPENCODE = Shell("opencode", "opencode")
# Set only for a model's commands, which may well have a terminal. The editors come last: the others run inside them.
_MARKS = {
    "CLAUDE_CODE_CHILD_SESSION": _CLAUDE,
    "CODEX_THREAD_ID": Shell("codex", "codex-mcp-client"),
    "GEMINI_CLI": Shell("gemini", "gemini-cli-mcp-client"),
    "CURSOR_AGENT": Shell("cursor", "cursor-vscode"),
    "COPILOT_AGENT": Shell("vscode", "Visual Studio Code"),
}
# Also set in the person's own terminal, by Claude Code's editor extensions and by OpenCode's app. These two clients
# give a model's commands no terminal.
_MARKS_WITHOUT_A_TERMINAL = {"CLAUDECODE": _CLAUDE, "OPENCODE": _OPENCODE}
# A convention among clients. Its value is the client's name, and then perhaps a version.
_ANY_CLIENT = "AI_AGENT"
_BY_NAME = {"claude-code": _CLAUDE, "github_copilot_vscode_agent": _MARKS["COPILOT_AGENT"]}
VARIABLES = (*_MARKS, *_MARKS_WITHOUT_A_TERMINAL, _ANY_CLIENT)


def current() -> Shell | None:
    """Recognise the client whose shell this is. None for a person's, or for a client that leaves no mark."""
    has_terminal = any(os.isatty(stream) for stream in (0, 1, 2))
    marks = _MARKS if has_terminal else _MARKS | _MARKS_WITHOUT_A_TERMINAL
    for variable, shell in marks.items():
        if _value(variable):
            return shell
    name = re.sub(r"(@|_\d).*", "", _value(_ANY_CLIENT))[:50]
    if not name:
        return None
    return _BY_NAME.get(name) or Shell("", name)


def _value(variable: str) -> str:
    value = os.environ.get(variable, "").strip().lower()
    return "" if value in ("0", "false") else value
