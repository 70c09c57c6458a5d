"""Taking the tasks that were asked for in the order of their dependencies, one lander at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from afterchat.errors import NotFound, Refused
from afterchat.harness import checkouts
from afterchat.harness.run import Desk
from afterchat.landing.beneath import Unmerged
from afterchat.landing.clearing import Clearing
from afterchat.landing.fetching import Fetcher
from afterchat.landing.lander import Lander, require_a_check
from afterchat.landing.moving import MainBranch
from afterchat.landing.trial import Trial
from afterchat.local import main_branch, objects
from afterchat.render import lines
from afterchat.schemas.landing import Candidate, Landed, LandingPlan, Outcome
from afterchat.system import disk
from afterchat.text.plurals import counted

_ON_MAIN = ("landed", "already", "would_land")
_STATES = {"sent_back": "sent back", "waits": "waiting itself", "nothing": "not landed"}
# A parent's result is the first of these that one of its subtasks has.
_WORST_FIRST = ("sent_back", "waits", "would_land", "landed", "already", "nothing")


def land(desk: Desk, tasks: list[str], *, dry_run: bool = False, verify: Sequence[str] = ()) -> Landed:
    """Land these tasks, or with none, all that are done and not merged."""
    common = desk.top / checkouts.run(desk.top, "rev-parse", "--git-common-dir")
    folder = (common / "afterchat-landing").resolve()
    if dry_run:
        return _Queue(desk, _plan(desk, tasks), folder, dry_run=True).run()
    with _turn(desk, folder):
        queue = _Queue(desk, _plan(desk, tasks), folder, dry_run=False, verify=verify)
        try:
            queue.clear_up_after_a_kill()
            return queue.run()
        finally:
            queue.lander.trial.remove()


@contextmanager
def _turn(desk: Desk, folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        desk.watcher.doing("Waiting for another `afterchat land` in this repository")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _plan(desk: Desk, tasks: list[str]) -> LandingPlan:
    plan = cast(LandingPlan, desk.call("plan_landing", tasks=tasks))
    if not plan.is_projects_checkout:
        raise Refused(
            f"This is not a checkout of {plan.project}. Go to one, or bind it: `afterchat init {plan.project}`."
        )
    return plan


def _main(desk: Desk, plan: LandingPlan) -> str:
    main = main_branch.find(desk.top, plan.policy.main_branch)
    if not main.refs:
        fix = f"`afterchat project set {plan.project} --main-branch NAME` names it."
        raise Refused(f"This repository has no {f'branch {main.name}' if main.name else 'main branch'}. {fix}")
    if main.local not in main.refs:
        raise Refused(f"Only a remote has {main.name}, and nothing is ever pushed. Run `git switch {main.name}` first.")
    return main.name


class _Queue:
    def __init__(
        self, desk: Desk, plan: LandingPlan, folder: Path, *, dry_run: bool, verify: Sequence[str] = ()
    ) -> None:
        self.desk, self.plan, self.dry_run = desk, plan, dry_run
        self.notices: list[str] = []
        self.main = MainBranch(desk.top, _main(desk, plan), self.notices.append)
        self.lander = Lander(desk, self.main, Trial(desk.top, folder, desk.say, verify), plan.policy)
        self.clearing = Clearing(desk, self.main.name, self.notices.append)
        self.fetcher = Fetcher(desk, self.main.name, plan.addresses)
        # It names the task in hand. Once that is merged, `--all` would not come back to clear up after it.
        self.in_hand = folder / "task"
        self.outcomes: dict[str, Outcome] = {}
        # The tasks whose commits a dry run lacks. It fetches nothing.
        self.unfetched: set[str] = set()

    def clear_up_after_a_kill(self) -> None:
        self.lander.trial.remove()
        with suppress(FileNotFoundError, NotFound):
            for task in self.desk.call("plan_landing", tasks=[self.in_hand.read_text()], alone=True).candidates:
                if task.settled and task.settled.result == "already":
                    self.clearing.after(task)
        self.in_hand.unlink(missing_ok=True)

    def run(self) -> Landed:
        for task in self.plan.candidates:
            if task.settled:
                self._settle(task, self._with_advice(task.settled))
        pending = [one for one in self.plan.candidates if not one.settled and not one.subtasks]
        # First, since the order depends on whose commits lie beneath whose.
        pending = [one for one in pending if self._fetch(one)]
        self._take(pending)
        # One of them may have fixed a main branch that was red.
        while any(commit != self.main.tip() for commit in self.lander.held_by_red.values()):
            self.lander.held_by_red.clear()
            self._take([one for one in pending if self.outcomes[one.task].result == "waits"])
        parents = {one.task: one for one in self.plan.candidates if one.subtasks}
        for task in parents.values():
            self._follow_subtasks(task, parents)
        return Landed(items=list(self.outcomes.values()), main=self.main.name, notices=[*dict.fromkeys(self.notices)])

    def _with_advice(self, settled: Outcome) -> Outcome:
        if settled.result == "already" and not objects.existing(self.desk.top, [settled.commit]):
            settled.why += " This clone is behind: `git pull` gets it."
        return settled

    def _fetch(self, task: Candidate) -> bool:
        """Whether its commit is here, or could be got. If not, the task is settled."""
        if self.dry_run:
            if not (commit := self.fetcher.here(task)):
                self.unfetched.add(task.task)
            task.head = commit or task.finished_at
            return True
        try:
            task.head = self.fetcher.get(task)
        except Refused as error:
            self._settle(task, Outcome(task=task.task, result="waits", why=str(error)))
            return False
        return True

    def _take(self, tasks: list[Candidate]) -> None:
        pending = {one.task: one for one in tasks}
        for ref in pending:
            self.outcomes.pop(ref, None)
        while pending:
            task, needs = self._next(pending)
            del pending[task.task]
            self._settle(task, self._obstacle(task, needs) or self._land(task))

    def _next(self, pending: dict[str, Candidate]) -> tuple[Candidate, dict[str, str]]:
        """Choose the first that waits for no other of these, and give what it still needs."""
        blocked = []
        for task in pending.values():
            needs = self._needs(task)
            if pending.keys().isdisjoint(needs):
                return task, needs
            blocked.append((task, needs))
        # They wait for each other in a circle. All of them are done and asked for, so it is broken at the oldest.
        outside = [(task, {ref: needs[ref] for ref in needs.keys() - pending.keys()}) for task, needs in blocked]
        return next((one for one in outside if one[1]), outside[0])

    def _unmerged(self, task: Candidate) -> Unmerged:
        supposed = [one.head for one in self.plan.candidates if self._result(one.task) == "would_land"]
        return Unmerged(self.desk.top, task.head, self.plan.lines, [self.main.ref, *supposed])

    def _result(self, ref: str) -> str | None:
        return self.outcomes[ref].result if ref in self.outcomes else None

    def _needs(self, task: Candidate) -> dict[str, str]:
        """The tasks that must land first, each with the words that say why."""
        needs = {}
        beneath = self._unmerged(task).others_under(task)
        for ref, state in (task.after | beneath).items():
            result = self._result(ref)
            if result not in _ON_MAIN:
                tie = "it has unmerged commits of" if ref in beneath else "it builds on"
                is_asked_and_done = state.startswith("done") or result == "sent_back"
                now = _STATES.get(result or "", state) if is_asked_and_done else state
                needs[ref] = f"{tie} {ref}, which is {now}"
        return needs

    def _obstacle(self, task: Candidate, needs: dict[str, str]) -> Outcome | None:
        if needs:
            why = f"{'; '.join(needs.values())}. Land that first."
        else:
            try:
                require_a_check(self.plan)
                return None
            except Refused as error:
                why = str(error)
        return Outcome(task=task.task, result="waits", why=why)

    def _land(self, task: Candidate) -> Outcome:
        if self.dry_run:
            commits = counted(len(self._unmerged(task).history(task.head)), "commit")
            if task.task in self.unfetched:
                commits = "once it is fetched"
            why = f"{lines.commit(task.branch, task.head)}, {commits}, if it merges and passes."
            return Outcome(task=task.task, result="would_land", why=why)
        disk.write_private(self.in_hand, task.task.encode())
        return self.lander.land(task)

    def _settle(self, task: Candidate, outcome: Outcome) -> None:
        self.outcomes[task.task] = outcome
        if not self.dry_run:
            if outcome.result in _ON_MAIN:
                self.clearing.after(task)
            self.in_hand.unlink(missing_ok=True)

    def _follow_subtasks(self, task: Candidate, parents: dict[str, Candidate]) -> Outcome:
        if task.task not in self.outcomes:
            refs = [ref for ref in task.subtasks if ref in parents or ref in self.outcomes]
            theirs = [self.outcomes.get(ref) or self._follow_subtasks(parents[ref], parents) for ref in refs]
            worst = min((one.result for one in theirs), key=_WORST_FIRST.index, default="nothing")
            outcome = Outcome(task=task.task, result=worst, why=f"its work is that of {', '.join(task.subtasks)}.")
            if worst in ("sent_back", "waits"):
                left = [one.task for one in theirs if one.result in ("sent_back", "waits")]
                outcome = Outcome(
                    task=task.task, result="waits", why=f"not all its subtasks landed: {', '.join(left)}."
                )
            elif worst in ("landed", "already"):
                outcome.commit = [one.commit for one in self.outcomes.values() if one in theirs and one.commit][-1]
            self._settle(task, outcome)
        return self.outcomes[task.task]
