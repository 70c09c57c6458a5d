import hashlib
import secrets

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone


class Actor(AbstractBaseUser):
    """A person, or an agent that belongs to one. They share a table, so that a name means one of them for good."""

    name = models.CharField(max_length=64, unique=True)
    person = models.ForeignKey("self", models.PROTECT, null=True, to_field="name", related_name="agents")
    is_owner = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    reads_all = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager()

    USERNAME_FIELD = "name"


class Grant(models.Model):
    actor = models.ForeignKey(Actor, models.CASCADE, related_name="grants")
    project = models.ForeignKey("Project", models.PROTECT, related_name="+")
    writes = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["actor", "project"], name="one_grant_per_project")]

    def __str__(self) -> str:
        return f"{'write' if self.writes else 'read'} {self.project_id}"


class Token(models.Model):
    actor = models.ForeignKey(Actor, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"token {self.pk}"

    @staticmethod
    def digest_of(secret: str) -> str:
        # A secret of 256 random bits cannot be guessed, so a slow password hash would only slow each call.
        return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

    @classmethod
    def issue(cls, actor: Actor) -> str:
        secret = f"afc_{secrets.token_urlsafe(32)}"
        cls.objects.create(actor=actor, digest=cls.digest_of(secret))
        return secret
