import uuid

from django.db import models
from django.db.models import Q
from django.utils import timezone

from afterchat.domain import git_hosts
from afterchat.store.models.actors import Actor


class Setting(models.Model):
    name = models.CharField(max_length=40, primary_key=True)
    value = models.JSONField()

    def __str__(self) -> str:
        return self.name


class Credential(models.Model):
    """A secret for workspaces. A removed one keeps its row, so that its ref is never used again."""

    name = models.CharField(max_length=64)
    person = models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="+", db_index=False)
    description = models.TextField(default="")
    env = models.CharField(max_length=200, default="")
    path = models.TextField(default="")
    mode = models.CharField(max_length=3, default="600")
    git = models.TextField(default="", help_text="The host that git gives it to.")
    git_user = models.TextField(default="")
    sealed = models.TextField(help_text="Empty once it is removed.")
    allowed = models.ManyToManyField(Actor, related_name="credentials")
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["person", "name"], condition=~Q(sealed=""), name="one_credential_per_name")
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"CRED-{self.pk}"

    @property
    def place(self) -> str:
        """Where it goes. No two of a workspace's credentials may have the same."""
        return self.env or self.path or f"git for {git_hosts.authority(self.git)}"


class Runner(models.Model):
    """A machine for workspaces. One with no person is a server's own. A revoked one keeps its row, to be told so."""

    uuid = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=64)
    person = models.ForeignKey(
        Actor, models.PROTECT, to_field="name", null=True, related_name="machines", db_index=False
    )
    allowed = models.ManyToManyField(Actor, related_name="runners")
    digest = models.CharField(max_length=64, db_index=True, help_text="Of its token. Empty until it is enrolled.")
    former_digest = models.CharField(max_length=64, default="", help_text="Of the machine that had its name before.")
    invitation = models.CharField(max_length=64, default="", help_text="The digest of the token that enrols it.")
    invited_at = models.DateTimeField(null=True)
    process = models.CharField(max_length=64, default="", help_text="The latest to have said hello.")
    state = models.CharField(max_length=10, help_text="starting, up, stopped or revoked. One that crashed stays up.")
    seen_at = models.DateTimeField(null=True)
    about = models.JSONField(default=dict, help_text="What it said of itself when it started.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["person", "name"], condition=~Q(state="revoked"), name="one_runner_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"RN-{self.pk}"


class Workspace(models.Model):
    uuid = models.UUIDField(default=uuid.uuid4, unique=True, help_text="Its folder's name on its runner.")
    project = models.ForeignKey("Project", models.PROTECT, related_name="+", db_index=False)
    creator = models.ForeignKey("Actor", models.PROTECT, to_field="name", related_name="+")
    runner = models.ForeignKey(Runner, models.PROTECT, related_name="workspaces")
    state = models.CharField(max_length=10, default="starting", db_index=True)
    spec = models.JSONField(help_text="Its executor, network, image and limits.")
    bound = models.JSONField(help_text="All but the secrets of its credentials, as they were when it was made.")
    sealed = models.TextField(help_text="Those secrets, until it ends.")
    facts = models.JSONField(default=dict, help_text="What its runner said when it was ready, or why it failed.")
    leftovers = models.JSONField(default=dict, help_text="The untracked files that a verify command made in it.")
    last_command = models.PositiveIntegerField(default=0)
    changes = models.PositiveIntegerField(default=0, help_text="Counts all that may have changed its files.")
    request_key = models.CharField(max_length=64, default="")
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"WS-{self.pk}"


class Job(models.Model):
    """Something for a runner to do. A command has a number, and stays until its workspace ends."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="jobs", db_index=False)
    kind = models.CharField(max_length=8)
    number = models.PositiveIntegerField(null=True)
    actor = models.CharField(max_length=64)
    request_key = models.CharField(max_length=64, default="")
    state = models.CharField(max_length=10, default="queued", db_index=True)
    exit_code = models.IntegerField(null=True)
    size = models.BigIntegerField(default=0, help_text="Of its output, with what is no longer kept.")
    created_at = models.DateTimeField(default=timezone.now)
    queued_at = models.DateTimeField(default=timezone.now, help_text="Later, if it had to be approved.")
    duration_ms = models.BigIntegerField(default=0)
    detail = models.TextField(default="")
    facts = models.JSONField(default=dict)
    cwd = models.TextField(default="")
    command = models.TextField(default="", help_text="With secrets masked.")
    sealed = models.TextField(help_text="What is asked, until the runner has it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="one_command_per_number")]

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"WS-{self.workspace_id}.{self.number}"


class Output(models.Model):
    """A piece of what a job has printed or read, with secrets masked."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="pieces", db_index=False)
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "end"], name="one_piece_per_offset")]

    def __str__(self) -> str:
        return f"bytes {self.start} to {self.end}"
