"""A hook's text, in the form that its client reads."""

from typing import Any

from afterchat.cli.hooks.call import Hook

_EVENTS = {
    "session-start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "tool": "PostToolUse",
    "subagent-start": "SubagentStart",
}
_GEMINIS_EVENTS = _EVENTS | {"prompt": "BeforeAgent", "tool": "AfterTool"}
# A user may run the hook at one of these, and the client ignores an answer that names another.
_ALSO = {"prompt": ("BeforeAgent",), "tool": ("PreToolUse", "AfterTool")}


def answer(hook: Hook, text: str) -> dict[str, Any]:
    if not (text and hook.event):
        return {}
    client = hook.borrower or hook.client
    if hook.event == "stop":
        return _going_on(client, text)
    if client == "cursor":
        return {"additional_context": text}
    if client == "vibe":
        return {"hook_specific_output": {"additional_context": text}}
    event = hook.said("hook_event_name")
    if event not in _ALSO.get(hook.event, ()):
        event = (_GEMINIS_EVENTS if client == "gemini" else _EVENTS)[hook.event]
    return _for_an_event(client, event, {"additionalContext": text})


def _for_an_event(client: str, event: str, fields: dict[str, str]) -> dict[str, Any]:
    inside: dict[str, Any] = {"hookSpecificOutput": {"hookEventName": event, **fields}}
    # VS Code's own agent reads them there, and its Copilot agent at the top.
    return inside | fields if client == "vscode" else inside


def _going_on(client: str, text: str) -> dict[str, Any]:
    if client == "cursor":
        return {"followup_message": text}
    if client == "vscode":
        return _for_an_event(client, "Stop", {"decision": "block", "reason": text})
    return {"decision": "deny" if client in ("gemini", "vibe") else "block", "reason": text}
