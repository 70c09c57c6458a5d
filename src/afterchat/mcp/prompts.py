"""The daily requests, which a client offers to its user as commands. A model sees one only when it is chosen."""

from typing import NamedTuple

from mcp import types

from afterchat.domain import refs
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid


class _Prompt(NamedTuple):
    title: str
    description: str
    text: str


_PROMPTS = {
    "catch_up": _Prompt(
        "Catch me up",
        "What has changed, what waits for you, and what comes next.",
        "Catch me up. Call Afterchat's briefing, unless this chat has a fresh one, and history for what it leaves "
        "unclear. Tell me briefly, with refs: what was finished and whether it is verified and merged, what was "
        "decided, what is stuck or waits for me, and what is ready next. Change nothing.",
    ),
    "save_decisions": _Prompt(
        "Save what we decided",
        "Keep this chat's decisions, findings and open work for the next chat.",
        "Save what we decided in this chat to Afterchat. First search for what is there already. Write each decision "
        "with its reasons, and each lasting finding or open question, as one note (create_note), passing supersedes "
        "if it outdates another. Write the work that is left as tasks (create_task), with acceptance criteria. Write "
        "for someone who has not seen this chat. Save no secrets, and nothing as decided that was only suggested. "
        "Then list the refs.",
    ),
    "next_task": _Prompt(
        "Work on the next task",
        "Claim the first ready task, do it, and finish it.",
        "Work on the next task. Call Afterchat's start_work with no task, which claims the first ready one, and follow "
        "its runbook. End with finish_work, or with a handover (log_work) if you must stop. Then tell me what came of "
        "it, and what is left for me to do. If no task is ready, tell me why, and do nothing else.",
    ),
}
_PROJECT = types.PromptArgument(
    name="project", title="Project", description="Its key, such as SHOP. By default, this folder's.", required=False
)


def listed() -> types.ListPromptsResult:
    prompts = [
        types.Prompt(name=name, title=one.title, description=one.description, arguments=[_PROJECT])
        for name, one in _PROMPTS.items()
    ]
    return types.ListPromptsResult(prompts=prompts)


def filled_in(name: str, arguments: dict[str, str]) -> types.GetPromptResult:
    if name not in _PROMPTS:
        raise Invalid(f"No prompt is named {quoted(name)}. The prompts are: {', '.join(_PROMPTS)}.")
    text = _PROMPTS[name].text
    if project := arguments.get("project", "").strip():
        if not refs.is_key(project):
            raise Invalid(f"{quoted(project)} is not a project's key. Give one such as SHOP, or none.")
        text += f" The project is {project.upper()}: pass that as project."
    message = types.PromptMessage(role="user", content=types.TextContent(text=text))
    return types.GetPromptResult(description=_PROMPTS[name].description, messages=[message])
