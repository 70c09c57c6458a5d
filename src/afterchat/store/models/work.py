from django.db import models
from django.db.models import Q

HANDED_OVER = ("handover", "partial", "blocked")


class Run(models.Model):
    """One claim on a task. It is live until it ends or has been idle too long, which takes no daemon to notice."""

    task = models.ForeignKey("Record", models.PROTECT, related_name="runs")
    is_last = models.BooleanField(default=True)
    actor = models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="+", db_index=False)
    profile = models.CharField(max_length=20)
    started_at = models.DateTimeField()
    checkpoint_at = models.DateTimeField(help_text="Its start, until there is one.")
    seen_at = models.DateTimeField()
    live_until = models.DateTimeField()
    ending = models.CharField(max_length=12, default="", db_index=True, help_text="Empty until it ends.")
    proof = models.CharField(max_length=12, default="")
    first_entry = models.PositiveIntegerField(help_text="The work that it carries on began with this entry.")
    began_at = models.DateTimeField(help_text="And at this time.")
    instructions_after = models.PositiveIntegerField(help_text="It follows the instructions after this entry.")
    instructions_to = models.PositiveIntegerField()
    pid = models.PositiveIntegerField(null=True)
    machine = models.TextField(default="")
    worktree = models.TextField(default="")
    scope = models.JSONField(default=list)
    base = models.JSONField(null=True, help_text="The head and the uncommitted files that its changes count from.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task"], condition=Q(is_last=True), name="one_last_run")]

    def __str__(self) -> str:
        return f"run {self.pk}"


class Verdict(models.Model):
    """How a criterion stands in the review that is going on. The review's entry has the evidence."""

    task = models.ForeignKey("Record", models.PROTECT, related_name="verdicts", db_index=False)
    criterion = models.PositiveIntegerField(help_text="0 for a task that has none.")
    passed = models.BooleanField()
    question = models.ForeignKey(
        "Record", models.PROTECT, null=True, related_name="+", help_text="A person's, until answered."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "criterion"], name="one_verdict_per_criterion")]

    def __str__(self) -> str:
        return f"criterion {self.criterion}"
