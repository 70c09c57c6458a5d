"""From a client's call of a hook to the answer on standard output."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from afterchat import config
from afterchat.cli.hooks import forms
from afterchat.cli.hooks.call import Hook
from afterchat.errors import AfterchatError

_EVENTS = ("session-start", "prompt", "tool", "subagent-start", "compact", "stop")


def respond(hook: Hook) -> None:
    if hook.event not in _EVENTS:
        _name_the_events(hook.event)
    hook.read_input()
    try:
        with suppress(OSError, ValueError):
            os.chdir(hook.folder)
        text = _text(hook)
    except Exception as error:  # noqa: BLE001
        why = str(error) if isinstance(error, AfterchatError | TimeoutError) else "It failed through a fault."
        advice = "Try its briefing tool, and tell your user if that fails too."
        text = f"Afterchat gave no briefing. {why} {advice}" if hook.event == "session-start" else ""
    try:
        print(json.dumps(forms.answer(hook, text)), flush=True)
    except OSError:  # The client has stopped waiting.
        os._exit(0)
    if threading.active_count() > 1:
        # What is still waiting for input, the store or the server must not hold the client up.
        os._exit(0)


def _name_the_events(given: str | None) -> None:
    fault = f"There is no hook event {given!a}." if given else "No hook event was named."
    with suppress(OSError):
        print(f"{fault} Use one of: {', '.join(_EVENTS)}.", file=sys.stderr, flush=True)


def _text(hook: Hook) -> str:
    if hook.event == "tool":
        from afterchat.cli.hooks import touched

        # Most tools touch no file, and then nothing more is loaded.
        if not (files := touched.files(hook.said("tool_name", "toolName"), hook.input)):
            return ""
    if not _use_settings(hook):
        return ""
    if hook.event in ("session-start", "stop"):
        from afterchat.cli.hooks import start, stop

        return start.text(hook) if hook.event == "session-start" else stop.text(hook)
    from afterchat.cli.hooks import moments

    match hook.event:
        case "prompt":
            return moments.at_a_prompt(hook)
        case "tool":
            return moments.at_files(hook, files)
        case "subagent-start":
            return moments.for_a_subagent(hook)
        case "compact":
            moments.forget(hook)
    return ""


def _use_settings(hook: Hook) -> bool:
    """Load the settings for this folder. Return False if the hook is not wanted here."""
    if hook.borrower and _has_its_own_hooks(hook.borrower, hook.connections):
        return False
    if not hook.connections:
        config.use_settings(hook.settings)
        return True
    from afterchat.local import connections, git

    connection = connections.serving(connections.read(Path(hook.connections)), git.here())
    if not connection or connections.is_harness_turn() or not connection.wants(hook.event or ""):
        return False
    connection.use()
    hook.expects_prompts = connection.wants("prompt")
    return True


def _has_its_own_hooks(client: str, claudes_list: str | None) -> bool:
    from afterchat.local import connections, git

    folder = Path(claudes_list).parent if claudes_list else config.settings_folder()
    found = connections.serving(connections.read(folder / f"{client}.connections.json"), git.here())
    # An early connection of VS Code came with no hooks.
    return found is not None and (client == "cursor" or found.turned_off is not None)
