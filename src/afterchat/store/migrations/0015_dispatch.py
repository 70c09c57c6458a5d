import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0014_recall"),
    ]

    operations = [
        migrations.CreateModel(
            name="Diff",
            fields=[
                (
                    "delivery",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="diff",
                        serialize=False,
                        to="store.delivery",
                    ),
                ),
                ("file_count", models.PositiveIntegerField(help_text="With those that are left out of `files`.")),
                ("added", models.PositiveIntegerField()),
                ("removed", models.PositiveIntegerField()),
                ("files", models.JSONField(help_text="Each a `domain.diffs.FileDiff`.")),
            ],
        ),
        migrations.AddField(
            model_name="project",
            name="setup",
            field=models.TextField(db_default="", default="", help_text="Run in each new worktree, before any work."),
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "uuid",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="Names it in events, and across a restore.", unique=True
                    ),
                ),
                ("is_command", models.BooleanField()),
                (
                    "label",
                    models.CharField(help_text="The service's name, with no part of the address.", max_length=100),
                ),
                ("sealed", models.TextField(help_text="The address or the command.")),
                ("created_at", models.DateTimeField()),
                (
                    "cursor",
                    models.PositiveBigIntegerField(
                        help_text="The events up to this one are dealt with, but for `deferred`."
                    ),
                ),
                (
                    "deferred",
                    models.JSONField(default=list, help_text="Events that put a task in review during a harness run."),
                ),
                (
                    "silences",
                    models.JSONField(default=list, help_text="Those that it has told of, and that still last."),
                ),
                (
                    "leased_until",
                    models.DateTimeField(help_text="A process is sending, and no other may until then.", null=True),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0, help_text="In a row.")),
                ("failed_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="channels",
                        to=settings.AUTH_USER_MODEL,
                        to_field="name",
                    ),
                ),
            ],
        ),
    ]
