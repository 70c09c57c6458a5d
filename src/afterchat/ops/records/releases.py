"""Whether a dispatcher may run a task.

Running a task is running code on the dispatcher's machine. So its orders must come from a person or from an agent with
the grant, or one of those must have released it since. Everyone is judged by the rights that they have now.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from afterchat.ops.core.access import Rights
from afterchat.ops.records import orders
from afterchat.ops.records.orders import Change, Past
from afterchat.store.models import Actor, Record

# A change, with the task or the ancestor that it was made to.
Located = tuple[int, Change]


def unreleased(may: Rights, tasks: Sequence[Record]) -> dict[int, str]:
    """Say why each task that is not released is not."""
    if not tasks:
        return {}
    judge = Judge(may, [task.pk for task in tasks])
    reasons = {task.pk: judge.reason(task.pk) for task in tasks}
    return {pk: reason for pk, reason in reasons.items() if reason}


def sentence(subject: str, reason: str) -> str:
    return f"{subject} {'is' if reason.startswith('part of') else 'was'} {reason}"


def may_release(may: Rights) -> bool:
    return may.is_person or Actor.objects.filter(name=may.caller.actor, dispatches=True).exists()


class Judge:
    def __init__(self, may: Rights, tasks: Collection[int]) -> None:
        self.pasts = orders.pasts(may, tasks)
        self._trusted_since: dict[str, datetime | None] = {}
        named = {one.actor for past in self.pasts.values() for one in past.changes}
        named |= {one.actor for past in self.pasts.values() for one in past.releases}
        for actor in Actor.objects.filter(name__in=named, is_active=True):
            if actor.dispatches or not actor.person_id:
                # A name that is given out again does not vouch for its earlier holder.
                self._trusted_since[actor.name] = None if actor.is_owner else actor.created_at

    def _trusts(self, actor: str, time: datetime) -> bool:
        return actor in self._trusted_since and (self._trusted_since[actor] or time) <= time

    def _has_a_role(self, actor: str, task: int) -> bool:
        """Whether a dispatcher has set this agent to work on the task, or to plan one of its ancestors."""
        past = self.pasts[task]
        if actor in past.roles:
            return True
        while past.parent in self.pasts:
            past = self.pasts[past.parent]
            if actor in past.planners:
                return True
        return False

    def _released_at(self, past: Past) -> int:
        return max((one.number for one in past.releases if self._trusts(one.actor, one.time)), default=0)

    def since_release(self, task: int) -> Iterator[Located]:
        """Yield anyone's changes to the task's orders that no release covers: its own first, then its ancestors'."""
        covered = 0
        here: int | None = task
        while here in self.pasts:
            past = self.pasts[here]
            covered = max(covered, self._released_at(past))
            for change in past.changes:
                if change.number > covered and (here == task or change.reaches_subtasks):
                    yield here, change
            # A release says nothing of a parent that came after it.
            if covered < past.linked_at:
                covered = 0
            here = past.parent

    def untrusted(self, task: int) -> Iterator[Located]:
        for pk, change in self.since_release(task):
            is_trusted = self._has_a_role(change.actor, pk) or self._trusts(change.actor, change.time)
            if change.is_imported or not is_trusted:
                yield pk, change

    def reason(self, task: int) -> str:
        for pk, change in self.untrusted(task):
            return change.words if pk == task else f"part of {self.pasts[pk].ref}, which was {change.words}"
        return ""
