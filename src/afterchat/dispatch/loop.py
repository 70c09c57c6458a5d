"""The dispatcher's loop. Each pass reads the queue afresh, so what it does after a kill is what it always does."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from afterchat.dispatch import children, jobs, nights
from afterchat.dispatch.budget import Budget
from afterchat.dispatch.children import Running
from afterchat.dispatch.lander import Lander
from afterchat.dispatch.orders import Orders
from afterchat.dispatch.worker import OUT_OF_DATE, Job
from afterchat.domain import limits, scopes
from afterchat.domain.harness_words import WHY, NightEnding
from afterchat.errors import AfterchatError, Conflict, Forbidden, NotFound, Refused, Unavailable
from afterchat.harness import loop, presets, processes, roles
from afterchat.harness.options import Shift
from afterchat.harness.run import Desk
from afterchat.harness.usage_limits import UsageLimits
from afterchat.render import dispatch as in_words
from afterchat.render import lines
from afterchat.schemas.dispatch import Account, DispatchQueue, Night, Queued
from afterchat.system import disk

_PAUSE_S = 0.05
_LEDGER_S = 1
# For what changes with no event: a date that comes, a claim that lapses, a fetch.
_LOOK_S = 30
# A job that ended without taking its task, for instance since its role is not installed any more.
_RETRY_S = 300
# With --once, for a server that is away. A machine that has just woken has no network yet.
_PATIENCE_S = 600


def has_had_its_budget(desk: Desk, orders: Orders, night_file: Path) -> bool:
    """Whether a service has begun a night with a budget, and cannot go on with that same night."""
    if not (orders.max_cost or orders.max_minutes) or not night_file.exists():
        return False
    return night_file.read_text() != str(nights.to_go_on_with(desk.top, orders.selection))


def dispatch(desk: Desk, orders: Orders, identity: list[str], night_file: Path | None = None) -> Account:
    """Work until the night ends. `identity` has the flags with which a child acts as the same person.

    A service's `night_file` gets the night's number before anything is spent.
    """
    with nights.opened(desk.top, orders.selection) as folder:
        asked = orders.selection.model_dump() | {"key": folder.name, "settings": orders.in_words()}
        dispatcher = Dispatcher(desk, orders, folder, desk.call("start_night", **asked), identity)
        nights.note_number(folder, dispatcher.night.number)
        if night_file:
            disk.write_private(night_file, str(dispatcher.night.number).encode())
        try:
            ending = dispatcher.work()
        except (KeyboardInterrupt, Exception) as error:
            dispatcher.end_children()
            with suppress(AfterchatError):
                cut_off = dispatcher.record("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                desk.say(f"So far: {in_words.tally(cut_off)}. Run the same command to continue.")
            raise
        account = dispatcher.record(ending)
        nights.finish(folder)
        return account


class Dispatcher:
    def __init__(self, desk: Desk, orders: Orders, folder: Path, night: Night, identity: list[str]) -> None:
        self.desk, self.orders, self.folder, self.night, self.identity = desk, orders, folder, night, identity
        self.deadline = night.started_at.timestamp() + 60 * orders.max_minutes if orders.max_minutes else None
        self.limits = UsageLimits(folder / "limits")
        self.lander = Lander(desk, folder, [*identity, *(f"--verify={one}" for one in orders.options.verify)])
        self.running: dict[str, Running] = {}
        # By task. Why the last pass has left it, and the job that has last ended without taking it.
        self.held: dict[str, str] = {}
        self.untaken: dict[str, tuple[Running, float]] = {}
        # What the last pass has found that it waits for.
        self.next_reset: float | None = None
        self.lacks_money = self.was_late = False
        self.mark = self.shown = ""
        # How the night stood when it was last recorded as idle.
        self.recorded: object = None
        # The last events of the killed runs whose processes have been ended.
        self.cleared: set[int] = set()

    def work(self) -> NightEnding:
        # Whoever starts it again may have raised the limit.
        self.limits.clear()
        is_new = self.night.last_at == self.night.started_at
        self.desk.say(f"Dispatching in {self.night.project}{'' if is_new else self._going_on()}. Ctrl+C stops it.")
        away_since = None
        while True:
            try:
                if ending := self._pass():
                    return ending
                away_since = None
            except Unavailable as error:
                away_since = away_since or time.monotonic()
                gives_up = self.orders.once and not self.running and time.monotonic() - away_since > _PATIENCE_S
                if self._is_late() or gives_up:
                    raise
                self.desk.say(f"{error} The dispatcher waits for it.")
            self._wait()

    def _going_on(self) -> str:
        going_on = f", continuing the work that began at {lines.when(self.night.started_at)}"
        if self.orders.max_minutes or self.orders.max_cost:
            return f"{going_on}. The limits of time and cost count from then"
        return going_on

    def _is_late(self) -> bool:
        return self.deadline is not None and time.time() >= self.deadline

    def _pass(self) -> NightEnding | None:
        nights.note_alive(self.folder)
        # Before anything can fail, or a reset that is past would end every wait at once.
        self.next_reset = None
        queue = self._queue()
        if self._take_stock(queue):
            queue = self._queue()
        self.was_late = self._is_late()
        is_ending = queue.is_asked_to_stop or self.was_late
        if not is_ending:
            to_land = self.lander.due(queue.tasks) if self.orders.lands else []
            if to_land and not self.lander.process:
                self.lander.start(to_land)
            self._start_jobs(queue, to_land)
        if queue.is_asked_to_stop:
            self.lander.end()
        if self.running or self.lander.process:
            return None
        if is_ending:
            return "stopped" if queue.is_asked_to_stop else "time"
        if self.next_reset:
            return None
        if self.lacks_money:
            return "cost"
        is_all_closed = all(one.state in ("done", "closed") for one in queue.tasks)
        if self.orders.once or (is_all_closed and not self.orders.selection.ready):
            return "finished"
        self._note_idle(queue)
        return None

    def _note_idle(self, queue: DispatchQueue) -> None:
        """Record that there is nothing to do, unless that is no news. A try that fails as before is none."""
        ours = [one for one in queue.tasks if one.is_of_the_night and one.attempt]
        landed = sum(bool(one.task.merge and one.task.merge.state == "merged") for one in ours)
        last_event = max((one.attempt.last_event for one in ours if one.attempt), default=0)
        standing = (last_event, landed, self._reasons())
        if standing != self.recorded:
            self.desk.say(f"So far: {in_words.tally(self.record(None))}.")
            self.recorded = standing

    def _queue(self) -> DispatchQueue:
        # Before the queue is read, so that no change falls between the two.
        self.mark = self.desk.peek("wait_for_change").mark
        asked = self.orders.selection.model_dump()
        queue: DispatchQueue = self.desk.call("get_dispatch_queue", **asked, night=self.night.number)
        return queue

    def _take_stock(self, queue: DispatchQueue) -> bool:
        """Find the jobs that an earlier dispatcher has left, and the runs whose process is gone. True if one is."""
        found_dead = False
        for one in queue.tasks:
            ref, attempt = one.task.ref, one.attempt
            if ref in self.running or not attempt:
                continue
            # Any command may have recorded the kill, and the run may not be taken again.
            if attempt.stopped == "killed" and attempt.last_event not in self.cleared:
                self.cleared.add(attempt.last_event)
                children.end_leftovers(self.desk, ref, attempt.key)
            if one.state != "running" or not jobs.is_here(self.desk, attempt):
                continue
            try:
                with loop.task_lock(self.desk, ref):
                    found_dead |= self._note_kill(attempt.run, attempt.key, attempt.night)
            except Conflict:
                if attempt.night == self.night.number and (job := Running.adopted(self.folder, ref)):
                    self.running[ref] = job
                    self.desk.say(f"{ref}: its job is still at work.")
        return found_dead

    def _note_kill(self, run: int, key: str, night: int | None) -> bool:
        # It may have stopped in good order since the queue was read.
        if self.desk.peek("get_harness_run", run=run).stopped not in (None, "limit"):
            return False
        processes.end_all(key)
        with suppress(Forbidden):
            self.desk.call("stop_harness", run=run, why="killed", night=night)
            return True
        return False

    def _start_jobs(self, queue: DispatchQueue, to_land: list[str]) -> None:
        self.held = {}
        self.lacks_money = False
        at_work = {one.task.ref for one in queue.tasks if one.state in ("running", "ready")}
        unsettled = {*at_work, *self.running, *to_land, *(self.lander.refs if self.lander.process else ())}
        ready = [one for one in queue.tasks if one.state == "ready" and one.task.ref not in self.running]
        # What is begun is finished first, since its money is spent already.
        for one in sorted(ready, key=lambda one: not one.resumes):
            try:
                # Also when every job is busy, so that the account has these reasons whenever the night ends.
                self._require_no_repeat(one)
                self._require_no_limit(one)
                if len(self.running) >= self.orders.jobs:
                    continue
                job = self._job_for(one, queue, unsettled)
            except (Refused, NotFound) as error:
                # The task may have been deleted since the queue was read. That is no reason to end the others.
                self.held[one.task.ref] = str(error)
                continue
            builder = job.options.builder or ""
            name = roles.label(builder) if presets.preset_in(builder)[0] else "your own command"
            self.desk.say(f"{job.task}: starting {lines.clip(one.task.title, 60)!r} (builder: {name})")
            self.running[job.task] = Running.started(self.folder, job, self.identity)

    def _job_for(self, one: Queued, queue: DispatchQueue, unsettled: set[str]) -> Job:
        builder = self.orders.builder_for(one.task.assignee)
        last_event = one.attempt.last_event if one.attempt else 0
        for other in queue.tasks:
            if other.task.ref in self.running and scopes.overlap(one.scope, other.scope):
                raise jobs.Held(f"its scope overlaps that of {other.task.ref}, which is being worked on")
        wanted = self.orders.options.model_copy(update={"builder": builder})
        share = self._share(queue, builder)
        key, options = jobs.options_for(self.desk, one, wanted, unsettled)
        is_same_run = one.attempt and one.attempt.key == key
        spent = queue.spent.by_run.get(str(one.attempt.run), 0) if one.attempt and is_same_run else 0
        shift = Shift(
            night=self.night.number,
            deadline=self.deadline,
            max_cost=None if share is None else spent + share,
            turn_cost=queue.spent.turn_cost,
            usage_limits=str(self.limits.folder),
        )
        return Job(task=one.task.ref, key=key, last_event=last_event, options=options, shift=shift)

    def _require_no_repeat(self, one: Queued) -> None:
        if one.task.ref in self.untaken:
            ended, at = self.untaken[one.task.ref]
            last_event = one.attempt.last_event if one.attempt else 0
            if ended.job.last_event == last_event and time.time() - at < _RETRY_S:
                raise jobs.Held(f"its job could not start: {children.without_time(ended.log.last_line)}")

    def _require_no_limit(self, one: Queued) -> None:
        attempt = one.attempt
        builder = self.orders.builder_for(one.task.assignee)
        # Both times are the store's, whose clock may differ from ours.
        if attempt and attempt.limited_until and attempt.last_at > self.night.last_at and not attempt.is_retried:
            until = attempt.limited_until.timestamp()
        elif one.resumes:
            until = 0
        else:
            until = min(self.limits.until(command) for command in (builder, self.orders.options.fallback) if command)
        if until > time.time():
            self.next_reset = min(until, self.next_reset or until)
            raise jobs.Held(WHY["limit"])

    def _share(self, queue: DispatchQueue, builder: str) -> float | None:
        if self.orders.max_cost is None:
            return None
        budget = Budget(self.orders.max_cost, queue.spent)
        runs = {one.attempt.key: one.attempt.run for one in queue.tasks if one.attempt}
        promised = [(runs.get(one.job.key), one.job.shift.max_cost or 0) for one in self.running.values()]
        takers = self.orders.jobs - len(self.running)
        if self.orders.once or not self.orders.selection.ready:
            may_come = [one for one in queue.tasks if one.state == "ready" or one.after]
            takers = max(min(takers, sum(one.task.ref not in self.running for one in may_come)), 1)
        share = budget.share(promised, takers)
        if share is None:
            self.lacks_money = True
            raise jobs.Held("what was left of --max-cost would not pay for a turn")
        if self.running and budget.is_blind_to(builder):
            raise jobs.Held("it waits until the cost of a turn is known")
        return share

    def _wait(self) -> None:
        """Show what the children say, until there is a reason for another pass."""
        if (state := self._state()) != self.shown:
            self.shown = state
            self.desk.watcher.doing(state)
        moments = (time.time() + _LOOK_S, self.next_reset, None if self.was_late else self.deadline)
        # By the clock on the wall, which goes on while the machine sleeps.
        until = min(filter(None, moments))
        asked_at = time.monotonic()
        while not self._follow() and time.time() < until:
            time.sleep(_PAUSE_S)
            if time.monotonic() - asked_at > _LEDGER_S:
                asked_at = time.monotonic()
                with suppress(Unavailable):
                    if self.desk.peek("wait_for_change").mark != self.mark:
                        return

    def _state(self) -> str:
        told = [f"working on {', '.join(self.running)}"] if self.running else []
        if self.lander.process:
            told.append("landing")
        if self.next_reset:
            told.append(f"waiting for a usage limit until {lines.when(datetime.fromtimestamp(self.next_reset, UTC))}")
        state = "; ".join(told) or "waiting for work"
        return state[0].upper() + state[1:]

    def _follow(self) -> bool:
        """Show the children's new lines. Returns whether one of them has ended."""
        has_ended = self.lander.follow()
        for ref, one in list(self.running.items()):
            is_over = one.has_ended(self.desk)
            for line in one.log.new_lines():
                line = children.without_time(line).strip()
                self.desk.say(line if line.startswith(ref) else f"{ref}: {line}")
            if is_over:
                has_ended = True
                del self.running[ref]
                status = one.process.returncode if one.process else None
                if status not in (0, OUT_OF_DATE):
                    children.end_leftovers(self.desk, ref, one.job.key)
                    # If it has taken its task, the run's last event is another by now.
                    self.untaken[ref] = one, time.time()
        return has_ended

    def end_children(self) -> None:
        self.lander.end()
        children.end(self.desk, self.running.values())
        self._follow()

    def _reasons(self) -> dict[str, str]:
        reasons = self.held | {ref: why for ref, (why, _) in self.lander.waiting.items()}
        return {ref: why[: limits.STOP_DETAIL_CHARS] for ref, why in list(reasons.items())[: limits.REFS]}

    def record(self, ending: NightEnding | None) -> Account:
        account: Account = self.desk.call("end_night", night=self.night.number, ending=ending, held=self._reasons())
        return account
