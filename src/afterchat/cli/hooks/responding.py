"""What a client runs as a chat starts and stops. Whatever goes wrong, it answers at once and lets the client go on.

It does not load click, which would be a third of its time.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from afterchat import config
from afterchat.cli import answers, situation
from afterchat.cli.answers import Answer, Form, Request, Who
from afterchat.errors import AfterchatError
from afterchat.local import git, shells

# For the client's input; for Afterchat to load, or to replace a hung warm process; and for the store.
_INPUT_S, _START_S, _ANSWER_S = 0.5, 10, 3
_ASKED_KEPT_S = 30 * 86_400
_FLAGS = ("--client", "--agent", "--settings", "--connections")


class Hook(NamedTuple):
    event: str | None
    client: str = "claude"
    agent: str | None = None
    settings: str | None = None
    connections: str | None = None
    as_owner: bool = False


def as_connect_wrote_it(arguments: list[str]) -> Hook | None:
    """Read a command line of that form. Any other is left to click."""
    if len(arguments) < 2 or len(arguments) % 2 or arguments[0] != "hook" or arguments[1].startswith("-"):
        return None
    given = dict(zip(arguments[2::2], arguments[3::2], strict=True))
    if not set(given) <= set(_FLAGS):
        return None
    client, agent, settings, connections = (given.get(flag) for flag in _FLAGS)
    return Hook(arguments[1], client or "claude", agent, settings, connections)


def respond(hook: Hook) -> None:
    payload = _input()
    try:
        if not hook.connections:
            config.use_settings(hook.settings)
        with suppress(OSError, TypeError, LookupError, ValueError):
            os.chdir(payload.get("cwd") or payload["workspace_roots"][0])
        is_wanted = not hook.connections or _use_connection(Path(hook.connections), hook.event)
        text = _text(hook, payload) if is_wanted else ""
    except Exception as error:  # noqa: BLE001
        why = str(error) if isinstance(error, AfterchatError | TimeoutError) else "It failed through a fault."
        advice = "Try its briefing tool, and tell your user if that fails too."
        text = f"Afterchat gave no briefing. {why} {advice}" if hook.event == "session-start" else ""
    try:
        print(json.dumps(_answer(hook.event, hook.client, text)), flush=True)
    except OSError:  # The client has stopped waiting.
        os._exit(0)
    if threading.active_count() > 1:
        # What is still waiting for input, the store or the server must not hold the client up.
        os._exit(0)


def _use_connection(file: Path, event: str | None) -> bool:
    """Load the settings for this folder. Return False if the hook is not wanted here."""
    from afterchat.local import connections

    connection = connections.serving(connections.read(file), git.here())
    if not connection or connections.is_harness_turn() or (event == "stop" and not connection.stop_hook):
        return False
    connection.use()
    return True


def _text(hook: Hook, payload: dict[str, Any]) -> str:
    if hook.event not in ("session-start", "stop"):
        return ""
    if hook.event == "stop" and (payload.get("stop_hook_active") or payload.get("loop_count")):
        return ""
    _within(_START_S, lambda: answers.get_ready("briefing"))
    return str(_within(_ANSWER_S, lambda: _stop(hook, payload) if hook.event == "stop" else _start(hook)))


def _call(hook: Hook, operation: str, arguments: dict[str, Any], form: Form) -> Answer:
    named = (hook.agent or config.agent()).strip().lower()
    who = Who(consent="as_owner") if hook.as_owner else situation.agent_or_owner(named, shells.current())
    key = os.urandom(16).hex()
    return answers.answer(Request(operation, arguments, who, form, (), is_from_an_unknown_shell=False, key=key))


def _start(hook: Hook) -> str:
    text = _call(hook, "briefing", {"peek": "AFTERCHAT_PROBE" in os.environ}, "model").text
    if hook.client != "cursor":
        return text
    from afterchat.clients.base import INSTRUCTIONS

    # It loads tools lazily, and has no personal instruction file to name them in.
    return f"{text}\n\n{INSTRUCTIONS}"


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    outcome: dict[str, Any] = {}

    def run() -> None:
        try:
            outcome["result"] = work()
        except Exception as error:  # noqa: BLE001
            outcome["error"] = error

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if "result" not in outcome:
        raise outcome.get("error") or TimeoutError(f"The store did not answer in {seconds} seconds.")
    return outcome["result"]


def _input() -> dict[str, Any]:
    with suppress(Exception):
        return {} if sys.stdin.isatty() else dict(json.loads(_within(_INPUT_S, sys.stdin.buffer.read)))
    return {}


def _stop(hook: Hook, payload: dict[str, Any]) -> str:
    briefing = json.loads(_call(hook, "briefing", {"peek": True}, "json").json)
    items = [item for one in briefing["sections"] if one["name"] in ("mine", "handover") for item in one["items"]]
    runs = [item["run"] for item in items if item.get("run")]
    ours = [run for run in runs if run["actor"] == briefing["actor"] and run["state"] == "live"]
    here = git.locate(git.here()) if ours else None
    chat = payload.get("session_id") or payload.get("conversation_id")
    held = [run["task"] for run in ours if run["worktree"] in (None, here and here.top) and _is_new(run, chat)]
    if not held:
        return ""
    return (
        f"You still hold {', '.join(held)} in Afterchat, with no handover. If it is done, call finish_work. If you are "
        "stopping, call log_work with kind=handover, the state and next_action. If you are only waiting for your user, "
        "or another chat holds it, say so and stop. You will not be asked again."
    )


def _is_new(run: dict[str, Any], chat: object) -> bool:
    """Whether this chat has yet to be asked about the claim. From now on, it has been.

    A client stops after every turn, and a claim is asked about only at the first. A hook cannot tell which of an
    agent's chats in this checkout holds it, so each is asked.
    """
    import hashlib

    folder = config.cache_folder() / "asked"
    began = str(datetime.fromisoformat(run["started_at"]))
    mark = folder / hashlib.sha256(ascii([run["task"], began, chat]).encode()).hexdigest()[:32]
    if mark.exists():
        return False
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        if time.time() - old.stat().st_mtime > _ASKED_KEPT_S:
            old.unlink(missing_ok=True)
    mark.touch()
    return True


def _answer(event: str | None, client: str, text: str) -> dict[str, Any]:
    if not text:
        return {}
    if client == "cursor":
        return {"followup_message" if event == "stop" else "additional_context": text}
    if event == "stop":
        return {"decision": "deny" if client == "gemini" else "block", "reason": text}
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}
