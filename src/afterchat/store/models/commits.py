"""The index of commits. It is derived from git, and apart from the records' index, whose statistics it would swamp."""

from django.db import models


class Commit(models.Model):
    project = models.CharField(max_length=10)
    hash = models.CharField(max_length=64)
    time = models.DateTimeField(help_text="When it was written. A rebase keeps this.")
    committed_at = models.DateTimeField(help_text="Git orders a history by this.")
    author = models.TextField()
    path_count = models.PositiveIntegerField(help_text="All that it changed, of which only some may be stored.")
    length = models.PositiveIntegerField(help_text="In words.")
    language = models.CharField(max_length=16)
    subject = models.TextField()
    body = models.TextField()
    terms = models.TextField(help_text="Each begins with its project, so that projects share no statistics.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hash", "project"], name="one_commit_per_hash")]
        indexes = [models.Index(fields=["project", "committed_at"], name="commit_order")]

    def __str__(self) -> str:
        return self.hash

    @property
    def message(self) -> str:
        return f"{self.subject}\n\n{self.body}".strip()


class CommitParent(models.Model):
    """A commit's parent, which may not be stored yet."""

    commit = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    project = models.CharField(max_length=10)
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["hash", "project"], name="commit_children")]

    def __str__(self) -> str:
        return self.hash


class CommitPath(models.Model):
    commit = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    project = models.CharField(max_length=10)
    path = models.CharField(max_length=500, db_index=True)
    renamed_from = models.CharField(max_length=500, default="")

    def __str__(self) -> str:
        return self.path


class CommitVector(models.Model):
    space = models.ForeignKey("Space", models.CASCADE, related_name="+", db_index=False)
    commit = models.ForeignKey(Commit, models.CASCADE, related_name="+", db_index=False)
    packed = models.BinaryField(help_text="As a chunk's vector is.")
    # Last, so that reading all vectors does not read these.
    signs = models.BinaryField(help_text="As a chunk's token signs are. Empty unless the model matches tokens.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["commit", "space"], name="one_commit_vector_per_model")]

    def __str__(self) -> str:
        return f"vector {self.pk}"


class Clone(models.Model):
    """A repository with its worktrees, as it last reported. A commit stays while some clone's tips reach it."""

    project = models.CharField(max_length=10)
    key = models.CharField(max_length=32)
    digest = models.CharField(max_length=32, help_text="Of its tips, by which it tells that they have not changed.")
    seen_at = models.DateTimeField()
    folder = models.TextField(default="", help_text="If it is on the store's own machine.")
    tips = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_clone_per_key")]

    def __str__(self) -> str:
        return self.key


class CommitIndex(models.Model):
    """How one project's index of commits stands."""

    project = models.CharField(max_length=10, primary_key=True)
    commits = models.BigIntegerField(default=0)
    words = models.BigIntegerField(default=0)
    version = models.PositiveIntegerField(help_text="Of the analysis that made its terms.")
    stamp = models.CharField(max_length=32, default="", help_text="It changes with the vectors.")
    languages = models.JSONField(default=list)
    embedded = models.JSONField(default=list, help_text="The spaces in which no vector is missing.")
    gaps = models.JSONField(
        default=dict, help_text="The tips and parents that are not stored, each with a latest time."
    )
    shallow = models.JSONField(default=list, help_text="Those stored without parents or paths, from a shallow clone.")
    loose = models.JSONField(default=list, help_text="Those that no clone may reach any more.")
    purged = models.JSONField(default=list, help_text="Those whose message is never stored again.")

    def __str__(self) -> str:
        return f"{self.commits} commits"
