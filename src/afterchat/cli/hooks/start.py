"""The briefing, as a chat starts and after it is compacted."""

import json
import os
import threading
from contextlib import suppress
from typing import Any

from afterchat import config
from afterchat.cli import answers, situation
from afterchat.cli.answers import Answer, Form, Request, Who
from afterchat.cli.hooks import waiting
from afterchat.cli.hooks.call import Hook
from afterchat.cli.hooks.chats import Chat
from afterchat.local import shells
from afterchat.warm import client, sides

# Opening the model would slow the briefing.
_BRIEFING_FIRST_S = 0.3


def text(hook: Hook) -> str:
    chat = Chat(hook.chat, hook.subagent)
    if hook.said("source") in ("compact", "clear"):
        chat.forget()
    waiting.within(waiting.START_S, lambda: _get_ready(hook.expects_prompts))
    briefing = ask_for_briefing(hook, "model", peek="AFTERCHAT_PROBE" in os.environ)
    for ref in _given_whole(briefing):
        chat.mark("told", ref)
    if (hook.borrower or hook.client) != "cursor":
        return briefing.text
    from afterchat.clients.base import INSTRUCTIONS

    # It loads tools lazily, and has no personal instruction file to name them in.
    return f"{briefing.text}\n\n{INSTRUCTIONS}"


def ask_for_briefing(hook: Hook, form: Form, *, peek: bool) -> Answer:
    named = (hook.agent or config.agent()).strip().lower()
    who = Who(consent="as_owner") if hook.as_owner else situation.agent_or_owner(named, shells.current())
    key = os.urandom(16).hex()
    request = Request("briefing", {"peek": peek}, who, form, (), is_from_an_unknown_shell=False, key=key)
    answer: Answer = waiting.within(waiting.ANSWER_S, lambda: answers.answer(request))
    return answer


@client.in_warm_process
def _get_ready(expects_prompts: bool) -> None:
    answers.load_for("briefing")
    if expects_prompts and sides.caller.get() and not config.server_url():
        # The user is still typing, so the first prompt need not wait for the model.
        opening = threading.Timer(_BRIEFING_FIRST_S, _open_model)
        opening.daemon = True
        opening.start()


def _open_model() -> None:
    from afterchat.search.meaning import provider
    from afterchat.search.meaning.embedder import EmbeddingsUnavailable

    if (source := provider.current()) and not source.is_endpoint:
        with suppress(EmbeddingsUnavailable), source.using():
            pass


def _given_whole(briefing: Answer) -> list[str]:
    """Find the notes of which the text has every word. Of most it has only the title, or a beginning."""
    shown = _on_one_line(briefing.text.replace("\n  > ", " "))
    items = [item for section in json.loads(briefing.json)["sections"] for item in section["items"]]
    return [item["ref"] for item in items if item["type"] == "note" and _is_in(item, shown)]


def _is_in(note: dict[str, Any], shown: str) -> bool:
    return all(_on_one_line(part) in shown for part in (f"{note['ref']} [", note["title"], note["excerpt"]))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
