"""A record that both stores have: which of the export's changes are taken, and writing them.

Where both stores changed a field, texts keep both edits, and lists get what each added without what each removed. A
single value takes the later change. A task whose instructions change must be released again for dispatch.
"""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from afterchat.domain import combining, limits, long_texts, refs, versions
from afterchat.domain.versions import Version
from afterchat.errors import Forbidden, NeedsConsent, Refused
from afterchat.messages import Message, say
from afterchat.ops.copies import imported_values, past_reading, pasts
from afterchat.ops.copies.pasts import Past
from afterchat.ops.core import consent
from afterchat.ops.core.access import Rights
from afterchat.ops.records import checkboxes, claims, editing, placements, revisions, task_guard
from afterchat.store import splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Project, Record

CLASH_TAG = "clash"
# A clash in one of these leaves two texts in the record, which someone must make one.
_WRITTEN = ("title", *long_texts.NAMES)


def joined(ours: Past, theirs: Past, name: str) -> Version:
    return versions.joined(ours.history(name), theirs.history(name), combining.for_field(name))


@dataclass
class Plan:
    """What a merge does to one record. Making it writes nothing, so it is the dry run too."""

    ours: Past
    theirs: Past
    # The ref that the record gets if it moves.
    new_ref: str
    # Whether each store has the record from an import of its own.
    are_twins: bool = False
    wanted: dict[str, Version] = field(default_factory=dict)
    clashes: list[str] = field(default_factory=list)
    refusals: list[Message] = field(default_factory=list)
    # The fields in which a change that was made here stays.
    kept: list[str] = field(default_factory=list)
    is_override: bool = False

    @property
    def changes(self) -> dict[str, Any]:
        return {name: one.value for name, one in self.wanted.items() if one.value != self.ours.value(name)}

    def make(self, may: Rights, *, follows_moves: bool) -> None:
        pasts.infer_base(self.ours, self.theirs)
        pasts.infer_base(self.theirs, self.ours)
        imported_values.compare(self.ours, self.theirs, are_twins=self.are_twins)
        names = ["deleted"] if self.theirs.record.purged_at else pasts.all_fields(self.ours.record.type)
        self.wanted = {
            name: joined(self.ours, self.theirs, name) for name in names if follows_moves or name != "project"
        }
        self._weigh_deletion()
        for name, value in self.changes.items():
            try:
                may.require_write(self.ours.record.project_id)
                self._require_fit(may, name, value)
            except NeedsConsent:
                raise
            except (Refused, Forbidden) as error:
                # It is not learned either, so the next merge offers it again.
                del self.wanted[name]
                self.refusals.append(say("the change of its {} is left out: {}", _spoken(name), error))
        self._note_clashes()
        self.kept = [_spoken(name) for name, one in self.wanted.items() if self._is_ahead(name, one)]

    def changes_in_words(self) -> str:
        record, changes = self.ours.record, self.changes
        said = [_change_in_words(name, value, self.new_ref) for name, value in changes.items()]
        ends_work = changes.get("deleted") or changes.get("status", [record.status])[0] != record.status
        if ends_work and (run := claims.last_run(record)) and not run.ending:
            said.append(f"which ends the claim of {run.actor_id}")
        return f"{record.ref}: {', '.join(said)}"

    def _is_ahead(self, name: str, version: Version) -> bool:
        theirs = self.theirs.history(name).version
        return version.edits > theirs.edits and version.value != theirs.value

    def _weigh_deletion(self) -> None:
        version = self.wanted["deleted"]
        if self.ours.value("deleted") == self.theirs.value("deleted"):
            return
        deleting, other = (self.ours, self.theirs) if self.ours.value("deleted") else (self.theirs, self.ours)
        if deleting.history("deleted").version.edits == other.history("deleted").version.edits:
            # No one has deleted it. It has gone with an import that was undone.
            self.wanted["deleted"] = version._replace(value=False)
        elif version.value and self.are_twins and version.stamp[1].startswith(pasts.UNDONE):
            # Taking back one import says nothing against another.
            self.wanted["deleted"] = version.followed_by(False)
        elif version.value and other.work() - deleting.work():
            self.wanted["deleted"] = version.followed_by(False)._replace(has_clash=True)

    def _require_fit(self, may: Rights, name: str, value: Any) -> None:
        record = self.ours.record
        _require_within_limits(name, value)
        if name in ("status", "acceptance"):
            after = self._as_merged("status", name)
            # The other store's checks and their proof are not this one's.
            self.is_override |= task_guard.require_no_shortcut(may, after, splices.state_of(record), "Merged")
        elif name == "tier" and value == "pinned" and placements.overflow(self._as_merged("title", "kind", "body")):
            raise Refused("the pinned page has no room for it. Unpin another note, and merge again.")
        elif name == "needs_review" and not value:
            may.require_admin(record.project_id, "spare a task its review")
        elif name == "project" and self.new_ref == record.ref:
            require_right_to_move(may, record, value)
            raise Refused("it was moved during the merge. Merge again.")
        if record.type == "note" and "pinned" in (self.ours.value("tier"), value if name == "tier" else ""):
            consent.require_to_change_pinned(may)

    def _as_merged(self, *names: str) -> Record:
        """Give an unsaved copy of the record with these fields merged, in the project where it will be."""
        after = copy(self.ours.record)
        for name in self.wanted.keys() & names:
            _set_field(after, name, self.wanted[name].value, self.theirs.record)
        after.project = Project.objects.filter(key=self.new_ref.partition("-")[0]).first() or after.project
        return after

    def _note_clashes(self) -> None:
        clashing = [name for name, one in self.wanted.items() if one.has_clash]
        self.clashes = [self._clash_in_words(name) for name in clashing]
        stamps = [self.wanted[name].stamp for name in clashing if name in _WRITTEN]
        tags = self.wanted.get("tags")
        if stamps and tags and CLASH_TAG not in tags.value and len(tags.value) < limits.TAGS:
            self.wanted["tags"] = tags.followed_by(sorted([*tags.value, CLASH_TAG]), stamps)

    def _clash_in_words(self, name: str) -> str:
        if name == "deleted":
            return "it was deleted in one store and changed in the other, so it stays"
        if name in _WRITTEN:
            return f"both stores changed its {name}, so it has both texts and the tag {CLASH_TAG}"
        values = [self.wanted[name].value, self.ours.value(name), self.theirs.value(name)]
        now, here, there = (_shown(name, value) for value in values)
        return f"both stores changed its {_spoken(name)} (here {here}, there {there}); it is now {now}"

    def carry_out(self, write: Write, may: Rights) -> None:
        with past_reading.step(write, self.ours, self.wanted):
            if changes := self.changes:
                self._write(write, may, changes)

    def _write(self, write: Write, may: Rights, changes: dict[str, Any]) -> None:
        record = self.ours.record
        if changes.get("deleted") is False:
            editing.set_deleted(write, record, False, imported=True)
        self._revise(write, may, changes)
        if "needs_review" in changes:
            task_guard.set_review(write, may, record, changes["needs_review"])
        if "project" in changes and (ref := refs.parse(self.new_ref)):
            editing.move(write, record, Project.objects.get(key=ref.project), ref.number, imported=True)
        if "paths" in changes:
            placements.set_paths(write, may, record, changes["paths"])
        if "tier" in changes:
            placements.place(write, record, changes["tier"])
        if changes.get("deleted"):
            editing.set_deleted(write, record, True)
        Record.objects.filter(pk=record.pk).update(updated_at=write.now, updated_by=write.caller.actor)

    def _revise(self, write: Write, may: Rights, changes: dict[str, Any]) -> None:
        record = self.ours.record
        before, written = splices.state_of(record), record.written()
        for name in changes.keys() & before.keys():
            _set_field(record, name, changes[name], self.theirs.record)
        if revisions.save(write, record, before, imported=True):
            writer.index_again(record)
            if record.type != "file":
                editing.written(may, record, written, record.written(), is_new=False)
                checkboxes.count_around(record)
        if record.type == "note" and "body" in changes:
            placements.forget_digests(record)
        if self.is_override:
            write.event("check_overridden", record.ref, status=record.status)
        is_deleted = bool(changes.get("deleted"))
        if record.type == "task" and (is_deleted or record.status != before["status"]):
            task_guard.follow(write, record, before, is_deleted=is_deleted)


