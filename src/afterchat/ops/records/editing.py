"""The steps that creating and updating share, for every type of record."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal, cast

from afterchat.domain import limits, long_texts
from afterchat.domain.events import ENTRY_EVENTS
from afterchat.domain.refs import Ref
from afterchat.domain.vocabulary import CLOSED_STATUSES, RecordType
from afterchat.errors import Invalid, Refused
from afterchat.messages import Arg, PerFace, say
from afterchat.ops.core import binding, consent, lookup
from afterchat.ops.core.access import Rights
from afterchat.ops.records import checkboxes, describe, links, mentions, placements, revisions
from afterchat.schemas.base import Args
from afterchat.schemas.records import RESTORED, Saved, UpdateRecord
from afterchat.store import hashing, saving, splices
from afterchat.store.index import writer
from afterchat.store.ledger import Write
from afterchat.store.models import Entry, File, FormerRef, Project, Record
from afterchat.store.prepared import Prepared

REPEAT_WINDOW = timedelta(minutes=1)
_last_twin = Prepared(lambda mark: Record.objects.filter(fingerprint=mark).order_by("-pk")[:1])
_NOT_INDEXED = {"status", "priority", "not_before", "assignee", "scope"}
_NOT_ABOUT_BOXES = {"status", "reason", "priority", "not_before", "assignee", "scope", "tags"}


def new(write: Write, project: Project, record_type: RecordType, **fields: Any) -> Record:
    """Make an unsaved record, with its ref."""
    record = numbered(write, project, record_type, project.next_number(record_type))
    for name, value in fields.items():
        setattr(record, name, value)
    return record


def numbered(write: Write, project: Project, record_type: RecordType, number: int) -> Record:
    """Make an unsaved record, with a number that has been taken from the project."""
    actor = write.caller.actor
    record = saving.new(Record, type=record_type, created_by_id=actor, updated_by_id=actor)
    record.index_version = writer.VERSION
    record.created_at = record.updated_at = write.now
    _place(record, project, number)
    return record


def _place(record: Record, project: Project, number: int) -> None:
    record.project = project
    record.ref = Ref(project.key, cast(RecordType, record.type), number).record
    record.position = number


def fingerprint(write: Write, project: Project, args: Args) -> str:
    given = args.model_dump(mode="json", exclude={"project"})
    # To the day, since a span such as 7d ends later each time that it is read.
    if given.get("not_before"):
        given["not_before"] = given["not_before"][:10]
    return hashing.digest(write.caller.actor, [project.key, type(args).__name__, given])


def repeat(write: Write, may: Rights, project: Project, mark: str) -> Saved | None:
    """Answer with the record that the same call has just made. A client that lost a reply must not get a twin."""
    for first in _last_twin(mark):
        if first.deleted_at or first.project_id != project.key or abs(write.now - first.created_at) >= REPEAT_WINDOW:
            break
        write.notices.append(f"You created this same {first.type} within the last minute, so no second one was made.")
        return describe.saved(write, may, first, "repeated")
    return None


def create(write: Write, may: Rights, record: Record, file: File | None = None) -> None:
    if record.project_id == may.folder_project:
        binding.add_new_marks(write, record.project_id)
    revisions.save(write, record, None, file)
    if record.kind == "question":
        mentions.note(write, record)
    writer.index_new(record)
    if not file:
        written(may, record, "", record.written())


def written(may: Rights, record: Record, before: str, after: str, *, is_new: bool = True) -> None:
    """Update mentions and checkboxes after a change of text. Citations are checked only in a text that `is_new`."""
    links.follow_mentions(may, record, before, after, checked=is_new)
    if "[ ]" in before or "[ ]" in after:
        checkboxes.count(record)


def add_tags(write: Write, record: Record, tags: Iterable[str]) -> None:
    before = splices.state_of(record)
    record.tags = with_tags(record.tags, tags)
    if revisions.save(write, record, before):
        writer.index_again(record)


def add_entry(
    write: Write,
    record: Record,
    text: str,
    *,
    kind: str = "comment",
    at: datetime | None = None,
    author: str = "",
    is_indexed_later: bool = False,
    **facts: Any,
) -> Entry:
    record.last_entry += 1
    saving.update(record, "last_entry")
    entry = saving.new(
        Entry,
        record=record,
        number=record.last_entry,
        kind=kind,
        event=write.head.number + 1,
        created_at=at or write.now,
        created_by_id=write.caller.actor,
        source_author=author,
        salt=hashing.new_salt(),
        text=text,
    )
    saving.insert([entry])
    write.event(ENTRY_EVENTS[kind], record.ref, entry=entry.number, digest=hashing.digest(entry.salt, text), **facts)
    # An imported comment names the people of another place.
    if kind in mentions.ENTRY_KINDS and not facts.get("imported"):
        mentions.note(write, record, entry)
    if not is_indexed_later:
        writer.index_entry(entry)
    return entry


def set_deleted(write: Write, record: Record, deleted: bool, **facts: Any) -> None:
    record.deleted_at = write.now if deleted else None
    record.save(update_fields=["deleted_at"])
    write.event("deleted" if deleted else "restored", record.ref, **facts)
    checkboxes.count_around(record)
    if deleted:
        placements.tell_of_lost_pin(write, record)


def move(write: Write, record: Record, project: Project, number: int = 0, **facts: Any) -> None:
    """Move a record. `number` is one that was set aside for it there."""
    former = FormerRef.objects.create(ref=record.ref, record=record)
    _place(record, project, number or project.next_number(cast(RecordType, record.type)))
    record.save(update_fields=["project", "ref", "position"])
    # A branch's name tells of the project that it has left.
    record.runs.update(branch="", head="")
    write.event("moved", record.ref, target=former.ref, **facts)
    write.notices.append(f"Moved from {former.ref}, which still resolves to it.")


def with_tags(tags: Iterable[str], added: Iterable[str] = (), removed: Iterable[str] = ()) -> list[str]:
    result = sorted({*tags} - {*removed} | {*added})
    if len(result) > limits.TAGS:
        how = PerFace(say(" with {}", Arg("untag")), web="")
        raise Refused(
            say("That would make {} tags, and the limit is {}. Remove some{}.", len(result), limits.TAGS, how)
        )
    return result


def outdates_index(changed: Iterable[str]) -> bool:
    return not _NOT_INDEXED.issuperset(changed)


class Update:
    """One update of a record: open it, set the record's fields, `save` them, edit its links, and `finish`."""

    def __init__(
        self, write: Write, may: Rights, record_type: RecordType, args: UpdateRecord, clear: list[str]
    ) -> None:
        self.write, self.may, self.args, self.clear = write, may, args, clear
        self.record = record = lookup.record(may, args.ref, record_type)
        may.require_write(record.project_id)
        self.size_before = placements.share_of_page(record)
        if record.deleted_at and not record.purged_at and args.deleted is False:
            set_deleted(write, record, False)
        if record.purged_at or not (args.deleted and args.model_fields_set == {"ref", "deleted"}):
            lookup.require_live(record)
        self.before = splices.state_of(record)
        self.written_before = record.written()

        if args.revert_to:
            write.notices.append("A revert does not change the status, links or comments.")
            for name, value in revisions.replay(record, args.revert_to)[1].items():
                # Undoing an edit must not reopen a task that has been closed since.
                if name not in ("status", "reason"):
                    setattr(record, name, value)
        for name in set(clear) & set(self.before):
            if name != "tags" and getattr(args, name):
                raise Invalid(say("{} is both given and named in {}. Pass one of the two.", Arg(name), Arg("clear")))
            setattr(record, name, type(self.before[name])())
        for name in ("title", *long_texts.names_of(record_type)):
            if text := getattr(args, name):
                setattr(record, name, text)
        record.tags = with_tags(record.tags, args.tags, args.untag)

    def require_read(self) -> None:
        """Require `if_revision` where a text is replaced. Filling an empty one, or adding criteria, needs none."""
        after = splices.state_of(self.record)
        replaced = [name for name in long_texts.NAMES if self.before.get(name) and after[name] != self.before[name]]
        if any(criterion not in after["acceptance"] for criterion in self.before.get("acceptance", ())):
            replaced.append("acceptance")
        # Emptying is asked for by name. Emptying and appending in one call is a replacement like any other.
        emptied = () if getattr(self.args, "append", None) else self.clear
        revisions.require_read(self.record, self.args.if_revision, [name for name in replaced if name not in emptied])

    def save(self, *, is_indexed_later: bool = False) -> None:
        write, may, record = self.write, self.may, self.record
        facts = {"reverted_to": self.args.revert_to} if self.args.revert_to else {}
        self.changed = revisions.save(write, record, self.before, None, **facts)
        if outdates_index(self.changed):
            if not is_indexed_later:
                writer.index_again(record)
            if record.type != "file":
                written(may, record, self.written_before, record.written(), is_new=not self.args.revert_to)
        if "link" in self.clear:
            links.clear(write, may, record, "related")
        links.remove_refs(write, may, record, self.args.unlink)
        links.add_refs(write, may, record, "related", self.args.link)

    def finish(self) -> Saved:
        changed = self.close()
        outcome: Literal["updated", "unchanged"] = "updated" if self.write.kinds else "unchanged"
        return describe.saved(self.write, self.may, self.record, outcome, changed)

    def close(self) -> list[str]:
        """Finish without describing the record. Returns the names of what changed."""
        write, record = self.write, self.record
        if self.args.move_to and self.args.move_to != record.project_id:
            move(write, record, lookup.project_to_write(self.may, self.args.move_to))
        if self.args.deleted and not record.deleted_at:
            set_deleted(write, record, True)
        if not write.kinds:
            return []
        relinked = not {"linked", "unlinked"}.isdisjoint(write.kinds)
        # A task that was closed before a box was written settles that box only once it is reopened.
        is_reopened = self.before.get("status") in CLOSED_STATUSES and not record.closed_at
        if relinked or is_reopened or set(self.changed) - _NOT_ABOUT_BOXES:
            checkboxes.count_around(record)
        if record.type == "note":
            placements.require_room(record, unless_within=self.size_before)
            # A link changes nothing on the pinned page. What supersedes a pinned note unpins it, and is judged there.
            if write.kinds - {"linked", "unlinked"} and placements.tier_of(record) == "pinned":
                consent.require_to_change_pinned(self.may)
        record.updated_at, record.updated_by_id = write.now, write.caller.actor
        saving.update(record, "updated_at", "updated_by")
        if "restored" in write.kinds:
            write.notices.append(RESTORED)
        others = {"links": relinked, "tier": "shelved" in write.kinds, "paths": "paths_named" in write.kinds}
        return self.changed + [name for name in others if others[name]]
