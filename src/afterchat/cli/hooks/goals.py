"""The goal that a prompt states, if it states one."""

import re

from afterchat.domain.limits import RECALL_QUERY_CHARS
from afterchat.text.controls import UNSTORABLE

# What a client puts into a prompt by itself, such as the briefing or the news of a finished job.
_TAGS = ("hook_context", "session_context", "system-reminder", "task-notification", "ide_opened_file", "ide_selection")
# In an editor, Codex lists the open files before this line.
_REQUEST = "## My request for Codex:"
_COMMAND = re.compile(r"/([\w:.-]+)(?:\s+|$)")
# Their arguments are no goal. Those of a user's own command, such as /fix, usually are.
_HOUSEKEEPING = ("clear", "compact", "compress", "config", "export", "help", "model", "rename", "resume", "status")
# The request usually stands before a pasted log, and sometimes after it.
_END_CHARS = RECALL_QUERY_CHARS // 4
_MOST_WORDS_OF_A_FOLLOW_UP = 15
_LEAST_GOAL_CHARS = 16
_GOING_ON = re.compile(
    r"(?i)(?:yes|yeah|no|nope|ok|okay|good|great|thanks|hmm|also|and|but|still|again|continue|go (?:on|ahead)|"
    r"try again|that|it|same)\b"
)
_TURNING = re.compile(r"(?i)\b(?:now|next|new|another|different|unrelated|separately|instead|switch)\b")


def of(prompt: str) -> str:
    """Give the text to search for. It is empty if the prompt has none of the user's words."""
    for tag in _TAGS:
        prompt = _without(tag, prompt)
    prompt = prompt.rpartition(_REQUEST)[2].strip()
    if command := _COMMAND.match(prompt):
        prompt = "" if command[1] in _HOUSEKEEPING else prompt[command.end() :]
    if len(prompt) > RECALL_QUERY_CHARS:
        prompt = f"{prompt[: RECALL_QUERY_CHARS - _END_CHARS - 1]}\n{prompt[-_END_CHARS:]}"
    return UNSTORABLE.sub(" ", prompt).strip()


def _without(tag: str, text: str) -> str:
    first, *others = text.split(f"<{tag}>")
    return first + "".join(other.split(f"</{tag}>", 1)[-1] for other in others)


def is_a_greeting(goal: str) -> bool:
    """Whether it is too short for a goal, which is then still to come."""
    return len(goal) < _LEAST_GOAL_CHARS


def only_goes_on(goal: str) -> bool:
    """Whether it is a short reply to what came before. In other languages, only what it finds can tell."""
    is_short = len(goal.split()) <= _MOST_WORDS_OF_A_FOLLOW_UP
    return is_short and bool(_GOING_ON.match(goal)) and not _TURNING.search(goal)
