from django.db import models


class Placement(models.Model):
    """What places a record in a tier, besides its status and age. Most records have none."""

    record = models.OneToOneField("Record", models.PROTECT, primary_key=True, related_name="placement")
    tier = models.CharField(max_length=8, default="", db_index=True, help_text="Empty where it goes by age.")
    boxes = models.PositiveIntegerField(default=0, db_index=True, help_text="The unchecked ones in its text.")
    paths = models.JSONField(default=list)
    digests = models.JSONField(default=dict, help_text="Of each path's files, if it was written in a checkout.")
    written_at = models.DateTimeField(null=True, help_text="When it was last true of those paths.")

    class Meta:
        db_table = "store_shelf"  # Exports and backups name their tables.

    def __str__(self) -> str:
        return self.tier


class Visit(models.Model):
    """Where the ledger stood at an actor's last briefing."""

    actor = models.CharField(max_length=64)
    project = models.CharField(max_length=10, help_text="Empty for a briefing on all.")
    event = models.PositiveBigIntegerField()
    time = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["actor", "project"], name="one_visit_per_project")]

    def __str__(self) -> str:
        return f"{self.actor} {self.project}"


class LastSeen(models.Model):
    """Where the ledger stood when a person last looked at what is new."""

    actor = models.CharField(max_length=64)
    project = models.CharField(max_length=10, help_text="Empty for a look at all.")
    event = models.PositiveBigIntegerField()
    time = models.DateTimeField()
    news_after = models.PositiveBigIntegerField(null=True, help_text="The same at the end of the sitting before.")
    news_since = models.DateTimeField()

    class Meta:
        db_table = "store_look"  # Exports and backups name their tables.
        constraints = [models.UniqueConstraint(fields=["actor", "project"], name="one_look_per_project")]

    def __str__(self) -> str:
        return f"{self.actor} {self.project}"


class Opened(models.Model):
    """How often a record has been read in full."""

    record = models.OneToOneField("Record", models.PROTECT, primary_key=True, related_name="opened")
    count = models.PositiveIntegerField()

    def __str__(self) -> str:
        return str(self.count)


class Offered(models.Model):
    """How often a record was put before a model unasked at one kind of moment, and how often it was then opened."""

    record = models.ForeignKey("Record", models.PROTECT, related_name="offers", db_index=False)
    moment = models.CharField(max_length=12)
    count = models.PositiveIntegerField(default=0)
    opened = models.PositiveIntegerField(default=0)
    waiting_since = models.BigIntegerField(null=True, help_text="The last offer's Unix time, until it is opened.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "moment"], name="one_count_per_moment")]

    def __str__(self) -> str:
        return f"{self.moment} {self.count}"


class Tally(models.Model):
    """How often a client has called a tool, rightly or with one kind of mistake."""

    actor = models.CharField(max_length=64)
    client = models.CharField(max_length=100)
    tool = models.CharField(max_length=40)
    mistake = models.CharField(max_length=60)
    count = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["actor", "client", "tool", "mistake"], name="one_tally_per_kind")
        ]

    def __str__(self) -> str:
        return f"{self.client} {self.tool}"
