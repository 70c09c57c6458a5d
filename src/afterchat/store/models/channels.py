import uuid

from django.db import models


class Channel(models.Model):
    """Where a person's notifications go, and how far sending has come."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True, help_text="Names it in events, and across a restore.")
    person = models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="channels", db_index=False)
    is_command = models.BooleanField()
    label = models.CharField(max_length=100, help_text="The service's name, with no part of the address.")
    sealed = models.TextField(help_text="The address or the command.")
    created_at = models.DateTimeField()
    cursor = models.PositiveBigIntegerField(help_text="The events up to this one are dealt with, but for `deferred`.")
    deferred = models.JSONField(default=list, help_text="Events that put a task in review during a harness run.")
    silences = models.JSONField(default=list, help_text="Those that it has told of, and that still last.")
    leased_until = models.DateTimeField(null=True, help_text="A process is sending, and no other may until then.")
    sent_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    def __str__(self) -> str:
        return f"channel {self.pk}"
