"""Build, verify, review. Each step first asks the ledger whether it has been done, so any of them can be resumed."""

import time
from functools import partial
from typing import Any

from afterchat.domain import long_texts
from afterchat.domain.harness_words import Progress, Why
from afterchat.domain.vocabulary import CLOSING_OUTCOMES
from afterchat.errors import Refused
from afterchat.harness import brief, checkouts, claiming, contract, failures, groundwork, presets, processes
from afterchat.harness.replies import Reply, uncited
from afterchat.harness.run import Run, Stop
from afterchat.local import git
from afterchat.render import harness as in_words
from afterchat.render import lines
from afterchat.schemas.harness import HarnessRound
from afterchat.schemas.history import EventOut

_ORDERS = {"title", *long_texts.names_of("task"), "acceptance"}
_CHANGED = "The task was changed during your last turn. That work is still here: bring it in line with the task above."
_BROWSER = "For pages, use the playwright tools: click through them, and look at screenshots."


class Rounds:
    """The rounds of one task. With `is_built`, the first only verifies and reviews what is there."""

    def __init__(self, run: Run, task: str, *, reviews: bool, is_built: bool = False) -> None:
        self.run, self.task, self.reviews, self.is_built = run, task, reviews, is_built
        self.desk = run.desk
        self.builder = run.roles["builder"]

    def all(self) -> list[HarnessRound]:
        return [one for one in self.run.record.rounds if one.task == self.task]

    def is_complete(self, one: HarnessRound) -> bool:
        if one.result == "unobserved":
            # Once a person has answered or judged, the same commit gets its verdict.
            is_answered = self.desk.read(self.task).status == "review" and not self._questions()
            return not (is_answered or self._verdict(one))
        return one.is_finished is False or bool(one.is_finished and (one.result or not self.reviews))

    def _questions(self) -> str:
        linked = self.desk.read(self.task).links
        return ", ".join({one.ref: None for one in linked if one.state == "question" and not one.superseded})

    def _verdict(self, one: HarnessRound) -> EventOut | None:
        """A review of this round's commit that the run has not recorded yet."""
        steps = [*self.run.steps(self.task, "verify", "done"), *self.run.steps(self.task, "review", "done")]
        reviews = self._events(max(step.number for step in steps), "review")
        return next((event for event in reviews if event.facts.get("commit") == one.commit), None)

    def play(self) -> Why:
        """Run rounds until the task is through, as far as the harness can take it."""
        while True:
            rounds = self.all()
            if rounds and not self.is_complete(rounds[-1]):
                number = rounds[-1].number
            elif why := self._ending(rounds):
                return why
            else:
                number = len(self.run.record.rounds) + 1
            is_first = not rounds or number == rounds[0].number
            if not (self.is_built and is_first):
                self._build(number)
            if self._verify(number) and self.reviews:
                self._review(number)
            last = self.all()[-1]
            summary = in_words.round_line(last)
            self.desk.say(summary)
            if failure := failures.of_the_command(last):
                self.desk.say(f"  {failure}")
            # Until a round changes something, its commit is somebody else's.
            if last.commit != self._first_commit():
                self.run.worktree.annotate(last.commit or "HEAD", summary)

    def _ending(self, rounds: list[HarnessRound]) -> Why | None:
        task = self.desk.read(self.task)
        last = rounds[-1] if rounds else None
        if last and last.is_finished and task.status in ("done", "review") and not self.reviews:
            return "built"
        if task.status == "done" and last and last.result:
            # By the review, or by a person who has overruled it.
            return "accepted"
        if last and last.result == "unobserved" and task.status == "review":
            how = f"Answer {self._questions()}, or judge it with `afterchat review {self.task}`"
            self.desk.say(f"The reviewer could not observe all of {self.task}. {how}.")
            return "person"
        self._require_open(task)
        if last and "questions" in last.failed_checks and (asked := self._questions()):
            raise Stop("person", f"Answer the open question of {self.task} ({asked}).")
        rounds = [one for one in rounds if one.number > self.run.options.rounds_before]
        if len(rounds) >= self.run.options.max_rounds:
            raise Stop("rounds", failures.of_the_last_round(last) if last else "")
        best = max(rounds, key=lambda one: one.merit, default=None)
        if best and self.run.options.plateau and rounds[-1].number - best.number >= self.run.options.plateau:
            raise Stop("plateau", failures.of_the_last_round(rounds[-1]))
        return None

    def _require_open(self, task: Any) -> None:
        if task.deleted or task.status in ("done", "dropped"):
            state = "deleted" if task.deleted else task.status
            raise Stop("closed", f"{task.updated_by} left {self.task} {state}, with no review.")

    def _events(self, after: int, kinds: str, actor: str | None = None) -> list[EventOut]:
        found = self.desk.call("history", ref=self.task, event=kinds, after=after, actor=actor)
        if found.damaged:
            raise Refused(f"Event {found.damaged[0]} is damaged. Run `afterchat history --validate`.")
        return list(found.events)

    def _claim(self, starts_from: str | None = None) -> str:
        task = self.desk.read(self.task)
        if task.status in ("done", "dropped") and task.updated_by == self.builder.agent:
            # Its own finish was not of the round's commit, nor with the run's checks.
            task = self.desk.call("update_task", ref=self.task, status="todo")
        self._require_open(task)
        return claiming.claim(self.run, task, starts_from)

    def _build(self, number: int) -> None:
        run, task = self.run, self.task
        if run.steps(task, "build", "done", number=number):
            return

        def prompt() -> tuple[str, dict[str, Any]]:
            earlier = [one for one in self.all() if one.number < number]
            runbook = self._claim()
            groundwork.merge_the_rest(run)
            findings = f"What came of the last:\n\n{earlier[-1].findings}" if earlier else ""
            merged = groundwork.for_the_builder(run, is_first_round=number == 1)
            changed = _CHANGED if run.steps(task, "build", "outdated", number=number) else ""
            return "build", {
                "round": len(earlier) + 1,
                "runbook": runbook,
                "contract": contract.text_of(run, task),
                "rounds": "\n".join(map(in_words.round_line, earlier)) or "None.",
                "findings": "\n\n".join(filter(None, [findings, merged, changed])),
                "rubric": run.options.rubric_text if self.reviews and run.options.rubric else "There is none.",
            }

        def what_is_missing(_: Reply) -> str:
            names = groundwork.unresolved(run)
            if not names or self._questions():
                return ""
            return f"Conflict markers are left in {checkouts.in_words(names)}."

        run.worktree.keeper.bring_back()
        run.worktree.keeper.copy_changes(run.options.base, number)
        while True:
            reply = run.turn(self._build_turn(number), self.builder, task, "build", prompt, what_is_missing, number)
            if not self._was_changed_since(run.steps(task, "build", "started", number=number)[-1].number):
                break
            run.log(task, "build", "outdated", reply, round=number, agent=self.builder.agent)
        before = run.steps(task, "build", "started", number=number)[0]
        self._keep_criteria(before.number)
        title = lines.clip(self.desk.read(task).title, 60)
        run.worktree.commit(f"{task}, round {number}: {title}\n\n{reply.text[:4000]}", self.builder.agent, number)
        run.log(task, "build", "done", reply, round=number, agent=self.builder.agent)
        if not (run.worktree.differs_from(before.commit) or self._questions()):
            said = f" It said: {lines.clip(reply.text, 200)}\n " if reply.text else ""
            self.desk.say(f" {said} The builder changed no file.{self._hint_at_permissions()}")

    def _hint_at_permissions(self) -> str:
        """Only a preset is given --allow, and a builder that has changed files before does not lack it."""
        is_preset = presets.preset_in(self.builder.command)[0]
        if not is_preset or self.run.options.allow != "own" or self.run.worktree.differs_from(self._first_commit()):
            return ""
        return " If its client denied the edits, start the run with --allow edits."

    def _build_turn(self, number: int) -> str:
        return f"build-{number}" + "-again" * len(self.run.steps(self.task, "build", "outdated", number=number))

    def _was_changed_since(self, event: int) -> bool:
        """Whether somebody has changed what is wanted. The work would be finished against words that it never saw."""
        changes = self._events(event, "task_updated instructions")
        # The harness's own edits are the person's too.
        theirs = [one for one in changes if one.actor not in self.run.record.agents and one.client != "harness"]
        return any(one.kind == "instructions" or not _ORDERS.isdisjoint(one.facts["fields"]) for one in theirs)

    def _keep_criteria(self, since: int) -> None:
        updates = self._events(since, "task_updated", self.builder.agent)
        edits = [one for one in updates if "acceptance" in one.facts["fields"]]
        if edits:
            # Going back keeps their numbers, which the contract uses.
            before = edits[0].facts["revision"] - 1
            now = self.desk.read(self.task).revision
            self.desk.call("update_task", ref=self.task, if_revision=now, revert_to=before)
            self.desk.say(f"  It changed the acceptance criteria, so the task is back at revision {before}.")

    def _verify(self, number: int) -> bool:
        run, task = self.run, self.task
        if done := run.steps(task, "verify", "done", "refused", number=number):
            return done[0].result == "done"
        if not run.steps(task, "verify", "started", number=number):
            run.log(task, "verify", "started", round=number)
        begun = run.steps(task, "verify", "started", number=number)[0]
        start = time.monotonic()
        with run.only_looking(begun.commit or run.worktree.head()):
            outcome = self._finish(number, begun.number)
        result: Progress = "done" if outcome.kind == "task_finished" else "refused"
        duration_ms = round(1000 * (time.monotonic() - start))
        run.log(task, "verify", result, round=number, event=outcome.number, duration_ms=duration_ms)
        return result == "done"

    def _finish(self, number: int, since: int) -> EventOut:
        """Finish the task as the builder, with its checks. Returns the event of the finish or of its refusal."""
        run, task, agent = self.run, self.task, self.builder.agent
        refusal = ""
        report = uncited((run.kept(self._build_turn(number)) or Reply()).text)
        if not self._attempts(since):
            outcome = "no_change" if self._needs_no_change(number) else "completed"
            if not self._holds_claim():
                self._claim(self._first_commit())
            try:
                with processes.marking(run.record.key):
                    how = {"more_verify": tuple(run.options.verify), "while_verifying": run.tick}
                    summary = report or ("Nothing had to change." if outcome == "no_change" else "")
                    self.desk.call("finish_work", agent, how, task=task, outcome=outcome, summary=summary)
            except Refused as error:
                if not self._events(since, "finish_refused", agent):
                    raise
                refusal = str(error).partition("\n")[2].rpartition("\n")[0]
        last = self._attempts(since)[-1]
        if last.kind == "finish_refused" and not self._events(last.number, "handover"):
            refusal = refusal or f"Failed: {', '.join(last.facts['failed'])}. {last.facts.get('output', '')}"
            self._hand_over(last.facts["failed"], refusal, report)
        return last

    def _attempts(self, since: int) -> list[EventOut]:
        events = self._events(since, "task_finished finish_refused", self.builder.agent)
        return [one for one in events if one.facts["outcome"] in CLOSING_OUTCOMES]

    def _first_commit(self) -> str | None:
        """Where the work on this task began. A claim that is made after the work must count from there."""
        builds = self.run.steps(self.task, "build", "started")
        return builds[0].commit if builds else self.run.options.built_from

    def _needs_no_change(self, number: int) -> bool:
        """Whether the builder has said so itself, in this round."""
        builds = self.run.steps(self.task, "build", "started", number=number)
        said = self._events(builds[0].number, "task_finished", self.builder.agent) if builds else []
        is_said = bool(said) and said[-1].facts["outcome"] == "no_change"
        return is_said and not self.run.worktree.differs_from(self._first_commit())

    def _hand_over(self, failed: list[str], refusal: str, report: str) -> None:
        """Give the task back after a refusal. One that waits for an answer is left blocked, with its question."""
        run, task, agent = self.run, self.task, self.builder.agent
        parts = [f"The finish was refused: {in_words.checks(failed)}.\n{refusal}"]
        if report:
            parts.append(f"The builder had reported: {report}")
        if "questions" not in failed:
            next_action = "Fix what failed."
            if "changes" in failed:
                parts.insert(0, f"The builder changed nothing, and said: {lines.clip(report, 200) or 'nothing'}")
                next_action = "Do the work."
            text = uncited(run.masked("\n\n".join(parts)))
            self.desk.call("log_work", agent, task=task, kind="handover", text=text, next_action=next_action)
            return
        asked = [one for one in self.desk.read(task).links if one.state == "question" and not one.superseded]
        questions = " ".join({f"{one.ref} asks: {one.title}": None for one in asked})
        if {*failed} <= {"questions", "changes"}:
            del parts[0]
        text = uncited(run.masked("\n\n".join([questions or "A question is open.", *parts])))
        resume = f"run `afterchat harness resume {run.record.number}`"
        next_action = f"Answer {self._questions()}, and then {'a dispatcher continues' if run.shift else resume}."
        self.desk.call("finish_work", agent, task=task, outcome="blocked", summary=text, next_action=next_action)

    def _holds_claim(self) -> bool:
        """Whether the builder's claim stands. It may have finished, handed over, or gone back to an earlier commit."""
        found = self.desk.call("get_contract", self.builder.agent, task=self.task)
        is_held = found.run and found.run.state != "ended" and found.run.actor == self.builder.agent
        return bool(is_held and found.base and git.is_merged(self.run.worktree.path, found.base.head))

    def _review(self, number: int) -> None:
        run, task, reviewer = self.run, self.task, self.run.roles["reviewer"]
        last = self.all()[-1]
        commit = last.commit or run.worktree.head()
        verdict = partial(self._verdict, last)

        def prompt() -> tuple[str, dict[str, Any]]:
            found = self.desk.read(task)
            if found.status != "review":
                self._require_open(found)
                raise Stop("closed", f"{found.updated_by} took {task} out of review. Move it back there, and resume.")
            run.worktree.put_back(commit)
            examples = self.desk.call("get_harness_run", run=run.record.number).examples
            return "review", {
                "commit": commit[:12],
                "task_text": brief.for_the_reviewer(run, found),
                "contract": contract.text_of(run, task),
                "browser": _BROWSER if run.options.browser else "",
                "rubric": run.options.rubric_text or "There is none. Leave scores out.",
                "scores": ", ".join(f"{one.name}=N" for one in run.options.rubric),
                "examples": "\n\n".join(examples) or "None.",
            }

        def what_is_missing(_: Reply) -> str:
            return "" if verdict() else "No verdict was recorded. Call review_work, or run `afterchat review`."

        name = f"review-{number}" + "-again" * len(run.steps(task, "review", "done", number=number))
        # After a kill that came between the verdict and the end of the turn, the reviewer's changes are still there.
        was_killed = not run.record.stopped and run.record.steps[-1].result == "started"
        edited = was_killed and bool(verdict()) and run.worktree.differs_from(commit)
        with run.only_looking(commit):
            if verdict():
                reply = run.kept(name) or Reply()
            else:
                reply = run.turn(name, reviewer, task, "review", prompt, what_is_missing, number)
            edited = edited or run.worktree.differs_from(commit)
        found = verdict()
        assert found
        run.log(task, "review", "done", reply, round=number, agent=found.actor, event=found.number, edited=edited)
