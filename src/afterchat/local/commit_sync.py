"""Bringing the index of commits level with the caller's repository. `ops/indexing/commits.py` is the other side.

While nothing has changed, that costs one run of git and one read of the store.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Invalid, Unavailable
from afterchat.local import checkouts, commit_log, git, looking
from afterchat.local.context import Store
from afterchat.schemas.commits import AUTHOR_CHARS, LATEST_TIME, SENT_MESSAGE_CHARS, CommitIndexOut, LocalClone

# No batch is begun after this. What is left is read by the next call.
PATIENCE_S = 0.3
_GIT_S, _PATIENT_GIT_S = 2, 600
# So many new tips go ahead of all other commits, whatever their dates.
_TIPS_AHEAD = 20
_FEW = 10
Progress = Callable[[str, int, int], None]


def keep_up(store: Store, caller: Caller, folder: Path, patience_s: float = PATIENCE_S) -> str:
    """Report the newest commits, at least one batch. It never fails, but says why the index is behind, if it is."""
    deadline = time.monotonic() + patience_s
    try:
        for state in _Sync(store, caller, folder, _GIT_S).steps():
            if state.was_busy:
                return "the store is busy or read-only"
            if time.monotonic() > deadline:
                break
    except _MayNotWrite:
        return "you may only read its project"
    except Invalid:  # The server is from before these operations.
        pass
    except (git.Failed, AfterchatError) as error:
        return "git was too slow" if isinstance(error, git.NoAnswer) else str(error).rstrip(".")
    return ""


def complete(store: Store, caller: Caller, folder: Path, progress: Progress, *, afresh: bool) -> list[str]:
    """Report all commits of this checkout, and of the other clones on this machine. Returns what git failed on."""
    try:
        known = cast(CommitIndexOut, store.call(looking.quietly(caller), "get_commit_index", {"folders": True}))
    except Invalid:  # The server is from before this operation.
        return []
    places = [(folder, caller)] if known.project and known.may_write else []
    own = clone_key(git.top_folder(folder)) if places else ""
    places += [(path, its) for key, path, its in others(caller, known.clones) if key != own]
    started_again = set()
    faults = []
    for path, its_caller in places:
        sync = _Sync(store, its_caller, path, _PATIENT_GIT_S)
        try:
            project = sync.ask().project
            if afresh and project not in started_again:
                started_again.add(project)
                _follow(sync.start_again(), progress, "Forgetting commits", sync.ask().commits)
            total = commit_log.count(path, _PATIENT_GIT_S)
            _follow(sync.steps(is_thorough=True), progress, f"Commits of {project}", total)
        except _MayNotWrite:
            continue
        except git.Failed as error:
            faults.append(f"Git cannot read the commits in {path}: {error}")
    return faults


def others(caller: Caller, clones: list[LocalClone]) -> Iterator[tuple[str, Path, Caller]]:
    """Give each of these clones that is on this machine: its key, its folder, and the caller as if it were there."""
    for clone in clones:
        folder = Path(clone.folder)
        if clone.key == clone_key(folder) and git.top_folder(folder) == folder:
            yield clone.key, folder, replace(caller, checkout=checkouts.of(folder, with_facts=False))


def clone_key(top_folder: Path | None) -> str:
    return _digest([git.machine(), git.printable(str(top_folder))])


def reported(one: commit_log.Logged, *, is_shallow: bool) -> dict[str, Any]:
    """Give the fields of a `ReportedCommit`."""
    fields = one._asdict() | {
        "parents": one.parents[: limits.COMMIT_PARENTS],
        "time": min(one.time, LATEST_TIME),
        "committed_at": min(one.committed_at, LATEST_TIME),
        "author": one.author[:AUTHOR_CHARS],
    }
    # To git, the first commit of a shallow clone has added every file.
    return fields | {"paths": {}, "path_count": 0, "is_shallow": True} if is_shallow else fields


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _follow(steps: Iterator[CommitIndexOut], progress: Progress, stage: str, total: int) -> None:
    busy_since = math.inf
    for state in steps:
        busy_since = min(busy_since, time.monotonic()) if state.was_busy else math.inf
        if time.monotonic() - busy_since > limits.LOCK_WAIT_S:
            raise Unavailable("The store is busy, full or read-only, so commits cannot be indexed. Run this again.")
        progress(stage, min(state.commits, total), total)


class _MayNotWrite(Exception):
    """The checkout has commits that the index lacks, and the caller may not add them."""


class _Sync:
    def __init__(self, store: Store, caller: Caller, folder: Path, timeout: float) -> None:
        self.store = store
        self.caller = looking.quietly(caller)
        self.folder = folder
        self.timeout = timeout
        self.top = git.top_folder(folder)
        self.key = clone_key(self.top)

    def ask(self, **arguments: Any) -> CommitIndexOut:
        return cast(CommitIndexOut, self.store.call(self.caller, "get_commit_index", {"clone": self.key, **arguments}))

    def send(self, **arguments: Any) -> CommitIndexOut:
        return cast(CommitIndexOut, self.store.call(self.caller, "index_commits", {"clone": self.key, **arguments}))

    def start_again(self) -> Iterator[CommitIndexOut]:
        yield (state := self.send(afresh=True))
        while state.was_busy or state.has_more_to_remove:
            yield (state := self.send(afresh=state.was_busy))

    def steps(self, *, is_thorough: bool = False) -> Iterator[CommitIndexOut]:
        """Send one batch at a time, until the store lacks nothing that this clone has."""
        state = self.ask()
        if not state.project:
            return
        tips = commit_log.tips(self.folder, self.timeout)
        digest = _digest(sorted(tips))
        is_news = is_thorough or digest != state.digest
        if not (is_news or state.gaps or state.shallow or state.has_more_to_remove):
            return
        new_tips: list[str] = []
        report: dict[str, Any] = {}
        if is_news:
            known = self.ask(among=list(tips), folders=True)
            new_tips = known.unknown
            report = self._report(tips, digest, known)
        if not state.may_write:
            if new_tips:
                raise _MayNotWrite
            return
        yield from self._batches(state, new_tips, report)

    def _report(self, tips: dict[str, int], digest: str, known: CommitIndexOut) -> dict[str, Any]:
        here = [one for one in known.clones if one.project == known.project and one.key == clone_key(Path(one.folder))]
        return {
            "tips": {tip: min(seconds, LATEST_TIME) for tip, seconds in tips.items()},
            "digest": digest,
            "folder": git.printable(str(self.top)),
            "gone": [one.key for one in here if commit_log.is_gone(Path(one.folder))][: limits.CLONES],
        }

    def _batches(self, state: CommitIndexOut, new_tips: list[str], report: dict[str, Any]) -> Iterator[CommitIndexOut]:
        shallow = commit_log.shallow(self.folder)
        # One that the store does not keep, since another worktree has rewritten it meanwhile, is not sent again.
        sent: set[str] = set()
        while True:
            incomplete = [one for one in state.shallow if one not in shallow]
            wanted = [one for one in (*new_tips, *incomplete, *state.gaps) if one not in sent]
            batch = self._read(self._next(wanted, new_tips))
            if not (batch or report or state.has_more_to_remove):
                return
            answer = self.send(commits=[reported(one, is_shallow=one.hash in shallow) for one in batch], **report)
            yield answer
            if not answer.was_busy:
                sent.update(one.hash for one in batch)
                state, new_tips, report = answer, [], {}

    def _next(self, wanted: list[str], new_tips: list[str]) -> list[str]:
        """Choose a batch: the newest that the store lacks, each after a child of it."""
        listed = commit_log.newest(self.folder, wanted, limits.COMMIT_BATCH, self.timeout) if wanted else []
        if not listed:
            return []
        unknown = self.ask(among=listed).unknown
        # Or many short branches would each cost a batch of commits that are known.
        rest = commit_log.existing(self.folder, sorted({*wanted} - {*unknown}), self.timeout)
        return list(dict.fromkeys([*new_tips[:_TIPS_AHEAD], *unknown, *rest]))[: limits.COMMIT_BATCH]

    def _read(self, commits: list[str]) -> list[commit_log.Logged]:
        if not commits:
            return []
        timeout = self.timeout / 2
        with suppress(git.NoAnswer):
            return commit_log.read(self.folder, commits, SENT_MESSAGE_CHARS, timeout)
        # Some commit is very large, and must not hold up all others for good.
        return commit_log.read(self.folder, commits[:_FEW], SENT_MESSAGE_CHARS, timeout, is_in_a_hurry=True)
