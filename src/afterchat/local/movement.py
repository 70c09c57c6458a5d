"""Filling in, on the reader's machine, how git has moved since the things that a result tells of."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from afterchat.domain.caller import GitFacts
from afterchat.local import code, git
from afterchat.schemas.records import CodeOut
from afterchat.schemas.runs import Mark, Movement, RunOut, WorktreeNow
from afterchat.schemas.work import Here
from afterchat.system import processes

_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
# Each costs a run of git.
_MOST_LOOKED_AT = 30


def annotate(result: BaseModel, folder: Path, *, worktrees: bool) -> None:
    facts = cache(git.facts)
    parts = list(_parts(result))
    marks = [one for one in parts if isinstance(one, Mark) and one.is_this_repository]
    for mark in sorted(marks, key=lambda one: one.time, reverse=True)[:_MOST_LOOKED_AT]:
        if now := facts(folder):
            mark.movement = _movement(folder, mark, now)
    runs = [one for one in parts if isinstance(one, RunOut) and one.state != "ended" and one.machine == git.machine()]
    for run in runs:
        run.process_is_gone = has_lost_its_process(run)
    for run in runs[:_MOST_LOOKED_AT] if worktrees else ():
        there = facts(Path(run.worktree)) if run.worktree and Path(run.worktree, ".git").exists() else None
        run.now = WorktreeNow(exists=True, **vars(there)) if there else WorktreeNow(exists=False)
    if notes := [one for one in parts if isinstance(one, CodeOut) and one.is_this_repository]:
        code.compare(git.worktree(folder) or folder, notes)
    for here in (one for one in parts if isinstance(one, Here)):
        here.guide = next((name for name in _GUIDES if Path(here.worktree, name).is_file()), None)


def _parts(value: object) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            if isinstance(item, BaseModel | list):
                yield from _parts(item)


def _movement(folder: Path, mark: Mark, now: GitFacts) -> Movement:
    moved = Movement(state="exact", branch=now.branch, head=now.head)
    if mark.head != now.head:
        between = f"{mark.head}...{now.head}" if mark.head else now.head or ""
        counts = git.run(folder, "rev-list", "--left-right", "--count", between, "--") if now.head else None
        if counts is None:
            moved.state = "unknown"
            return moved
        moved.behind, moved.ahead = map(int, counts.split())
        moved.state = "diverged" if moved.behind else "advanced"
    if mark.branch and now.branch and mark.branch != now.branch:
        moved.state = "other_branch"
        further = git.run(folder, "rev-list", "--count", f"{mark.head}..refs/heads/{mark.branch}", "--")
        moved.its_branch_ahead = int(further or 0)
    return moved


def has_lost_its_process(run: RunOut) -> bool:
    return bool(run.pid and run.state != "ended" and run.machine == git.machine() and processes.is_gone(run.pid))
