"""Filling in, on the reader's machine, how git has moved since the things that a result tells of."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from afterchat.domain.caller import GitFacts
from afterchat.local import checkouts, code, files, git, landing, objects
from afterchat.local import worktrees as local_worktrees
from afterchat.schemas.recall import Recalled
from afterchat.schemas.records import CodeOut
from afterchat.schemas.runs import LeftBehind, Mark, Movement, RunOut, WorktreeNow
from afterchat.schemas.work import BuiltOn, Here

_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
# Each costs a run of git.
_MOST_LOOKED_AT = 30


def annotate(result: BaseModel, folder: Path, *, worktrees: bool) -> None:
    facts = cache(checkouts.facts)
    parts = list(_parts(result))
    marks = [one for one in parts if isinstance(one, Mark) and one.is_this_repository]
    for mark in sorted(marks, key=lambda one: one.time, reverse=True)[:_MOST_LOOKED_AT]:
        if now := facts(folder):
            mark.movement = _movement(folder, mark, now)
    left = [one.run for one in parts if isinstance(one, LeftBehind)]
    unended = [one for one in parts if isinstance(one, RunOut) and one.state != "ended"] if worktrees else []
    runs = [one for one in (*left, *unended) if _is_on_this_machine(one)]
    for run in runs[:_MOST_LOOKED_AT]:
        there = facts(Path(run.worktree)) if run.worktree and files.exists(Path(run.worktree, ".git")) else None
        run.now = WorktreeNow(exists=True, **vars(there)) if there else WorktreeNow(exists=False)
    if notes := [one for one in parts if isinstance(one, CodeOut) and one.is_this_repository]:
        code.compare(git.worktree(folder) or folder, notes)
    for one in (one for one in parts if isinstance(one, BuiltOn)):
        if one.delivered:
            with suppress(objects.Unreadable):
                one.has_commit = bool(objects.existing(folder, [one.delivered.work.head]))
                one.is_here = landing.is_here(git.top_of(folder), one.delivered.work, one.delivered.landing)
        one.delivered = None
    # The index has every fetched branch, and what one of those says may never have been accepted.
    for commit in (one for one in parts if isinstance(one, Recalled) and one.type == "commit"):
        with suppress(objects.Unreadable):
            commit.is_in_this_branch = objects.is_ancestor(folder, commit.ref, "HEAD")
    for here in (one for one in parts if isinstance(one, Here)):
        here.guide = next((name for name in _GUIDES if files.is_file(Path(here.worktree, name))), None)


def _parts(value: object) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            if isinstance(item, BaseModel | list):
                yield from _parts(item)


def _movement(folder: Path, mark: Mark, now: GitFacts) -> Movement:
    moved = Movement(
        state="exact", branch=now.branch, head=now.head, is_same_worktree=mark.worktree == str(git.top_of(folder))
    )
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


def _is_on_this_machine(run: RunOut) -> bool:
    return run.machine == git.machine() or local_worktrees.is_here(run.worktree, run.worktree_id)
