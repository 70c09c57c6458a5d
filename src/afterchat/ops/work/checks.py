"""The results that a check of a finish can have."""

from collections.abc import Sequence

from afterchat.domain.vocabulary import some_of
from afterchat.messages import Arg, say
from afterchat.schemas.work import Check
from afterchat.store.models import Run

_MOST_NAMED = 10


def passes(name: str, detail: str) -> Check:
    return Check(name=name, result="pass", detail=detail)


def fails(name: str, detail: str) -> Check:
    return Check(name=name, result="fail", detail=detail)


def unchecked(name: str, detail: str) -> Check:
    return Check(name=name, result="unchecked", detail=detail)


def without_git(name: str, run: Run) -> Check:
    if run.base and not run.worktree:
        fix = say("Pass {}, naming a workspace that has the work.", Arg("workspace"))
        return fails(name, say("the work was done in a workspace. {}", fix))
    if run.base:
        return fails(name, f"the task was started in {run.worktree}, and there is no checkout here. Finish it there.")
    return unchecked(name, "the task was not started in a checkout, so git's facts are absent")


def named(paths: Sequence[str]) -> str:
    return some_of([(path if path.isprintable() else ascii(path))[:150] for path in paths], _MOST_NAMED)


def failed(found: Sequence[Check]) -> list[str]:
    return [check.name for check in found if check.result == "fail"]
