import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any, Self

from django.db import models
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.lookups import In

from afterchat.domain import long_texts
from afterchat.domain.vocabulary import OPEN_STATUSES, PRIORITIES, Priority
from afterchat.store.batches import batched
from afterchat.store.models.projects import Project

_REFS_AT_ONCE = 500
# The columns that hold what is written in a record, besides its title. All but the criteria are strings.
PROSE = ("reason", *long_texts.NAMES)
TEXTS = (*PROSE, "acceptance")
URGENT_FIRST = PRIORITIES[::-1]
# A query must say it just so, to be answered from the index of assigned tasks.
ASSIGNED = Q(assignee__gt="")


def _actor() -> "models.ForeignKey[Any, Any]":
    return models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="+", db_index=False)


class _Mirror(models.BooleanField):
    """A copy of a fact in another table, for an index to hold. `save` leaves it alone, since it may be stale."""

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        return None if add else F(self.attname)

    def deconstruct(self) -> Any:
        name, _, args, options = super().deconstruct()
        return name, "django.db.models.BooleanField", args, options


class RecordQuerySet(models.QuerySet["Record"]):
    def among(self, few: Q) -> "RecordQuerySet":
        """Like `filter`, where that names few ids. SQLite would otherwise begin with all of a project's records."""
        return Record.objects.filter(few, Exists(self.filter(pk=OuterRef("pk"))))

    def live(self) -> Self:
        return self.filter(deleted_at=None)

    def of_any_project(self) -> Self:
        """Name every project, since each index of records begins with one."""
        return self.filter(project__in=Project.objects.values("pk"))

    def brief(self) -> Self:
        return self.defer(*TEXTS, "needs_review", "is_archived", "scope")


class Record(models.Model):
    """A task, a note or a file. They share a table, because links, revisions, refs and search treat them alike."""

    ref = models.CharField(max_length=24, unique=True)
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    project = models.ForeignKey("Project", models.PROTECT, related_name="records", db_index=False)
    type = models.CharField(max_length=8)
    status = models.CharField(max_length=12, default="")
    kind = models.CharField(max_length=12, default="")
    rank = models.PositiveSmallIntegerField(default=2, help_text="The priority, as a number that sorts urgent first.")
    position = models.FloatField(default=0, help_text="The order among tasks of one priority.")
    revision = models.PositiveIntegerField(default=0)
    last_criterion = models.PositiveIntegerField(default=0)
    last_entry = models.PositiveIntegerField(default=0)
    index_version = models.PositiveSmallIntegerField(default=0, db_index=True)
    created_at = models.DateTimeField()
    created_by = _actor()
    updated_at = models.DateTimeField()
    updated_by = _actor()
    closed_at = models.DateTimeField(null=True)
    deleted_at = models.DateTimeField(null=True)
    purged_at = models.DateTimeField(null=True)
    fingerprint = models.CharField(max_length=64, default="", help_text="Of the call that made it, to know a repeat.")
    # SQLite reads a row from its start, so the long columns stand last.
    title = models.TextField()
    tags = models.JSONField(default=list)
    reason = models.TextField(default="")
    acceptance = models.JSONField(default=list)
    direction = models.TextField(default="")
    context = models.TextField(default="")
    body = models.TextField(default="")
    # It is nullable so that SQLite can add it without copying the table.
    needs_review = models.BooleanField(null=True)
    waits_until = models.DateTimeField(null=True)
    is_archived = _Mirror(null=True, help_text="True for a note whose placement is the archive, and else null.")  # type: ignore[misc]
    assignee = models.CharField(max_length=64, default="", help_text="Any name. Empty for none.")
    scope = models.JSONField(default=list, help_text="The paths that work on the task is to change.")

    objects = RecordQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["project", "type", "deleted_at", "status", "rank", "position"], name="record_queue"),
            models.Index(
                fields=["project", "kind", "deleted_at", "updated_at", "id", "is_archived"], name="record_kind"
            ),
            models.Index(fields=["project", "updated_at"], name="record_recent"),
            models.Index(fields=["project", "type", "deleted_at", "status", "updated_at"], name="record_status_recent"),
            models.Index(fields=["fingerprint"], name="record_fingerprint"),
            models.Index(
                fields=["project", "type", "deleted_at", "id", "updated_at", "is_archived"], name="record_newest"
            ),
            models.Index(fields=["project", "kind", "deleted_at", "id"], name="record_kind_newest"),
            models.Index(fields=["waits_until"], condition=Q(waits_until__isnull=False), name="record_dated"),
            models.Index(
                fields=["project", "type", "deleted_at", "status", "assignee", "rank", "position"],
                condition=ASSIGNED,
                name="record_assigned",
            ),
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def priority(self) -> Priority:
        return URGENT_FIRST[self.rank]

    @priority.setter
    def priority(self, priority: Priority) -> None:
        self.rank = URGENT_FIRST.index(priority)

    @property
    def not_before(self) -> str:
        """`waits_until`, as a revision holds it."""
        return self.waits_until.astimezone(UTC).isoformat() if self.waits_until else ""

    @not_before.setter
    def not_before(self, time: str) -> None:
        self.waits_until = datetime.fromisoformat(time) if time else None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    def all_refs(self) -> list[str]:
        return [self.ref, *self.former_refs.values_list("ref", flat=True)]

    def texts(self) -> list[str]:
        """Give all that is written in it besides its title."""
        criteria = "\n".join(criterion["text"] for criterion in self.acceptance)
        texts = [*(getattr(self, name) for name in PROSE), criteria]
        return [text for text in texts if text]

    def written(self) -> str:
        return "\n".join([self.title, *self.texts()])


