"""One run while it goes on: its record, its roles, its limits, and a role's turn with its retries."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from afterchat.content import masking
from afterchat.domain.caller import OWNER, Caller
from afterchat.domain.harness_words import Progress, Step, Why
from afterchat.errors import AfterchatError, Unavailable
from afterchat.harness import processes, prompts, replies, streams
from afterchat.harness.options import Options, RoleName
from afterchat.harness.replies import Reply
from afterchat.harness.roles import Role
from afterchat.harness.worktree import Worktree, folder_of
from afterchat.local import checkouts, git
from afterchat.local.calls import Calls
from afterchat.local.context import Store
from afterchat.render import harness as in_words
from afterchat.schemas.harness import HarnessRun, HarnessStep
from afterchat.system import disk, liveness

_HEARTBEAT_S = 60
# A shell's codes for a command that is not there, or may not be run.
_NOT_STARTED = (126, 127)
_STORE_WAITS_S = (1, 5, 15, 60)


class Watcher(Protocol):
    def say(self, text: str) -> None: ...
    def doing(self, text: str) -> None: ...


class Stop(Exception):
    def __init__(self, why: Why, detail: str = "") -> None:
        self.why, self.detail = why, detail


@dataclass
class Desk:
    """What runs are started from: the store, the person's checkout, and where progress is shown."""

    store: Store
    top: Path
    watcher: Watcher

    def caller(self, agent: str | None = None) -> Caller:
        checkout = checkouts.of(git.here(), with_facts=True)
        return Caller(agent or OWNER, "harness", checkout, is_agent=bool(agent), process=liveness.this_process())

    def call(
        self, operation: str, agent: str | None = None, how: dict[str, Any] | None = None, /, **arguments: Any
    ) -> Any:
        """Call an operation as the person or their agent, with retries: hours of work should outlast a restart.

        `how` has further fields of the call's `Context`.
        """
        for wait in _STORE_WAITS_S:
            try:
                return Calls(self.store, self.caller(agent), **how or {}).call(operation, arguments)
            except Unavailable as error:
                self.say(f"{error} Trying again in {wait} s.")
                time.sleep(wait)
        return Calls(self.store, self.caller(agent), **how or {}).call(operation, arguments)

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

    def __post_init__(self) -> None:
        self.folder = folder_of(self.desk.top, self.record.key)
        self.worktree = self.desk.worktree(self.record)

    def steps(self, task: str, step: Step, *results: Progress, number: int | None = None) -> list[HarnessStep]:
        found = (one for one in self.record.steps if (one.task, one.step) == (task, step) and one.result in results)
        return [one for one in found if number in (None, one.round)]

    def log(self, task: str, step: Step, result: Progress, reply: Reply | None = None, **more: Any) -> None:
        spent = reply.model_dump(include={"duration_ms", "cost_usd", "exit_code"}) if reply else {}
        self.record = self.desk.call(
            "log_harness_step", run=self.record.number, task=task, step=step, result=result, **spent | more
        )
        told = in_words.step(self.record.steps[-1])
        if result == "started":
            self.desk.watcher.doing(told.removesuffix(": started"))
        else:
            self.desk.say(f"{told}, after {in_words.duration(self.record.steps[-1].duration_ms)}")

    def seconds_left(self) -> float:
        return 60 * (self.options.max_minutes or 10**7) - self.record.duration_ms / 1000

    def require_budget(self) -> None:
        if self.seconds_left() <= 0:
            raise Stop("time")
        if self.options.max_cost is not None and (self.record.cost_usd or 0) >= self.options.max_cost:
            raise Stop("cost")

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
            self.log(task, step, "started", **where)
            template, values = prompt()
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
            self.desk.say(f"  {' '.join(why.split())[-300:]} Its output is in {files}.")
            if reply.exit_code in _NOT_STARTED:
                detail = f"Its command is run in {self.worktree.path}. `resume --{role.name}` takes another."
                raise Stop("failed", detail)
            self.require_budget()
            if failure in ("rate_limit", "crash") and attempt < self.options.retries:
                wait = self.options.retry_wait * (4**attempt if failure == "rate_limit" else 1 / 12)
                self.desk.watcher.doing(f"Waiting {in_words.duration(round(wait * 1000))} before another attempt")
                time.sleep(min(wait, self.seconds_left()))
        raise Stop("failed", f"The {role.name} failed at each attempt. `resume --{role.name}` takes another.")

    def _attempt(self, name: str, role: Role, prompt: str, told: dict[str, str]) -> tuple[Reply, Path]:
        files = self.folder / f"{name}-{self.record.steps[-1].number}"
        files.mkdir(exist_ok=True)
        continues = role.name == "builder" and self.options.context == "continued"
        before = self.kept("conversation") if continues else None
        counted = (before.cost_usd or 0) if before and before.session and role.counts_whole_conversation else 0
        spent = (self.record.cost_usd or 0) - counted
        budget = None if self.options.max_cost is None else self.options.max_cost - spent
        command, environment = role.start(self.options, files, before.session if before else None, budget)
        conversation = uuid.UUID(self.record.key) if continues else uuid.uuid4()
        told |= {"ROLE": role.name, "CONVERSATION": str(conversation), "KEY": self.record.key}
        environment |= {f"AFTERCHAT_HARNESS_{key}": value for key, value in told.items()}
        environment["PWD"] = str(self.worktree.path)
        start = last_heartbeat = time.monotonic()

        def tick() -> None:
            nonlocal last_heartbeat
            if told["STEP"] == "build" and time.monotonic() - last_heartbeat > _HEARTBEAT_S:
                last_heartbeat = time.monotonic()
                with suppress(AfterchatError):  # It keeps the claim alive, unless the builder has given that up.
                    arguments = {"task": told["TASK"], "finishing": True}
                    self.desk.store.call(self.desk.caller(role.agent), "get_contract", arguments)

        seconds = min(60 * self.options.role_minutes, self.seconds_left())
        secrets = self.secrets()
        with streams.opened(files, prompt.strip() + "\n", secrets) as opened:
            exit_code = processes.run(command, self.worktree.path, environment, opened, seconds, tick)
            duration_ms = round(1000 * (time.monotonic() - start))
            printed, errors = opened.output.tail(replies.OUTPUT_BYTES), opened.errors.tail(replies.ERROR_BYTES)
        self.worktree.repair()
        os.chdir(self.worktree.path)  # It may have been made afresh.
        secrets += self.secrets()  # The role may have written an .env file.
        reply = replies.read(printed, errors, exit_code, secrets, is_preset=not isinstance(command, str))
        reply.duration_ms = duration_ms
        if continues and (reply.session or reply.failure == "crash"):
            # A conversation that cannot be taken up must not fail every later attempt.
            self._keep("conversation", reply)
        if reply.cost_usd and reply.cost_usd >= counted:
            reply.cost_usd -= counted
        return reply, files
