"""Whether a command may run unasked. It catches mistakes, and does not contain a model that means harm."""

import re
import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from afterchat.content import classifier as classifiers
from afterchat.content import masking
from afterchat.domain import limits
from afterchat.ops.workspaces import settings
from afterchat.schemas.runners import Asked
from afterchat.store.models import Workspace
from afterchat.text.controls import UNSTORABLE

_RULES_S = 2


class Judgement(NamedTuple):
    verdict: Literal["allow", "ask", "refuse"]
    why: str = ""
    by: Literal["rule", "classifier"] = "rule"


def judge(workspace: Workspace, actor: str, asked: Asked, secrets: list[bytes]) -> Judgement:
    """Give the strictest verdict of the rules and the classifier. Variables and input count: `bash` would run them."""
    ours = settings.current()
    ruled = _ruled(ours.rules, "\n".join([*map("=".join, asked.env.items()), asked.command, asked.text]))
    if ruled.verdict == "refuse" or not ours.classifier:
        return ruled
    about: dict[str, object] = {"workspace": workspace.ref, "project": workspace.project_id, "actor": actor}
    about |= {"executor": workspace.spec["executor"], "runner": workspace.runner.name}
    about |= {"credentials": [one["name"] for one in workspace.bound], **shown(asked, secrets)}
    said = _classified(ours.classifier, about)
    return ruled if said.verdict == "allow" else said


def shown(asked: Asked, secrets: list[bytes]) -> dict[str, Any]:
    """Give all that a decision is about, without the secrets."""
    env = {name: masked(value, asked, secrets) for name, value in asked.env.items()}
    env |= dict.fromkeys(asked.secret_env, "***")
    return {"command": masked(asked.command, asked, secrets), "stdin": masked(asked.text, asked, secrets), "env": env}


def masked(text: str, asked: Asked, secrets: list[bytes]) -> str:
    """Mask a part of a command, so that it can be stored or shown."""
    set_by_it = [*masking.secrets_in(asked.env), *masking.secrets_in_commands(asked.command)]
    return masking.masked(text, [*secrets, *set_by_it], tokens=True)


def _ruled(rules: Mapping[str, str], text: str) -> Judgement:
    if not rules:
        return Judgement("allow")
    import regex  # Unlike `re`, it can be stopped, and lets other threads go on.

    text = re.sub(r"(?:[ \t]|\\\n)+", " ", text)
    deadline = time.monotonic() + _RULES_S
    for pattern, verdict in sorted(rules.items(), key=lambda rule: rule[1] != "refuse"):
        try:
            left = max(deadline - time.monotonic(), 0.01)
            if regex.search(pattern, text, regex.MULTILINE, timeout=left, concurrent=True):
                return Judgement("refuse" if verdict == "refuse" else "ask", f"it matches the rule `{pattern}`")
        except (TimeoutError, regex.error):
            return Judgement("ask", f"the rule `{pattern}` could not be checked in time")
    return Judgement("allow")


def _classified(classifier: str, about: dict[str, object]) -> Judgement:
    """Ask the classifier. If it fails, a person decides."""
    try:
        done = classifiers.ask(classifier, about)
    except OSError as error:
        return Judgement("ask", f"the classifier cannot be run ({error.strerror})", "classifier")
    if not done:
        return Judgement("ask", f"the classifier gave no answer in {limits.CLASSIFIER_S} s", "classifier")
    exit_code, answer = done
    words = UNSTORABLE.sub("", answer).split()
    verdict = words[0].lower().rstrip(":") if words else ""
    if exit_code or verdict not in ("allow", "ask", "refuse"):
        return Judgement("ask", "the classifier failed, or did not say allow, ask or refuse", "classifier")
    why = " ".join(words[1:])[:300].rstrip(".")
    reason = f"the classifier says so: {why}" if why else "the classifier says so"
    return Judgement(verdict, reason, "classifier")  # type: ignore[arg-type]
