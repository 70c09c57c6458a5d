from django.db import models


class MergeStep(models.Model):
    """What a merge of an export did to a record. It holds no text.

    The revisions and events that it made are no edits of this store's. They stand for the edits in `learned`.
    """

    record = models.ForeignKey("Record", models.PROTECT, related_name="merge_steps")
    after_revision = models.PositiveIntegerField(help_text="0 if the merge brought the record.")
    last_revision = models.PositiveIntegerField()
    after_event = models.PositiveBigIntegerField()
    last_event = models.PositiveBigIntegerField()
    learned = models.JSONField(help_text="For each field or link: the ids of the edits, and the version's stamp.")

    def __str__(self) -> str:
        return f"merge after event {self.after_event}"
