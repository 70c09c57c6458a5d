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
            ],
        ),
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
        migrations.CreateModel(
            name="Mention",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "event",
                    models.PositiveBigIntegerField(
                        db_index=True, help_text="The number of the one that made the text."
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="actor",
            name="dispatches",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Of an agent: a dispatcher runs the tasks that it writes."
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="setup",
            field=models.TextField(db_default="", default="", help_text="Run in each new worktree, before any work."),
        ),
        migrations.AddField(
            model_name="record",
            name="assignee",
            field=models.CharField(default="", help_text="Any name. Empty for none.", max_length=64),
        ),
        migrations.AddField(
            model_name="record",
            name="scope",
            field=models.JSONField(default=list, help_text="The paths that work on the task is to change."),
        ),
        migrations.AddField(
            model_name="run",
            name="sent_back",
            field=models.CharField(db_default="", default="", help_text="Why its finish could not land.", max_length=8),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("assignee__gt", "")),
                fields=["project", "type", "deleted_at", "status", "assignee", "rank", "position"],
                name="record_assigned",
            ),
        ),
        migrations.AddField(
            model_name="channel",
            name="person",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="channels",
                to=settings.AUTH_USER_MODEL,
                to_field="name",
            ),
        ),
        migrations.AddField(
            model_name="mention",
            name="entry",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.entry",
            ),
        ),
        migrations.AddField(
            model_name="mention",
            name="record",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.record"
            ),
        ),
    ]
