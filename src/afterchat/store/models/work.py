from django.db import models
from django.db.models import Q

HANDED_OVER = ("handover", "partial", "blocked")
ENDED_PROCESS = "gone"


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
    proof = models.CharField(max_length=20, default="", db_index=True)
    first_entry = models.PositiveIntegerField(help_text="The work that it carries on began with this entry.")
    began_at = models.DateTimeField(help_text="And at this time.")
    instructions_after = models.PositiveIntegerField(help_text="It follows the instructions after this entry.")
    instructions_to = models.PositiveIntegerField()
    pid = models.PositiveIntegerField(null=True)
    machine = models.TextField(default="")
    worktree = models.TextField(default="")
    scope = models.JSONField(default=list)
    base = models.JSONField(null=True, help_text="The head and the uncommitted files that its changes count from.")
    ended_by = models.CharField(max_length=64, default="")
    process = models.CharField(max_length=200, default="", help_text="Its holder's, until that has ended.")
    worktree_id = models.CharField(max_length=32, default="")
    repository = models.TextField(default="", help_text="The main worktree, if that is on the store's own machine.")
    branch = models.TextField(default="", help_text="Its worktree's, when that was last seen.")
    head = models.CharField(max_length=64, default="")
    sent_back = models.CharField(max_length=8, default="", db_default="", help_text="Why its finish could not land.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task"], condition=Q(is_last=True), name="one_last_run")]

    def __str__(self) -> str:
        return f"run {self.pk}"


class Delivery(models.Model):
    """The code of a task's finish, and whether it is in the main branch."""

    task = models.OneToOneField("Record", models.PROTECT, primary_key=True, related_name="delivery")
    project = models.CharField(max_length=10, help_text="Whose repository it is in, wherever the task moves.")
    event = models.PositiveBigIntegerField(help_text="The finish's.")
    state = models.CharField(max_length=8)
    is_of_subtasks = models.BooleanField(default=False, help_text="Then it has no work, and its state follows theirs.")
    is_backfilled = models.BooleanField(default=False, help_text="Made by a migration, and not looked at since.")
    main = models.TextField(default="")
    commit = models.CharField(max_length=64, default="", help_text="On the main branch: the landing, or the revert.")
    branch = models.TextField(default="")
    head = models.CharField(max_length=64, default="")
    is_pushed = models.BooleanField(null=True, help_text="To `branch`, at the finish. Known only of a workspace.")
    paths = models.JSONField(default=list)
    work = models.JSONField(null=True, help_text="A `domain.landing.Work`.")

    class Meta:
        indexes = [
            models.Index(fields=["project", "event"], name="delivery_project"),
            models.Index(fields=["state", "project", "task"], name="delivery_state"),
        ]

    def __str__(self) -> str:
        return self.state


class Diff(models.Model):
    """A finish's own changes, for readers who have no checkout. In no index, and apart because it is large."""

    delivery = models.OneToOneField(Delivery, models.CASCADE, primary_key=True, related_name="diff")
    file_count = models.PositiveIntegerField(help_text="With those that are left out of `files`.")
    added = models.PositiveIntegerField()
    removed = models.PositiveIntegerField()
    files = models.JSONField(help_text="Each a `domain.diffs.FileDiff`.")

    def __str__(self) -> str:
        return f"diff {self.pk}"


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
