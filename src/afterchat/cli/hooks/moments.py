"""The three moments at which a chat is told something unasked: a goal, a file, and the start of a subagent."""

import os
from pathlib import Path
from typing import Any

from afterchat import config
from afterchat.cli.hooks import recalling, waiting
from afterchat.cli.hooks.call import Hook
from afterchat.cli.hooks.chats import Chat, short
from afterchat.local import git, own_repository, shells

# What `doctor --probe` looks for, whatever the store holds.
PROBED = "# From Afterchat's memory: nothing, since this is a probe"
# After the store has kept one tool waiting, the next ones go on without asking.
_LEFT_ALONE_S = 30


def at_a_prompt(hook: Hook) -> str:
    from afterchat.cli.hooks import goals

    chat = Chat(hook.chat, hook.subagent)
    goal = goals.of(hook.said("prompt"))
    if not goal or (chat.marked("prompted") and goals.only_goes_on(goal)):
        return ""
    arguments = {"query": goal, "earlier": chat.marked("goal")}
    reply = _ask(hook, chat, _here(), arguments, waiting.SEARCH_S)
    if "AFTERCHAT_PROBE" in os.environ:
        return _text(chat, reply) or PROBED
    if not goals.is_a_greeting(goal):
        chat.mark("prompted")
    for ref in reply.found:
        chat.mark("goal", ref)
    return _text(chat, reply)


def at_files(hook: Hook, files: list[Path]) -> str:
    chat = Chat(hook.chat, hook.subagent)
    here = _here() or own_repository.locate(files[0].parent)
    if not here or chat.has_lately("timed-out", _LEFT_ALONE_S):
        return ""
    told_of = chat.marked("file")
    names = [name for file in files if (name := _in_checkout(here, file)) and short(name) not in told_of]
    if not names:
        return ""
    try:
        reply = _ask(hook, chat, here, {"files": names}, waiting.ANSWER_S)
    except TimeoutError:
        chat.mark("timed-out")
        raise
    # Or each further use of the file would bring three more of its notes.
    for name in names if reply.closing else ():
        chat.mark("file", short(name))
    return _text(chat, reply)


def for_a_subagent(hook: Hook) -> str:
    chat = Chat(hook.chat if hook.subagent else "", hook.subagent)
    return _text(chat, _ask(hook, chat, _here(), {"pinned": True}, waiting.ANSWER_S))


def forget(hook: Hook) -> None:
    Chat(hook.chat, hook.subagent).forget()


def _here() -> git.Location | None:
    return own_repository.locate(git.here())


def _in_checkout(here: git.Location, file: Path) -> str | None:
    """Give the file's absolute path. For one in another worktree, give the path that it has in this one."""
    top = git.top_of(file.parent)
    if str(top) != here.top and own_repository.common_dir(top) == here.git_dir:
        file = here.top / file.relative_to(top)
    return git.printable(str(file)) if file.is_relative_to(here.outer or here.top) else None


def _ask(
    hook: Hook, chat: Chat, here: git.Location | None, arguments: dict[str, Any], patience_s: float
) -> recalling.Reply:
    arguments = arguments | {"known": chat.marked("told"), "peek": "AFTERCHAT_PROBE" in os.environ}
    agent = (hook.agent or config.agent()).strip().lower()
    waiting.within(waiting.START_S, recalling.get_ready)
    reply: recalling.Reply = waiting.within(
        patience_s, lambda: recalling.ask(agent, shells.current(), hook.as_owner, here, arguments)
    )
    return reply


def _text(chat: Chat, reply: recalling.Reply) -> str:
    """Say what no other hook has said meanwhile. It is marked only now, so a hook that was given up loses nothing."""
    blocks = [block for ref, block in reply.blocks.items() if chat.mark("told", ref)]
    return "\n".join([reply.opening, *blocks, *reply.closing]) if blocks else ""
