"""Builder and reviewer agree what done means. Each version is a revision of one note, by the one who wrote it."""

import re
from functools import partial
from typing import Any

from afterchat import render
from afterchat.domain.harness_words import Progress
from afterchat.harness.replies import Reply, uncited
from afterchat.harness.roles import Role
from afterchat.harness.run import Run

# An even number, so that where they never agree, the reviewer has the last word.
_MOST_TURNS = 6
_UNOBSERVABLE = re.compile(r"(?im)^\W*UNOBSERVABLE\W*(?:criterion )?([0-9]{1,9})\b.*$")
_AGREED = re.compile(r"(?m)^[\W_]*AGREED[\W_]*$")


def text_of(run: Run, task: str) -> str:
    """The contract as it was agreed, whatever has been done to the note since."""
    steps = run.steps(task, "contract", "proposed", "agreed")
    replies = [run.kept(f"contract-{task}-{turn}") or Reply() for turn in range(len(steps))]
    return _text(replies) if replies else "There is none. The acceptance criteria say what is wanted."


def _agrees(reply: Reply) -> bool:
    """Whether the reply accepts the contract. A long answer with AGREED in it is an amendment."""
    return bool(_AGREED.search(reply.text)) and len(_UNOBSERVABLE.sub("", reply.text)) < 400


def _text(replies: list[Reply]) -> str:
    last = next((one for one in reversed(replies[1:]) if not _agrees(one)), replies[0])
    flags = {found[1]: found[0] for one in replies[1::2] for found in _UNOBSERVABLE.finditer(one.text)}
    return "\n\n".join([_UNOBSERVABLE.sub("", last.text).strip(), *flags.values()])


def agree(run: Run, task: str) -> None:
    while (turn := len(run.steps(task, "contract", "proposed"))) < _MOST_TURNS:
        if run.steps(task, "contract", "agreed"):
            return
        role = run.roles["reviewer" if turn % 2 else "builder"]
        prompt = partial(_prompt, run, task, role, turn)
        with run.only_looking(run.worktree.head()):
            reply = run.turn(f"contract-{task}-{turn}", role, task, "contract", prompt, partial(_what_is_missing, turn))
        replies = [run.kept(f"contract-{task}-{one}") or Reply() for one in range(turn + 1)]
        flagged = [int(number) for number in _UNOBSERVABLE.findall(reply.text)][:200] if turn % 2 else []
        note = _save(run, task, role, uncited(_text(replies)))
        result: Progress = "agreed" if turn and _agrees(reply) else "proposed"
        run.log(task, "contract", result, reply, agent=role.agent, note=note, unobservable=flagged)
        if turn + 1 == _MOST_TURNS and result != "agreed":
            run.desk.say(f"They have not agreed in {_MOST_TURNS} turns, so the reviewer's version holds.")


def _what_is_missing(turn: int, reply: Reply) -> str:
    if _UNOBSERVABLE.sub("", reply.text).strip():
        return ""
    return "Reply with the contract, or with AGREED." if turn else "Reply with the contract."


def _prompt(run: Run, task: str, role: Role, turn: int) -> tuple[str, dict[str, Any]]:
    runbook = render.text(run.desk.call("get_runbook", role.agent, task=task)).rpartition("\n\n## Stop conditions")[0]
    return "amend" if turn else "propose", {"role": role.name, "runbook": runbook, "contract": text_of(run, task)}


def _save(run: Run, task: str, role: Role, text: str) -> str:
    desk = run.desk
    title = f"What done means for {task}, in run {run.record.number}"
    if not (ref := next((link.ref for link in desk.read(task).links if link.title == title), None)):
        # In the archive, so that a night's contracts do not fill the next briefing.
        new = {"project": task.partition("-")[0], "title": title, "body": text, "link": task, "tier": "archive"}
        return str(desk.call("create_note", role.agent, **new, tags="contract").ref)
    return str(desk.call("update_note", role.agent, ref=ref, body=text, if_revision=desk.read(ref).revision).ref)
