from django.db import models


class ImportStep(models.Model):
    """One transaction of an import or a merge. It says which events an undo has to reverse, and holds no text."""

    number = models.PositiveBigIntegerField(db_index=True, help_text="Of the import: that of its first event.")
    key = models.CharField(max_length=32, db_index=True, help_text="The id that the import's client chose.")
    actor = models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="+", db_index=False)
    project = models.ForeignKey("Project", models.PROTECT, related_name="+", db_index=False)
    source = models.CharField(max_length=30)
    time = models.DateTimeField()
    first_event = models.PositiveBigIntegerField()
    last_event = models.PositiveBigIntegerField()
    added = models.PositiveIntegerField(help_text="How many records it made.")
    is_undone = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"import {self.number}, from event {self.first_event}"
