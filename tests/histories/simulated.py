"""A repository in memory, which gives the real operations what `local/` would. It has the methods of `real.py`."""

from dataclasses import replace

from afterchat import catalog
from afterchat.content.git import GONE
from afterchat.domain.caller import Checkout, GitFacts
from afterchat.domain.evidence import Evidence, Verification
from afterchat.domain.landing import FileChange, Landing, Sighted, Sightings, Work
from tests.histories import cast
from tests.histories.model import BROKEN
from tests.histories.toy_git import ToyGit, difference


class SimulatedRepository(ToyGit):
    # A page that only refreshes itself looks at no checkout.
    page_headers = {"Afterchat-Refresh": "1"}

    def __init__(self):
        super().__init__({"test.sh": "the check"})
        self.process_count = 0
        self.gone = set()
        self.last_look = self._to_see()
        cast.actor("owner", checkout=self._checkout("main")).bind_project(key=cast.PROJECT)

    def close(self):
        pass

    def new_process(self):
        self.process_count += 1
        return f"process {self.process_count}"

    def kill(self, process):
        self.gone.add(process)

    def call(self, name, worktree, operation, arguments, process=""):
        actor = cast.actor(name, process=process, checkout=self._checkout(worktree))
        if catalog.find(operation).looks:
            self.look()
        if operation in ("start_work", "finish_work") or arguments.get("kind") == "handover":
            actor.caller = replace(actor.caller, evidence=self._evidence(actor, worktree, operation, arguments))
        return actor.call(operation, arguments)

    def _checkout(self, worktree):
        changed = tuple(self.uncommitted[worktree])
        facts = GitFacts(worktree, self.heads[worktree], changed, len(changed))
        return Checkout(("id:shop",), facts=facts, machine="here", worktree=f"/{worktree}", worktree_id=worktree)

    def _evidence(self, actor, worktree, operation, arguments):
        is_start = operation == "start_work"
        contract = actor.get_contract(task=arguments["task"], starting=is_start, finishing=operation == "finish_work")
        found = Evidence(contract.run_id, self.heads[worktree], None, dict(self.uncommitted[worktree]))
        if base := contract.base:
            found = replace(
                found,
                changed=self._changed(worktree, contract),
                descends=self._has_work_of(worktree, base.head),
                has_earlier_work=self._has_work_of(worktree, base.follows),
            )
        if is_start:
            return replace(found, reflog=len(self.reflogs[worktree]))
        if arguments.get("outcome") in ("completed", "no_change"):
            return self._for_a_finish(worktree, found, contract)
        return found

    def _on_disk(self, worktree):
        return self.tip(worktree).files | self.uncommitted[worktree]

    def _changed(self, worktree, contract):
        base = contract.base
        then = self.commits[base.head].files | base.files
        then = {path: blob for path, blob in then.items() if blob != GONE}
        own = {*self.uncommitted[worktree], *base.files}
        of_the_run = contract.run.worktree.removeprefix("/") if contract.is_elsewhere else worktree
        if of_the_run in self.heads:
            for head, is_made in self.reflogs[of_the_run][base.reflog :]:
                own.update(self.commits[head].own if is_made else ())
        if base.head in self.tip(worktree).ancestors:
            others = [self.commits[one].ancestors for one in (base.head, self.heads["main"], *contract.other_heads)]
            for head in self.tip(worktree).ancestors.difference(*others):
                own.update(self.commits[head].own)
        return {path: then.get(path, GONE) for path in difference(then, self._on_disk(worktree)) if path in own}

    def _has_work_of(self, worktree, head):
        return not head or self.since_fork(head, self.heads[worktree]).items() <= self.tip(worktree).files.items()

    def _for_a_finish(self, worktree, found, contract):
        on_disk = self._on_disk(worktree)
        lacks = [one.task for one in contract.subtasks if not _is_in(one.work, on_disk)]
        found = replace(found, lacks=tuple(lacks))
        if command := contract.policy.verify:
            ran = Verification((command,), command, 0, False, 1, (), "")
            if "test.sh" in found.changed:
                ran = replace(ran, check_changes=("test.sh",), old_exit_code=int(BROKEN in on_disk))
            found = replace(found, verification=ran)
        if not found.changed:
            return found
        files = {path: FileChange(before, on_disk.get(path, GONE)) for path, before in found.changed.items()}
        work = Work(found.head, found.changed.keys().isdisjoint(found.files), files)
        return replace(found, work=work, landing=self._landing(work))

    def _landing(self, work):
        found = Landing("unmerged", "main")
        for head, _ in self.reflogs["main"]:
            is_there = _is_in(work, self.commits[head].files)
            if is_there and found.state != "merged":
                found = Landing("merged", "main", head)
            elif not is_there and found.state == "merged":
                found = Landing("reverted", "main", head)
        return found

    def _to_see(self):
        moved = {name: head for name, head in self.heads.items() if len(self.reflogs[name]) > 1}
        return moved, set(self.gone)

    def look(self):
        last_look, self.last_look = self.last_look, self._to_see()
        if last_look == self.last_look:
            return
        owner = cast.actor("owner", checkout=replace(self._checkout("main"), facts=None))
        known = owner.get_lookout()
        gone = tuple(claim.process for claim in known.claims if claim.process in self.gone)
        moved = [claim for claim in known.claims if claim.head != self.heads[claim.branch]]
        heads = {claim.id: (claim.branch, self.heads[claim.branch]) for claim in moved}
        deliveries = owner.list_deliveries().items if known.last_finish else []
        sighted = [Sighted(one.event, self._landing(one.work), one.landing) for one in deliveries]
        landings = tuple(one for one in sighted if one.landing != one.replaces)
        if gone or heads or landings:
            owner.caller = replace(owner.caller, sightings=Sightings(landings=landings, gone=gone, heads=heads))
            owner.note_sightings()

    before_reading = look


def _is_in(work, files):
    return all(files.get(path, GONE) == change.after for path, change in work.files.items())
