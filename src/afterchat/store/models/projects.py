import uuid

from django.db import models
from django.utils import timezone

from afterchat.domain.vocabulary import RecordType


class Project(models.Model):
    key = models.CharField(max_length=10, primary_key=True)
    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.TextField()
    description = models.TextField(default="")
    created_at = models.DateTimeField(default=timezone.now)
    verify = models.TextField(default="")
    verify_minutes = models.FloatField(default=60)
    setup = models.TextField(default="", db_default="", help_text="Run in each new worktree, before any work.")
    repository = models.TextField(null=True, help_text="Its address. Null until it is set, and empty once cleared.")  # noqa: DJ001
    credentials = models.TextField(default="", db_default="", help_text="Names for its workspaces, parted by spaces.")
    require_proof = models.BooleanField(default=False)
    require_review = models.BooleanField(default=False)
    idle_hours = models.FloatField(default=2)
    awaits_owner = models.BooleanField(
        default=False, db_default=False, help_text="Another person made it, and the owner has not accepted it."
    )
    main_branch = models.TextField(default="", db_default="", help_text="Empty where git is asked.")
    looks = models.JSONField(null=True, help_text="The last few `domain.landing.Look`s, so that none is repeated.")
    # Counters, not the highest number in use: a ref is never given twice, whatever was moved away.
    last_task = models.PositiveIntegerField(default=0)
    last_note = models.PositiveIntegerField(default=0)
    last_file = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.key

    def next_number(self, record_type: RecordType) -> int:
        return self.next_numbers(record_type, 1)[0]

    def next_numbers(self, record_type: RecordType, count: int) -> range:
        """Take the next numbers for records. Call it inside `writing`, on a project that was read there."""
        counter = f"last_{record_type}"
        last: int = getattr(self, counter)
        setattr(self, counter, last + count)
        self.save(update_fields=[counter])
        return range(last + 1, last + count + 1)


class Binding(models.Model):
    """One mark of a git repository that belongs to a project."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="bindings")
    mark = models.CharField(max_length=500)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["mark", "project"], name="one_binding_per_mark")]

    def __str__(self) -> str:
        return self.mark
