"""Landing one task: merge, verify, and then move the main branch or send the task back."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from afterchat.domain.landing import Landing, Sighted, Sightings
from afterchat.domain.vocabulary import VERIFY_TAG
from afterchat.errors import AfterchatError, Refused
from afterchat.harness import checkouts, including
from afterchat.harness.run import Desk
from afterchat.landing.moving import MainBranch
from afterchat.landing.trial import Fault, Trial
from afterchat.local import files, looking, verify
from afterchat.messages import worded
from afterchat.render import lines
from afterchat.schemas.landing import Candidate, LandingPlan, Outcome
from afterchat.schemas.projects import Policy
from afterchat.schemas.records import Saved

_MOST_RACES = 5


class Lander:
    def __init__(self, desk: Desk, main: MainBranch, trial: Trial, policy: Policy) -> None:
        self.desk, self.main, self.trial, self.policy = desk, main, trial, policy
        # By commit of the main branch. A pass is not remembered: what fails now may be the machine or the network.
        self.red: dict[str, Fault] = {}
        # The tasks that were not judged for that reason, each with the commit.
        self.held_by_red: dict[str, str] = {}

    def land(self, task: Candidate) -> Outcome:
        try:
            for _ in range(_MOST_RACES):
                if outcome := self._attempt(task):
                    return outcome
                self.desk.say(
                    f"{self.main.name} or the project's commands have changed, so {task.task} is tried again."
                )
            why = f"{self.main.name} moved each of the {_MOST_RACES} times that it was verified. Land it again."
        except AfterchatError as error:
            why = worded(str(error))
        return Outcome(task=task.task, result="waits", why=why)

    def _attempt(self, task: Candidate) -> Outcome | None:
        name, old = self.main.name, self.main.tip()
        self.desk.watcher.doing(f"Merging {task.task} into {name} at {old[:7]}")
        self.trial.check_out(old)
        new = self.trial.merge(task.head, f"Land {task.task}: {lines.clip(task.title, 100)}")
        if isinstance(new, list):
            return self._send_back(task, old, Fault("conflict", f"it conflicts in {checkouts.in_words(new)}"))
        if new == old:
            return Outcome(task=task.task, result="already", why=f"{name} has {task.head[:7]}.", commit=old)
        self._require_nothing_private(old, new)
        if self.policy.verify or self.policy.setup or self.trial.more_verify:
            # Also now, since the commands may take an hour.
            self.main.require_room(old, new)
            self.desk.watcher.doing(f"Verifying {task.task} on {name}")
        if fault := self.trial.fault(self.policy, "merged"):
            return self._after_a_failure(task, old, fault)
        if not (self._is_as_asked(task) and self.main.move(old, new, f"afterchat land {task.task}")):
            return None
        self._report(task, new)
        proof = "unverified, as there is no verify command"
        if self.policy.verify or self.trial.more_verify:
            proof = "verified" if self.policy.verify else "and passed --verify"
        return Outcome(task=task.task, result="landed", why=f"{name} is at {new[:7]}, {proof}.", commit=new)

    def _require_nothing_private(self, old: str, new: str) -> None:
        """Every commit counts, since a file that a later one removes is still pushed with the history."""
        top = self.desk.top
        if not (private := set(including.listed(top))):
            return
        how = ("--format=", "--name-only", "--no-renames", "--no-show-signature", "--diff-filter=A", "-c")
        if names := private.intersection(checkouts.listed(top, "log", *how, f"{old}..{new}", "--")):
            raise Refused(
                f"its commits have {checkouts.in_words(list(names))}, which git ignores here and {including.LIST} "
                "lists. Reopen the task, rewrite its commits without that, and finish it again."
            )

    def _is_as_asked(self, task: Candidate) -> bool:
        """Whether the project's commands are still those that were run. It refuses if the task has changed."""
        # Not through the desk, which would first compare all unmerged work with the main branch.
        asked = {"tasks": [task.task], "alone": True}
        plan = cast(LandingPlan, self.desk.store.call(self.desk.caller(), "plan_landing", asked))
        [now] = plan.candidates
        if now.settled and now.settled.result != "already":
            raise Refused(now.settled.why)
        if now.event != task.event:
            raise Refused("it was finished again while it was verified. Land it again.")
        if (plan.policy.verify, plan.policy.setup) == (self.policy.verify, self.policy.setup):
            return True
        self.policy = plan.policy
        self.red.clear()
        require_a_check(plan)
        return False

    def _report(self, task: Candidate, commit: str) -> None:
        """Tell the store at once. If that fails, the next command in a checkout sees the same."""
        assert task.landing
        seen = Sightings(landings=(Sighted(task.event, Landing("merged", self.main.name, commit), task.landing),))
        with suppress(AfterchatError):
            self.desk.store.call(replace(looking.quietly(self.desk.caller()), sightings=seen), "note_sightings", {})

    def _after_a_failure(self, task: Candidate, old: str, fault: Fault) -> Outcome | None:
        if old not in self.red:
            self.desk.watcher.doing(f"That failed. Verifying {self.main.name} without {task.task}")
            self.trial.check_out(old)
            if not (own := self.trial.fault(self.policy, "main")):
                return self._send_back(task, old, fault)
            self.red[old] = own
        self.held_by_red[task.task] = old
        why = (
            f"{self.main.name} itself fails its checks at {old[:7]}: {self.red[old].words}. "
            f"Its output is in {self.red[old].log}. The task is not sent back. Fix that, and land it again."
        )
        return Outcome(task=task.task, result="waits", why=why, commit=old)

    def _send_back(self, task: Candidate, old: str, fault: Fault) -> Outcome | None:
        if self.main.tip() != old or not self._is_as_asked(task):
            return None
        name = self.main.name
        why = f"merged with {name} at {old[:7]}, {fault.words}."
        text = [f"Merged with {name} at {old[:7]}, {fault.words}."]
        output = None
        if fault.log:
            output = self._stored(task, fault.command, fault.log)
            why += f" The output is {output}."
            text += [f"The output is {output}, and ends:", *lines.quoted_lines(verify.last_lines(fault.log))]
        fix = "resolve the conflicts" if fault.cause == "conflict" else "fix what fails"
        text.append(f"Continue from {lines.commit(task.branch, task.head)}: merge {name}, {fix}, and finish again.")
        facts = {"head": task.finished_at or task.head, "cause": fault.cause, "commit": old, "output": output}
        self.desk.call("send_back", task=task.task, why="\n".join(text), **facts)
        return Outcome(task=task.task, result="sent_back", why=why, commit=old)

    def _stored(self, task: Candidate, command: str, log: Path) -> str:
        arguments = {"project": task.task.partition("-")[0], "name": f"{task.task}-landing.log", "tags": [VERIFY_TAG]}
        with log.open("rb") as stream, files.streaming(stream) as upload:
            saved = self.desk.store.upload(self.desk.caller(), arguments, replace(upload, command=command))
        return cast(Saved, saved).ref


def require_a_check(plan: LandingPlan) -> None:
    if plan.policy.require_proof and not plan.policy.verify:
        fix = f"`afterchat project set {plan.project} --verify CMD` sets one."
        raise Refused(f"{plan.project} requires proof, but has no verify command. {fix}")
