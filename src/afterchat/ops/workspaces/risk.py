"""Whether a command may run unasked. It catches mistakes, and does not contain a model that means harm."""

import json
import re
import shlex
import subprocess
from typing import Literal, NamedTuple

from afterchat.schemas import limits
from afterchat.schemas.base import UNSTORABLE
from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.store.models import Workspace


class Judgement(NamedTuple):
    verdict: Literal["allow", "ask", "refuse"]
    why: str = ""
    by: Literal["rule", "classifier"] = "rule"


def judge(settings: WorkspaceSettings, workspace: Workspace, actor: str, command: str, stdin: str) -> Judgement:
    """The strictest wins. Input counts too, since `bash` would run it."""
    text = re.sub(r"(?:[ \t]|\\\n)+", " ", f"{command}\n{stdin}")
    matched = {
        verdict: pattern for pattern, verdict in settings.rules.items() if re.search(pattern, text, re.MULTILINE)
    }
    if "refuse" in matched:
        return Judgement("refuse", f"it matches the rule `{matched['refuse']}`")
    said = Judgement("allow")
    if settings.classifier:
        about = {"workspace": workspace.ref, "project": workspace.project_id, "executor": workspace.spec["executor"]}
        names = [one["name"] for one in workspace.bound]
        said = _classified(
            settings.classifier, about | {"actor": actor, "credentials": names, "command": command, "stdin": stdin}
        )
    return Judgement("ask", f"it matches the rule `{matched['ask']}`") if matched and said.verdict == "allow" else said


def _classified(classifier: str, about: dict[str, object]) -> Judgement:
    """One that fails leaves it to a person."""
    try:
        done = subprocess.run(
            shlex.split(classifier),
            input=json.dumps(about).encode(),
            capture_output=True,
            cwd="/",
            timeout=limits.CLASSIFIER_S,
        )
    except subprocess.TimeoutExpired:
        return Judgement("ask", f"the classifier gave no answer in {limits.CLASSIFIER_S} s", "classifier")
    except OSError as error:
        return Judgement("ask", f"the classifier cannot be run ({error.strerror})", "classifier")
    words = UNSTORABLE.sub("", done.stdout[:2000].decode("utf-8-sig", "replace")).split()
    verdict, why = words[0].lower().rstrip(":") if words else "", " ".join(words[1:])[:300].rstrip(".")
    if done.returncode or verdict not in ("allow", "ask", "refuse"):
        return Judgement("ask", "the classifier failed, or did not say allow, ask or refuse", "classifier")
    return Judgement(verdict, f"the classifier says so{': ' * bool(why)}{why}", "classifier")  # type: ignore[arg-type]
