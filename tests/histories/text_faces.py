"""Reading the briefing and the summary as a model does. A reading is a task's ref, and the facts that are shown."""

import re

from afterchat import render
from afterchat.domain.limits import RESULT_CHARS
from tests.histories import cast

_TASK = re.compile(r"(SHOP-\d+) \[(.*?)\] (.*)")
_CLAIM = re.compile(r"(?P<actor>\w+) (?P<outcome>is at work|went silent)")
_DEED = re.compile(r"(?P<outcome>[\w ]+) by (?P<actor>\w+)")
_OUTCOMES = {
    "is at work": "working",
    "went silent": "silent",
    "finished with no change": "no_change",
    "left partial": "partial",
    "left blocked": "blocked",
    "handed over": "handover",
    "closed by hand": "closed",
    "moved to todo": "moved",
    "moved to backlog": "moved",
}
_VERDICTS = {"accepted": "pass", "sent back": "fail", "left to a person": "unobserved"}


def briefing(history):
    text = _read(history, "briefing", peek=True)
    readings = []
    ready = set()
    for section in text.split("\n## ")[1:]:
        for ref, state, remarks, latest in _tasks(section):
            # In another section, a line without that sentence may be a short form.
            if latest or section.startswith("Changed by others"):
                readings.append((ref, _of_the_line(state, remarks) | _of_the_news(remarks, latest)))
            if section.startswith("Ready to start") or "ready to resume" in remarks:
                ready.add(ref)
    told = {ref for ref, facts in readings if "actor" in facts}
    readings += [(task.ref, {"actor": None}) for task in history.tasks if task.worktree and task.ref not in told]
    return readings + [(task.ref, {"offered": task.ref in ready}) for task in history.tasks]


def _of_the_news(remarks, latest):
    if latest:
        # The briefing has no room for anybody's words.
        return {name: value for name, value in _of_the_sentence(latest).items() if not name.endswith("words")}
    mover = found(r"(?:moved to \w+|closed|dropped|deleted) by (\w+)", remarks)
    return {"actor": mover} if mover else {}


def summary(history):
    readings = []
    for ref, state, remarks, latest in _tasks(_read(history, "history", summary=True)):
        is_ready = "ready to resume" in remarks or latest.endswith("; ready to start")
        readings.append((ref, _of_the_line(state, remarks) | _of_the_sentence(latest) | {"ready": is_ready}))
    return readings


def _read(history, operation, **arguments):
    result = history.repository.call(cast.READER, "main", operation, {"project": cast.PROJECT, **arguments})
    return render.text(result, RESULT_CHARS)


def _tasks(text):
    for block in re.split(r"\n(?! )", text):
        if line := _TASK.match(block):
            yield *line.groups(), found(r"(?m)^  [Ll]atest: (.*)", block) or ""


def found(pattern, text):
    match = re.search(pattern, text)
    return match and match[1]


def _of_the_line(state, remarks):
    state, _, assignee = state.removesuffix(", deleted").partition(", @")
    status, _, proof = state.partition(", ")
    return {
        "assignee": assignee,
        "status": status,
        "proof": proof.removeprefix("verified, ").replace(" ", "_") or None,
        "merged": merge_state(remarks),
    }


def merge_state(text):
    return found(r"\b(merged(?= into)|unmerged|(?<=merge )unknown)", text.lower())


def _of_the_sentence(sentence):
    deed, _, rest = sentence.partition("; ")
    match = _CLAIM.match(deed) or _DEED.match(deed)
    review = verdict(rest)
    return {
        "outcome": match and _OUTCOMES.get(match["outcome"], match["outcome"]),
        "actor": match and match["actor"],
        "commit": found(r"@(\w{7})", deed),
        "words": found(r"'(.*)'", deed) or "",
        "review": review,
        "review_words": review and found(r"by [\w, ]+ '(\w+)'", rest),
        "closed_by": found(r"closed by hand by (\w+)", rest),
    }


def verdict(text):
    """Give the reviewer, the result as it stands, and who overruled it."""
    if plain := re.search(r"(accepted|sent back|left to a person) by (\w+)", text):
        return plain[2], _VERDICTS[plain[1]], None
    if overruled := re.search(r"(\w+)'s review was overruled by (\w+), to (\w+)", text):
        return overruled[1], overruled[3], overruled[2]
    return None
