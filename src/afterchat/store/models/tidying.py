from django.db import models


class Kept(models.Model):
    """Somebody's word that two notes both hold, or that one holds although its files are gone."""

    note = models.ForeignKey("Record", models.PROTECT, related_name="+", db_index=False)
    other = models.ForeignKey("Record", models.PROTECT, related_name="+", help_text="The note itself, for its files.")
    seal = models.CharField(max_length=48, help_text="Of the note's text at the time: its length, and a digest.")
    other_seal = models.CharField(max_length=48, help_text="The same of the other note, or else of the paths.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["note", "other"], name="kept_once")]

    def __str__(self) -> str:
        return f"{self.note_id} beside {self.other_id}"