def require_right_to_move(may: Rights, record: Record, key: str) -> None:
    may.require_write(record.project_id)
    if project := Project.objects.filter(key=key).first():
        may.require_write(key)
        if record.type == "task":
            task_guard.require_fit_to_move(may, record, project)


def _set_field(record: Record, name: str, value: Any, theirs: Record) -> None:
    if name == "status":
        record.status, record.reason = value
        if record.status == theirs.status:
            record.closed_at = theirs.closed_at
    elif name == "acceptance":
        record.acceptance = _numbered(record, value, theirs)
    else:
        setattr(record, name, value)


def _numbered(task: Record, texts: list[str], theirs: Record) -> list[dict[str, Any]]:
    """Number criteria as the other store has, where that gives no number of ours to other words."""
    numbers = {one["text"]: one["number"] for one in task.acceptance}
    their_numbers = {one["text"]: one["number"] for one in theirs.acceptance}
    for text in sorted(texts, key=lambda text: their_numbers.get(text, 0)):
        if text not in numbers:
            numbers[text] = task.last_criterion = max(task.last_criterion + 1, their_numbers.get(text, 0))
    return [{"number": numbers[text], "text": text} for text in dict.fromkeys(texts)]


def _require_within_limits(name: str, value: Any) -> None:
    most = {"title": limits.TITLE_CHARS, "tags": limits.TAGS, "acceptance": limits.CRITERIA}
    text = value[1] if name == "status" else value if name in long_texts.NAMES else ""
    if (name in most and len(value) > most[name]) or len(text.encode()) > limits.TEXT_BYTES:
        raise Refused("with both stores' changes it would be too long. Shorten one of the two, and merge again.")


def _spoken(name: str) -> str:
    words = {"deleted": "deletion", "not_before": "start date", "acceptance": "criteria", "needs_review": "review"}
    return words.get(name, name)


def _change_in_words(name: str, value: Any, new_ref: str) -> str:
    if name == "deleted":
        return "deleted" if value else "restored"
    if name == "project":
        return f"moved to {new_ref}"
    return f"{name} {_shown(name, value)}" if name in ("status", "priority", "kind", "tier") else _spoken(name)


def _shown(name: str, value: Any) -> str:
    if name == "status":
        return str(value[0])
    return (", ".join(value) if isinstance(value, list) else str(value)) or "none"
