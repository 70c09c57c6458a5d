"""For a runbook: the work that a task builds on, and what earlier runs have left in other worktrees."""

from collections.abc import Iterator

from afterchat.render import lines, standing, work
from afterchat.schemas.runs import LeftBehind
from afterchat.schemas.work import BuiltOn, Runbook

_MOST_WARNED_OF = 8
_WORDS_CHARS = 500


def warnings(book: Runbook) -> Iterator[str]:
    """Yield what must be known before the first edit."""
    if book.task.waits:
        yield f"It is not ready: {'; '.join(book.task.waits)}. Check that you can work without that."
    found = [*filter(None, map(_missing, book.built_on))]
    yield from found[:_MOST_WARNED_OF]
    if len(found) > _MOST_WARNED_OF:
        yield f"The same goes for {len(found) - _MOST_WARNED_OF} more, which the current state lists."
    yield from filter(None, map(_left_behind, book.left_behind))


def _missing(one: BuiltOn) -> str:
    if one.status == "dropped":
        return f"{one.ref}, which this waited for, was dropped and not done: {lines.clip(one.reason, 300)}"
    if not (merge := one.merge) or merge.is_of_subtasks or one.is_here:
        return ""
    if one.is_here is None:
        return f"The code of {one.ref} is {lines.merge(merge)}. Build on that." if merge.state == "unmerged" else ""
    return f"This checkout lacks the code of {one.ref} ({lines.merge(merge)}). {_how_to_get(one)}"


def _how_to_get(one: BuiltOn) -> str:
    assert one.merge
    if one.merge.reverted:
        return "Find out why before you build on it."
    if one.merge.state == "merged":
        return f"Bring in {lines.clip(one.merge.main or '', 60)} first."
    if not one.is_committed:
        where = f" in {lines.clip(one.run.worktree, 200)}" if one.run and one.run.worktree else ""
        return f"It was left uncommitted{where}."
    if one.has_commit:
        return f"`git merge {(one.merge.head or '')[:12]}` brings it in, and does not count as your change."
    return "This repository lacks that commit too: fetch its branch, or ask for it to be pushed."


def described(one: BuiltOn) -> str:
    rows = [f"- {'blocker' if one.is_blocker else 'builds on'}: {lines.item(one, width=120, tags=False)}"]
    rows.append(standing.sentence(one, _WORDS_CHARS))
    if one.is_here is not None:
        rows.append(f"This checkout {'has' if one.is_here else 'lacks'} its code.")
    elif one.merge and not one.merge.head:
        rows.append("No commit is on record, so it is not known whether this checkout has its code.")
    return "\n  ".join(filter(None, rows))


def _left_behind(left: LeftBehind) -> str:
    run = left.run
    where = f"{run.actor} worked on it in {lines.clip(run.worktree or '', 300)}"
    if not run.now:
        last = f" When last heard it was at {lines.commit(run.branch, run.head)}," if run.head else ""
        known = f"{last} {work.dirty(left.changed, left.changed_count, 20)}." if last else ""
        return (
            f"{where}, on {lines.clip(run.machine or '', 60)}. Uncommitted work there cannot be seen from here.{known}"
        )
    if not run.now.exists:
        return f"{where}, which is gone." if left.changed_count else ""
    at = lines.commit(run.now.branch, run.now.head)
    if not run.now.changed_count:
        return f"{where}, which is at {at} with nothing uncommitted."
    uncommitted = work.dirty(run.now.changed, run.now.changed_count, 20).removeprefix("dirty: ")
    return f"{where}, which is at {at} and has uncommitted work that is not here: {uncommitted}."
