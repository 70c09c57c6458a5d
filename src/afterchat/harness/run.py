"""One run while it goes on: its record, its roles, its limits, and a role's turn with its retries."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Protocol

from afterchat import catalog, config
from afterchat.content import masking
from afterchat.domain.caller import OWNER, Caller, Consent
from afterchat.domain.harness_words import Progress, Step, Why
from afterchat.errors import AfterchatError, NeedsConsent, Unavailable
from afterchat.harness import processes, prompts, replies, streams, usage_limits
from afterchat.harness.options import Options, RoleName, Shift
from afterchat.harness.replies import Reply
from afterchat.harness.roles import Role
from afterchat.harness.worktree import Worktree, folder_of
from afterchat.local import checkouts, git
from afterchat.local.calls import Calls
from afterchat.local.context import Store
from afterchat.render import harness as in_words
from afterchat.schemas.harness import HarnessRun, HarnessStep, RunCheck
from afterchat.system import disk, liveness

_HEARTBEAT_S = 60
_CHECK_S = 2
# For a usage limit that names no reset. Together they outlast a window of five hours.
_MOST_LIMIT_WAITS = 15
_LONGEST_LIMIT_WAIT_S = 1800
# A shell's codes for a command that is not there, or may not be run.
_NOT_STARTED = (126, 127)
_STORE_WAITS_S = (1, 5, 15, 60)


class Watcher(Protocol):
    def say(self, text: str) -> None: ...
    def doing(self, text: str) -> None: ...


class Stop(Exception):
    def __init__(self, why: Why, detail: str = "") -> None:
        self.why, self.detail = why, detail


class Limited(Stop):
    """A role has reached its usage limit."""

    def __init__(self, role: RoleName, detail: str = "") -> None:
        super().__init__("limit", detail)
        self.role = role


def _nobody_to_ask(error: NeedsConsent) -> None:
    raise error


@dataclass
class Desk:
    """What runs are started from: the store, the person's checkout, and where progress is shown."""

    store: Store
    top: Path
    watcher: Watcher
    # Gives the person's consent to what the error names, or raises.
    ask_consent: Callable[[NeedsConsent], Consent | None] = _nobody_to_ask

    def caller(self, agent: str | None = None, *, with_facts: bool = True) -> Caller:
        checkout = checkouts.of(git.here(), with_facts=with_facts)
        return Caller(agent or OWNER, "harness", checkout, is_agent=bool(agent), process=liveness.this_process())

    def call(
        self, operation: str, agent: str | None = None, how: dict[str, Any] | None = None, /, **arguments: Any
    ) -> Any:
        """Call an operation as the person or their agent, with retries: hours of work should outlast a restart.

        `how` has further fields of the call's `Context`.
        """
        declared = catalog.find(operation)

        def attempt() -> Any:
            caller = self.caller(agent, with_facts=declared.writes or bool(declared.gathers))
            return Calls(self.store, caller, **how or {}).call(operation, arguments)

        for wait in _STORE_WAITS_S:
            try:
                return attempt()
            except Unavailable as error:
                self.say(f"{error} Trying again in {wait} s.")
                time.sleep(wait)
        return attempt()

    def peek(self, operation: str, **arguments: Any) -> Any:
        """Read as the person, without asking git and without a retry. It is for what is asked every few seconds."""
        return self.store.call(Caller(OWNER, "harness"), operation, arguments)

    def read(self, ref: str, **more: Any) -> Any:
        return self.call("get", refs=[ref], **more).items[0]

    def say(self, text: str) -> None:
        self.watcher.say(text)

    def worktree(self, record: HarnessRun) -> Worktree:
        return Worktree(self.top, record.branch, record.key, self.say)


