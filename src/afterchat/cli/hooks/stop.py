"""Asking once for a handover, when a model ends its turn while it holds a task."""

import json
import time
from datetime import datetime
from typing import Any

from afterchat import config
from afterchat.cli import answers
from afterchat.cli.hooks import start, waiting
from afterchat.cli.hooks.call import Hook
from afterchat.local import git

_ASKED_KEPT_S = 30 * 86_400


def text(hook: Hook) -> str:
    if not _may_go_on(hook):
        return ""
    waiting.within(waiting.START_S, lambda: answers.get_ready("briefing"))
    briefing = json.loads(start.ask_for_briefing(hook, "json", peek=True).json)
    items = [item for one in briefing["sections"] if one["name"] in ("mine", "handover") for item in one["items"]]
    runs = [item["run"] for item in items if item.get("run")]
    ours = [run for run in runs if run["actor"] == briefing["actor"] and run["state"] == "live"]
    here = git.locate(git.here()) if ours else None
    chat = hook.chat or None
    held = [run["task"] for run in ours if run["worktree"] in (None, here and here.top) and _is_new(run, chat)]
    if not held:
        return ""
    return (
        f"You still hold {', '.join(held)} in Afterchat, with no handover. If it is done, call finish_work. If you are "
        "stopping, call log_work with kind=handover, the state and next_action. If you are only waiting for your user, "
        "or another chat holds it, say so and stop. You will not be asked again."
    )


def _may_go_on(hook: Hook) -> bool:
    has_gone_on = hook.input.get("stop_hook_active") or hook.input.get("loop_count")
    # Cursor runs the hook also when its user has stopped the agent, and Vibe also when a subagent ends.
    is_cut_off = hook.said("status") in ("aborted", "error")
    return not (has_gone_on or is_cut_off or hook.said("parent_session_id"))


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
