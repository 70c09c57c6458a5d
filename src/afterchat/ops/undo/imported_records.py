"""What the undo of an import does to each record, and to what the store remembers of its source."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from afterchat.ops.core.access import Rights
from afterchat.ops.records import origins, placements, tiers
from afterchat.ops.undo import link_steps, merges, steps, undo
from afterchat.ops.undo.agent_events import Past, Step, Window, in_order
from afterchat.schemas.undo import ImportUndone, UndoneRecord
from afterchat.store import engine
from afterchat.store.ledger import Write
from afterchat.store.models import Event, ImportStep, Origin, Placement, Record


def _events_of(logged: Iterable[ImportStep]) -> dict[int, int]:
    """Give the import's number for each event of these steps."""
    return {event: step.number for step in logged for event in range(step.first_event, step.last_event + 1)}


class Reversal:
    def __init__(self, logged: Sequence[ImportStep], result: ImportUndone) -> None:
        self.logged, self.result = logged, result
        first = logged[0]
        self.import_id = first.key
        numbers = _events_of(logged)
        own = Event.objects.filter(number__range=(first.first_event, logged[-1].last_event))
        self.window = Window([one for one in in_order(own) if one.number in numbers], is_an_import=True)
        others = ImportStep.objects.filter(last_event__gt=first.first_event, is_undone=False)
        self.later_imports = _events_of(others.exclude(number=first.number))
        self.is_a_merge = first.source == merges.SOURCE
        # The records in which something is left for another try.
        self.unfinished: set[int] = set()

    def reverse(self, may: Rights, pk: int, write: Write | None) -> None:
        record = Record.objects.get(pk=pk)
        if record.purged_at or not (past := self.window.past(record)).mine:
            return
        if not may.reads(record.project_id):
            self.unfinished.add(pk)
        elif why := self._obstacle(may, record, past):
            self.unfinished.add(pk)
            self.result.records.append(undo.left_alone(record, why))
        elif past.made_it:
            self._reverse_creation(may, record, past, write)
        else:
            self._reverse_changes(may, record, past, write)

    def finish(self) -> bool:
        """Mark the import as undone, unless something is left for another try. Returns which."""
        if self.unfinished:
            self.result.notices.append("Some of it is left. Undo it again once that is out of the way.")
            return False
        ImportStep.objects.filter(pk__in=engine.ids([step.pk for step in self.logged])).update(is_undone=True)
        return True

    def _obstacle(self, may: Rights, record: Record, past: Past) -> str | None:
        if not may.writes(record.project_id):
            return f"you may not write to {record.project_id}"
        may.require_write(record.project_id)
        if later := [self.later_imports[one.number] for one in past.theirs if one.number in self.later_imports]:
            return f"import {max(later)} has changed it since. Undo that one first"
        if past.made_it and past.theirs:
            return None
        needs_consent = may.is_person and not may.caller.consent
        if needs_consent and record.type == "note" and placements.tier_of(record) == "pinned":
            return "it is pinned. Unpin it, or undo at a terminal"
        has_new_criteria = any("acceptance" in one.facts.get("fields", ()) for one in past.mine)
        was_judged = any(one.facts.get("status") == "review" for one in past.theirs)
        if has_new_criteria and was_judged and not may.administers(record.project_id):
            return f"it has been in review with the import's criteria. An admin of {record.project_id} can undo it"
        return None

    def _reverse_creation(self, may: Rights, record: Record, past: Past, write: Write | None) -> None:
        why = None if record.deleted_at else steps.why_needed(self.window, record, past)
        if why:
            # It stays whole, with its comments. Its links go, since most lead to records that do.
            removals, _ = link_steps.of(may, record, past)
            told = self._take(record, past, [Step(f"the import made it, but {why}"), *removals], write)
            self.result.records.append(told)
            if write and (origin := Origin.objects.filter(record=record).first()):
                origin.links = [fact for fact in origin.links if fact[0] == "standing"]
                origin.save(update_fields=["links"])
            return
        to_take = [Step("delete it", partial(self._remove, may, record))]
        told = self._take(record, past, to_take, write, is_removed=True)
        if told.kept:
            self.result.records.append(told)
        else:
            self.result.deleted += 1

    def _reverse_changes(self, may: Rights, record: Record, past: Past, write: Write | None) -> None:
        was_resting = Record.objects.filter(tiers.is_resting(), pk=record.pk).exists()
        told = self._take(record, past, list(steps.of(may, self.window, record, past)), write)
        if told.reversed or told.kept:
            self.result.records.append(told)
        if not write:
            return
        if record.pk not in self.unfinished and (origin := Origin.objects.filter(record=record).first()):
            origins.put_back(origin, self.import_id)
        if was_resting and told.reversed and not record.is_open:
            Placement.objects.filter(record=record).update(written_at=write.now)

    def _take(
        self, record: Record, past: Past, to_take: list[Step], write: Write | None, *, is_removed: bool = False
    ) -> UndoneRecord:
        around: AbstractContextManager[None] = nullcontext()
        if write and self.is_a_merge:
            around = merges.unlearning(write, record, self.window.numbers, is_removed=is_removed)
        with around:
            told, is_partial = undo.take(self.window, record, past, to_take, write)
        if is_partial:
            self.unfinished.add(record.pk)
        return told

    def _remove(self, may: Rights, record: Record, write: Write) -> None:
        if not record.deleted_at:
            # The fact tells a merge that this takes back one import, and is no verdict on the source's item.
            steps.delete(may, record, write, imported=True)
        # Without its origin, the next import brings it in anew. A merge knows it by its UUID, and restores it.
        origin = Origin.objects.filter(record=record)
        if self.is_a_merge:
            origin.exclude(source__startswith=merges.SOURCE).update(source=f"{merges.SOURCE}-{record.uuid.hex[:12]}")
        else:
            origin.delete()