@dataclass
class Run:
    desk: Desk
    options: Options
    record: HarnessRun
    roles: dict[RoleName, Role]
    shift: Shift | None = None
    # The task that is claimed for the first build already.
    claimed_ahead: str | None = None

    def __post_init__(self) -> None:
        self.folder = folder_of(self.desk.top, self.record.key)
        self.worktree = self.desk.worktree(self.record)
        limits_folder = Path(self.shift.usage_limits) if self.shift else self.folder / "limits"
        self.limits = usage_limits.UsageLimits(limits_folder)
        self.night = self.shift.night if self.shift else None
        self._checked_at = self._heard_at = time.monotonic()

    def steps(self, task: str, step: Step, *results: Progress, number: int | None = None) -> list[HarnessStep]:
        found = (one for one in self.record.steps if (one.task, one.step) == (task, step) and one.result in results)
        return [one for one in found if number in (None, one.round)]

    def log(self, task: str, step: Step, result: Progress, reply: Reply | None = None, **more: Any) -> None:
        spent = reply.model_dump(include={"duration_ms", "cost_usd", "exit_code"}) if reply else {}
        more["night"] = self.night
        self.record = self.desk.call(
            "log_harness_step", run=self.record.number, task=task, step=step, result=result, **spent | more
        )
        told = in_words.step(self.record.steps[-1])
        if result == "started":
            self.desk.watcher.doing(told.removesuffix(": started"))
        else:
            self.desk.say(f"{told}, after {in_words.duration(self.record.steps[-1].duration_ms)}")

    def seconds_left(self) -> float:
        if self.shift and self.shift.deadline:
            return self.shift.deadline - time.time()
        return 60 * (self.options.max_minutes or 10**7) - self.record.duration_ms / 1000

    def _costs_of_the_night(self) -> list[float]:
        return [one.cost_usd for one in self.record.steps if one.cost_usd and one.night == self.night]

    def money_left(self) -> float | None:
        if self.shift and self.shift.max_cost is not None:
            return self.shift.max_cost - sum(self._costs_of_the_night())
        return None if self.options.max_cost is None else self.options.max_cost - (self.record.cost_usd or 0)

    def require_budget(self) -> None:
        if self.seconds_left() <= 0:
            raise Stop("time")
        left = self.money_left()
        if left is None:
            return
        # Most programs cannot be told what is left, so a night begins no turn that would probably cost more.
        needed = 0.0
        if self.shift:
            costs = self._costs_of_the_night()
            needed = self.shift.turn_cost or sum(costs) / (len(costs) or 1)
        if left <= 0 or round(left - needed, 6) < 0:
            raise Stop("cost")

    def require_leave(self, task: str | None = None) -> None:
        """Stop if a person has asked for that, or if the task that is dispatched is not released any more."""
        found = self.desk.call("check_harness_run", run=self.record.number, night=self.night, task=task)
        self._obey(found)
        if found.unreleased:
            raise Stop("unreleased", f"{found.unreleased}.")

    def _obey(self, found: RunCheck) -> None:
        if found.stop:
            raise Stop(found.stop)

    def tick(self) -> None:
        """Call this every second or so during a long step. It raises `Stop` when the step is to be ended."""
        # A step's own time limit stands still while the machine sleeps.
        if self.shift and self.seconds_left() < -_CHECK_S:
            raise Stop("time")
        now = time.monotonic()
        if now - self._checked_at > _CHECK_S:
            self._checked_at = now
            with suppress(AfterchatError):
                self._obey(self.desk.peek("check_harness_run", run=self.record.number, night=self.night))
        if now - self._heard_at > _HEARTBEAT_S and "builder" in self.roles:
            self._heard_at = now
            task = self.record.steps[-1].task if self.record.steps else self.record.task
            with suppress(AfterchatError):  # It keeps the claim alive, if the builder has one.
                builder = self.desk.caller(self.roles["builder"].agent)
                self.desk.store.call(builder, "get_contract", {"task": task, "finishing": True})

    def wait_until(self, moment: float) -> None:
        """Wait by the clock on the wall, which goes on while the machine sleeps."""
        while (left := moment - time.time()) > 0:
            time.sleep(min(left, 1))
            self.tick()

    @contextmanager
    def only_looking(self, commit: str) -> Iterator[None]:
        """Give a step that commit and nothing else, and undo the step's own changes afterwards."""
        self.worktree.keeper.hold(commit)
        try:
            yield
        except (Stop, KeyboardInterrupt, AfterchatError):
            # So that whatever `resume` finds in the worktree is a person's.
            processes.end_all(self.record.key)
            self.worktree.put_back(commit)
            raise
        self.worktree.put_back(commit)

    def secrets(self) -> list[bytes]:
        """The secrets that a role may come across, whether it was given them or not."""
        # The run's own key only looks like one.
        environment = {name: value for name, value in os.environ.items() if name != processes.MARK}
        commands = [role.command for role in self.roles.values()]
        return [
            *masking.secrets_in(environment),
            *masking.secrets_in_commands(*commands, *self.options.verify),
            *masking.secrets_in_env_files(self.desk.top),
            *masking.secrets_in_env_files(self.worktree.path),
        ]

    def masked(self, text: str) -> str:
        return masking.masked(text, self.secrets(), tokens=True)

    def kept(self, name: str) -> Reply | None:
        """The saved reply of a turn that has ended. It is not taken again, even if a kill kept it from the ledger."""
        with suppress(FileNotFoundError):
            reply = Reply.model_validate_json((self.folder / f"{name}.json").read_bytes())
            # It may have been kept by a version that masked less, and the store would refuse it.
            reply.text = self.masked(reply.text)
            return reply
        return None

    def _keep(self, name: str, reply: Reply) -> None:
        disk.write_private(self.folder / f"{name}.json", reply.model_dump_json().encode())

    def turn(
        self,
        name: str,
        role: Role,
        task: str,
        step: Step,
        prompt: Callable[[], tuple[str, dict[str, Any]]],
        what_is_missing: Callable[[Reply], str],
        number: int = 0,
    ) -> Reply:
        """Run a role's turn, with retries while it fails or something is missing. A verdict counts however it ended."""
        if reply := self.kept(name):
            return reply
        trouble = ""
        where: dict[str, Any] = {"round": number, "agent": role.agent}
        for attempt in range(self.options.retries + 1):
            self.require_budget()
            if self.limits.until(role.command):
                raise Limited(role.name)
            if self.shift:
                # Before the prompt too, since making that claims the task and so takes it out of the backlog.
                self.require_leave()
            self.log(task, step, "started", **where)
            template, values = prompt()
            # After the prompt is made, so that no edit can come between this check and what the role is told.
            self.require_leave(task if self.shift else None)
            text = prompts.filled(self.options.prompts[template], task=task, trouble=trouble, **values)
            reply, files = self._attempt(name, role, text, {"TASK": task, "STEP": template, "ROUND": str(number)})
            missing = what_is_missing(reply)
            if not missing and (not reply.failure or step == "review"):
                self._keep(name, reply)
                return reply
            failure = reply.failure or "no_answer"
            self.log(task, step, failure, reply, **where)
            trouble = (
                f"An earlier attempt at this turn failed ({failure}), and what it did may still be there. {missing}"
            )
            why = (reply.error or "It printed nothing.") if reply.failure else missing
            why = " ".join(why.split())[-300:]
            self.desk.say(f"  {why.removesuffix('.')}. Its output is in {files}.")
            if reply.is_usage_limit:
                self._note_limit(role, reply)
                raise Limited(role.name, why)
            if reply.exit_code in _NOT_STARTED:
                self.desk.say(f"Its command is run in {self.worktree.path}.")
                raise self._failed(role, "could not be started", why)
            self.require_budget()
            if failure in ("rate_limit", "crash") and attempt < self.options.retries and self.options.retry_wait:
                wait = self.options.retry_wait * (4**attempt if failure == "rate_limit" else 1 / 12)
                self.desk.watcher.doing(f"Waiting {in_words.duration(round(wait * 1000))} before another attempt")
                self.wait_until(time.time() + min(wait, self.seconds_left()))
        raise self._failed(role, "failed at each attempt", why)

    def _failed(self, role: Role, how: str, error: str) -> Stop:
        if not self.shift:
            self.desk.say(f"`resume --{role.name}` takes another {role.name}.")
        return Stop("failed", f"The {role.name} {how}: {error}")

    def _note_limit(self, role: Role, reply: Reply) -> None:
        ended = [one for one in self.record.steps if one.result != "started"]
        in_a_row = len(list(takewhile(lambda one: one.result == "rate_limit", reversed(ended))))
        if in_a_row % _MOST_LIMIT_WAITS == 0:
            raise self._failed(role, f"was still limited after {in_a_row} attempts", reply.error[-300:])
        reset = usage_limits.reset_of(reply.error, datetime.now(UTC), config.time_zone())
        guess = min(self.options.retry_wait * 4 ** (in_a_row % _MOST_LIMIT_WAITS - 1), _LONGEST_LIMIT_WAIT_S)
        self.limits.note(role.command, reset.timestamp() if reset else time.time() + guess)

    def _attempt(self, name: str, role: Role, prompt: str, told: dict[str, str]) -> tuple[Reply, Path]:
        files = self.folder / f"{name}-{self.record.steps[-1].number}"
        files.mkdir(exist_ok=True)
        continues = role.name == "builder" and self.options.context == "continued"
        # Another program cannot take up this one's conversation.
        thread = "conversation-of-fallback" if role.name in self.options.falling_back else "conversation"
        before = self.kept(thread) if continues else None
        counted = (before.cost_usd or 0) if before and before.session and role.counts_whole_conversation else 0
        # Claude Code reports the whole conversation's cost, but holds only the new spending to its budget.
        command, environment = role.start(self.options, files, before.session if before else None, self.money_left())
        conversation = uuid.UUID(self.record.key) if continues else uuid.uuid4()
        told |= {"ROLE": role.name, "CONVERSATION": str(conversation), "KEY": self.record.key}
        environment |= {f"AFTERCHAT_HARNESS_{key}": value for key, value in told.items()}
        environment["PWD"] = str(self.worktree.path)
        start = time.monotonic()
        seconds = min(60 * self.options.role_minutes, self.seconds_left())
        secrets = self.secrets()
        with streams.opened(files, prompt.strip() + "\n", secrets) as opened:
            exit_code = processes.run(command, self.worktree.path, environment, opened, seconds, self.tick)
            duration_ms = round(1000 * (time.monotonic() - start))
            printed, errors = opened.output.tail(replies.OUTPUT_BYTES), opened.errors.tail(replies.ERROR_BYTES)
        self.worktree.repair()
        os.chdir(self.worktree.path)  # It may have been made afresh.
        secrets += self.secrets()  # The role may have written an .env file.
        reply = replies.read(printed, errors, exit_code, secrets, is_preset=not isinstance(command, str))
        reply.duration_ms = duration_ms
        if continues and (reply.session or reply.failure == "crash"):
            # A conversation that cannot be taken up must not fail every later attempt.
            self._keep(thread, reply.model_copy(update={"cost_usd": reply.cost_usd or counted}))
        if reply.cost_usd and reply.cost_usd >= counted:
            reply.cost_usd -= counted
        return reply, files
