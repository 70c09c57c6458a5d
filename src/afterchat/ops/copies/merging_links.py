"""The phase of a merge that carries out the plans of `merged_links.py`: all removals, and then the additions."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby

from afterchat.errors import AfterchatError, NeedsConsent, Unavailable
from afterchat.messages import Message, say
from afterchat.ops.copies import merged_links, past_reading
from afterchat.ops.copies.merge_state import BATCH, MergeState, share
from afterchat.ops.copies.merged_links import Planned
from afterchat.ops.copies.pasts import Past
from afterchat.ops.core.access import Rights, rights
from afterchat.ops.records import checkboxes, editing, placements
from afterchat.schemas.imports import Remark
from afterchat.store.batches import batched
from afterchat.store.ledger import Write
from afterchat.store.models import Record

_Act = Callable[[Write, Rights, Past, list[Planned], dict[str, Record]], None]


def merge(state: MergeState) -> None:
    _Links(state).run()


class _Links:
    def __init__(self, state: MergeState) -> None:
        self.state, self.report = state, state.report
        self.places = {uuid: (line, pk) for line, (pk, (_, uuid)) in enumerate(state.theirs.items(), 1)}
        # Of the records that both stores have, by UUID.
        self.pks: dict[str, int] = {}
        self.projects = {state.theirs[pk][1]: self._ref(state.theirs[pk][1]).partition("-")[0] for pk in state.pending}
        for batch in batched(state.theirs.keys() - state.purged_there, 500):
            for record in state.here(batch).values():
                if not record.purged_at:
                    self.pks[str(record.uuid)] = record.pk
                    self.projects[str(record.uuid)] = record.project_id

    def _ref(self, uuid: str) -> str:
        return self.state.refs[self.state.theirs[self.places[uuid][1]][0]]

    def run(self) -> None:
        plans = self._plan()
        for relation in merged_links.WITHOUT_CIRCLES:
            merged_links.break_circles(plans, relation, self.pks)
        may = rights(self.state.caller)
        plans = [plan for plan in plans if plan.is_news and self._is_allowed(may, plan)]
        for plan in plans:
            self._tell_of(plan)
        if not self.report.dry_run:
            self._each([plan for plan in plans if plan.removed], self._remove)
            self._each([plan for plan in plans if plan.added or not plan.removed], self._add)
            self._keep_cited_files()

    def _plan(self) -> list[Planned]:
        plans: list[Planned] = []
        shared = set(self.projects)
        is_whole = not self.state.copy.manifest.projects
        for batch in batched((uuid for uuid in self.places if uuid in shared), 10 * BATCH):
            here = past_reading.of_this_store(self._records(batch).values())
            for uuid in batch:
                theirs = self.state.pasts[uuid]
                ours = here.get(uuid) or Past(theirs.record)
                plans += merged_links.planned(uuid, ours, theirs, shared, is_whole=is_whole)
        return plans

    def _records(self, uuids: Iterable[str]) -> dict[str, Record]:
        found = self.state.here(self.places[uuid][1] for uuid in uuids)
        return {str(record.uuid): record for record in found.values() if not record.purged_at}

    def _is_allowed(self, may: Rights, plan: Planned) -> bool:
        project = self.projects[plan.owner]
        try:
            for target, _ in (*plan.added, *plan.removed):
                merged_links.require_rights(may, plan.relation, project, self.projects.get(target, project))
        except NeedsConsent:
            raise
        except AfterchatError as error:
            self._say(self.report.skipped, plan, say("its link is left out: {}", error))
            return False
        return bool(plan.added or plan.removed) or may.writes(project)

    def _tell_of(self, plan: Planned) -> None:
        self.report.links += len(plan.added)
        self.report.unlinked += len(plan.removed)
        if plan.closes_a_circle:
            reason = f"its {plan.relation} link is dropped: with the other store's links it would make a circle"
            self._say(self.report.clashes, plan, reason)
        elif plan.wanted.has_clash:
            self._say(self.report.clashes, plan, "both stores gave it another parent, and the later one stands")

    def _say(self, remarks: list[Remark], plan: Planned, reason: str | Message) -> None:
        line, pk = self.places[plan.owner]
        remarks.append(self.state.remark("record", {"line": line}, pk, reason))

    def _each(self, plans: list[Planned], act: _Act) -> None:
        by_owner = (list(its) for _, its in groupby(plans, key=lambda plan: plan.owner))
        for batch in batched(by_owner, BATCH):
            left = deque(batch)
            while left:
                with self.state.step() as (write, may):
                    assert write
                    here = past_reading.of_this_store(self._records(its[0].owner for its in left).values())
                    for its in share(write, left):
                        if ours := here.get(its[0].owner):
                            targets = (target for plan in its for target, _ in plan.added)
                            others = {k: v for part in batched(targets, 500) for k, v in self._records(part).items()}
                            act(write, may, ours, [plan for plan in its if plan.still_holds(ours, others)], others)

    def _remove(self, write: Write, may: Rights, ours: Past, plans: list[Planned], _: dict[str, Record]) -> None:
        wanted = {plan.key: plan.wanted for plan in plans if not plan.added}
        with past_reading.step(write, ours, wanted):
            for plan in plans:
                if not self._tried(plan, partial(merged_links.remove, write, may, plan, ours.record)):
                    wanted.pop(plan.key, None)

    def _add(self, write: Write, may: Rights, ours: Past, plans: list[Planned], others: dict[str, Record]) -> None:
        wanted = {plan.key: plan.wanted for plan in plans}
        with past_reading.step(write, ours, wanted):
            for plan in plans:
                if not self._tried(plan, partial(merged_links.add, write, may, plan, ours.record, others)):
                    del wanted[plan.key]
                    self.report.links -= len(plan.added)
        added = [(plan.relation, target) for plan in plans if plan.key in wanted for target, _ in plan.added]
        for relation, target in added:
            if relation == "supersedes":
                placements.pass_pin_on(write, ours.record, others[target])
            if relation == "cites":
                self.state.files_in_doubt.add(target)
        if added:
            checkboxes.count_around(ours.record)

    def _tried(self, plan: Planned, act: Callable[[], None]) -> bool:
        try:
            act()
        except (Unavailable, NeedsConsent):
            raise
        except AfterchatError as error:
            self._say(self.report.skipped, plan, say("its link is left out: {}", error))
            return False
        return True

    def _keep_cited_files(self) -> None:
        """Restore a file that one store has deleted and the other cites. That is an edit here, which goes back."""
        for batch in batched(sorted(self.state.files_in_doubt), BATCH):
            with self.state.step() as (write, may):
                for file in self._records(batch).values():
                    is_cited = file.links_in.exclude(place="").filter(source__deleted_at=None).exists()
                    if write and file.deleted_at and is_cited and may.writes(file.project_id):
                        editing.set_deleted(write, file, False)
                        self.report.notices.append(
                            f"{file.ref} was deleted in one store, and stays because it is cited."
                        )
