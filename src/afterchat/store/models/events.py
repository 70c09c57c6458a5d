import uuid

from django.db import models


class Head(models.Model):
    """The store's single row: its identity, and the end of its ledger. Every writer locks it.

    A process of any age must be able to read these columns, to learn that it is too old.
    """

    uuid = models.UUIDField(default=uuid.uuid4)
    number = models.PositiveBigIntegerField(default=0)
    hash = models.CharField(max_length=64, default="0" * 64)

    def __str__(self) -> str:
        return f"{self.number} {self.hash}"


class Event(models.Model):
    """One row of the ledger. Triggers refuse to update or delete it, and it has no keys into other tables."""

    number = models.PositiveBigIntegerField(primary_key=True)
    encoding = models.PositiveSmallIntegerField()
    time = models.DateTimeField(db_index=True)
    actor = models.CharField(max_length=64)
    as_owner = models.BooleanField()
    kind = models.CharField(max_length=32)
    project = models.CharField(max_length=10)
    ref = models.CharField(max_length=24)
    target = models.CharField(max_length=24)
    facts = models.JSONField()
    git = models.JSONField(null=True)
    digests = models.JSONField(help_text="The salted digest of each free string.")
    previous_hash = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=[*names.split("_"), "number"], name=f"event_{names}")
            for names in ("project", "ref", "target", "actor", "kind", "project_kind", "project_actor", "actor_kind")
        ]

    def __str__(self) -> str:
        return f"event {self.number}"


class EventStrings(models.Model):
    """An event's free strings, as {name: [salt, value]}. They stand apart so that a purge leaves the event alone."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="strings")
    salted = models.JSONField()

    def __str__(self) -> str:
        return f"strings of event {self.pk}"


class Receipt(models.Model):
    """The answer that was given to a write with an Idempotency-Key."""

    actor = models.CharField(max_length=64)
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    created_at = models.DateTimeField(db_index=True)
    answer = models.TextField(help_text="Empty once a record in it is purged.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["actor", "key"], name="one_receipt_per_key")]

    def __str__(self) -> str:
        return self.key
