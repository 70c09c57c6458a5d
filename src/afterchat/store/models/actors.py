import hashlib
import secrets
from datetime import datetime
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone

from afterchat.domain.vocabulary import Role


class Actor(AbstractBaseUser):
    """A person, or an agent that belongs to one. They share a table, so that a name means one of them for good."""

    name = models.CharField(max_length=64, unique=True)
    person = models.ForeignKey("self", models.PROTECT, null=True, to_field="name", related_name="agents")
    is_owner = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    reads_all = models.BooleanField(default=True)
    executes = models.BooleanField(default=False, db_default=False)
    dispatches = models.BooleanField(
        default=False, db_default=False, help_text="Of an agent: a dispatcher runs the tasks that it writes."
    )
    left_behind = models.BooleanField(
        default=False, db_default=False, help_text="An agent that was revoked with its person, and is not added again."
    )
    # A person's name that is given out again begins anew, and so do its agents.
    created_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager()

    USERNAME_FIELD = "name"

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            # SQLite checks every row that refers to a name which is set, even to what it was.
            others = [one.name for one in self._meta.concrete_fields if not one.unique]
            options.setdefault("update_fields", others)
        super().save(**options)

    def stop_writing(self, keys: list[str]) -> None:
        """Take away writing in these projects. An agent with a list still reads them; others keep no grant."""
        written = self.grants.filter(project__in=keys, writes=True)
        if self.reads_all:
            written.delete()
        else:
            written.update(writes=False)

    def shut_out(self) -> None:
        """Revoke the actor and all that it held, which opens nothing again even if its name is brought back."""
        self.is_active = self.executes = self.dispatches = False
        # Sessions are tied to the password's hash, and an unusable one is random.
        self.set_unusable_password()
        self.save()
        self.grants.all().delete()
        self.credentials.clear()
        self.runners.clear()
        self.machines.update(state="revoked")
        self.tokens.all().delete()


class Grant(models.Model):
    """An agent's right in one project, or a person's role there."""

    actor = models.ForeignKey(Actor, models.CASCADE, related_name="grants")
    project = models.ForeignKey("Project", models.PROTECT, related_name="+")
    writes = models.BooleanField()
    administers = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["actor", "project"], name="one_grant_per_project")]

    def __str__(self) -> str:
        return f"{self.role} of {self.project_id}"

    @property
    def role(self) -> Role:
        if self.administers:
            return "admin"
        return "writer" if self.writes else "reader"


class Offer(models.Model):
    """A role that waits for its person to accept it. It gives no right."""

    person = models.ForeignKey(Actor, models.CASCADE, related_name="offers", db_index=False)
    project = models.ForeignKey("Project", models.PROTECT, related_name="+", db_index=False)
    role = models.CharField(max_length=6)
    offered_by = models.ForeignKey(Actor, models.CASCADE, related_name="offers_made")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "project"], name="one_offer_per_project")]

    def __str__(self) -> str:
        return f"{self.role} of {self.project_id}"


class KnownApp(models.Model):
    """The app that an agent was last connected as. It opens nothing, and so it can outlast the app's tokens."""

    agent = models.OneToOneField(Actor, models.CASCADE, primary_key=True, related_name="known_app")
    client_id = models.CharField(max_length=255)
    name = models.CharField(max_length=255)
    redirect_uris = models.TextField(help_text="As it registered them, with spaces between.")
    only_reads = models.BooleanField(help_text="It asked for the research address.")
    connected_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    class Purpose(models.TextChoices):
        BEARER = "bearer"
        SIGN_IN = "sign_in"
        # It stands for an app's consent. The app's own tokens are the OAuth toolkit's, and count only while it exists.
        APP = "app"

    actor = models.ForeignKey(Actor, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.BEARER, db_default="bearer")
    client_id = models.CharField(max_length=255, default="", db_default="")
    client_name = models.CharField(max_length=255, default="", db_default="")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"token {self.pk}"

    @staticmethod
    def digest_of(secret: str) -> str:
        # A secret of 256 random bits cannot be guessed, so a slow password hash would only slow each call.
        return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

    @classmethod
    def issue(cls, actor: Actor, purpose: Purpose, expires_at: datetime | None = None, **app: str) -> str:
        secret = f"afc_{secrets.token_urlsafe(32)}"
        cls.objects.create(actor=actor, digest=cls.digest_of(secret), purpose=purpose, expires_at=expires_at, **app)
        return secret