class FormerRef(models.Model):
    """A ref that a record had before it moved."""

    ref = models.CharField(max_length=24, primary_key=True)
    record = models.ForeignKey(Record, models.PROTECT, related_name="former_refs")

    def __str__(self) -> str:
        return self.ref


def records_named(refs: Iterable[str]) -> dict[str, int]:
    """Each one's record, also if that has moved since."""
    found: dict[str, int] = {}
    for batch in batched(sorted(set(refs)), _REFS_AT_ONCE):
        found.update(Record.objects.filter(ref__in=batch).values_list("ref", "pk"))
        found.update(FormerRef.objects.filter(ref__in=batch).values_list("ref", "record"))
    return found


class Revision(models.Model):
    """What one edit changed. `store/splices.py` defines the form of `changes`."""

    record = models.ForeignKey(Record, models.PROTECT, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    created_at = models.DateTimeField()
    created_by = _actor()
    fields = models.JSONField(default=list)
    salt = models.CharField(max_length=32, help_text="Of the digest in its event. Empty once purged.")
    changes = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "number"], name="one_revision_per_number")]

    def __str__(self) -> str:
        return f"revision {self.number}"


class Entry(models.Model):
    """A line on a task's timeline. It is never edited."""

    record = models.ForeignKey(Record, models.PROTECT, related_name="entries", db_index=False)
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=16, default="comment")
    created_at = models.DateTimeField()
    created_by = _actor()
    source_author = models.TextField(default="")
    salt = models.CharField(max_length=32, help_text="Of the digest in its event. Empty once purged.")
    text = models.TextField()
    event = models.BigIntegerField(null=True, help_text="The number of the one that records it, with git's facts.")
    withdrawn = models.BooleanField(
        null=True, help_text="By an undo. It can be read, and reaches no runbook or briefing."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "number"], name="one_entry_per_number")]

    def __str__(self) -> str:
        return f"entry {self.number}"

    @property
    def ref(self) -> str:
        return f"{self.record.ref}.{self.number}"


class Mention(models.Model):
    """An entry or a question that has an `@name` in it. The name stays in the text alone, where a purge reaches it."""

    event = models.PositiveBigIntegerField(db_index=True, help_text="The number of the one that made the text.")
    record = models.ForeignKey(Record, models.PROTECT, related_name="+", db_index=False)
    entry = models.ForeignKey(Entry, models.PROTECT, null=True, related_name="+", db_index=False)

    def __str__(self) -> str:
        return f"mention in event {self.event}"


class Link(models.Model):
    """One fact about two records, read from the source: it is blocked by, has as parent or supersedes the target."""

    source = models.ForeignKey(Record, models.PROTECT, related_name="links_out", db_index=False)
    relation = models.CharField(max_length=12)
    target = models.ForeignKey(Record, models.PROTECT, related_name="links_in")
    place = models.TextField(default="", help_text="Of a citation, given or written in a text: what follows the ref.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "relation", "target", "place"], name="one_link_per_fact"),
            models.UniqueConstraint(fields=["source"], condition=Q(relation="parent"), name="one_parent"),
        ]
        indexes = [models.Index(fields=["relation", "target", "source"], name="link_relation")]

    def __str__(self) -> str:
        return f"{self.source} {self.relation} {self.target}"


class Origin(models.Model):
    """Where an imported record came from, which is also how a repeated import knows it."""

    record = models.OneToOneField(Record, models.PROTECT, related_name="origin")
    project = models.ForeignKey("Project", models.PROTECT, related_name="+", db_index=False)
    source = models.CharField(max_length=30)
    source_id = models.CharField(max_length=200)
    author = models.TextField(default="")
    version = models.CharField(max_length=64)
    comments = models.PositiveIntegerField(default=0, help_text="The source's number of the last one brought in.")
    links = models.JSONField(default=list, help_text="Those made so far; a repeat must not undo a later unlink.")
    # These are nullable so that SQLite can add them without copying the table.
    updated_at = models.DateTimeField(null=True, help_text="When the source says that the record last changed.")
    saved_at = models.DateTimeField(null=True, help_text="When the file that it last followed was saved.")
    base = models.JSONField(null=True, help_text="What was last imported, as `ops/imports/bases.py` spells it.")
    clashes = models.JSONField(null=True, help_text="For each field that clashes, a digest of the source's value.")
    earlier = models.JSONField(null=True, help_text="This row as it was before each import that changed it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source_id", "source", "project"], name="one_import_per_id")]

    def __str__(self) -> str:
        return f"{self.source} {self.source_id}"


# As a range of times, since for "is not null" SQLite goes through the live ones too.
DELETED = Q(deleted_at__gte=datetime(1, 1, 2, tzinfo=UTC))
OPEN_BLOCKER = Q(relation="blocked_by", target__status__in=OPEN_STATUSES, target__deleted_at=None)
LIVE_REPLACEMENT = Q(relation="supersedes", source__deleted_at=None)


def live_replacements() -> models.QuerySet[Link]:
    """For asking of many notes. It reads only indexes, where `LIVE_REPLACEMENT` reads each replacement's row."""
    deleted = Record.objects.of_any_project().filter(DELETED, type="note")
    return Link.objects.filter(relation="supersedes").exclude(source__in=deleted.values("pk"))


def in_projects(keys: Collection[str]) -> Q:
    """Select these projects' records. For a single one, SQLite would walk all of its records to have them by time."""
    return Q(project__in=keys if len(keys) > 1 else [*keys, ""])


def is_among(ids: Any) -> Q:
    """Like `pk__in`, where that may name many ids. SQLite then goes through an index, and reads no rows."""
    return Q(In(F("pk") + 0, ids))


@cache
def is_superseded() -> Q:
    return Q(Exists(live_replacements().filter(target=OuterRef("pk"))))
