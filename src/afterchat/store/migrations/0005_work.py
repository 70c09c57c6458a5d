import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0004_files"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_last", models.BooleanField(default=True)),
                ("profile", models.CharField(max_length=20)),
                ("started_at", models.DateTimeField()),
                ("checkpoint_at", models.DateTimeField(help_text="Its start, until there is one.")),
                ("seen_at", models.DateTimeField()),
                ("live_until", models.DateTimeField()),
                (
                    "ending",
                    models.CharField(db_index=True, default="", help_text="Empty until it ends.", max_length=12),
                ),
                ("proof", models.CharField(default="", max_length=12)),
                (
                    "first_entry",
                    models.PositiveIntegerField(help_text="The work that it carries on began with this entry."),
                ),
                ("began_at", models.DateTimeField(help_text="And at this time.")),
                (
                    "instructions_after",
                    models.PositiveIntegerField(help_text="It follows the instructions after this entry."),
                ),
                ("instructions_to", models.PositiveIntegerField()),
                ("pid", models.PositiveIntegerField(null=True)),
                ("machine", models.TextField(default="")),
                ("worktree", models.TextField(default="")),
                ("scope", models.JSONField(default=list)),
                (
                    "base",
                    models.JSONField(
                        help_text="The head and the uncommitted files that its changes count from.", null=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verdict",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("criterion", models.PositiveIntegerField(help_text="0 for a task that has none.")),
                ("passed", models.BooleanField()),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="event",
            field=models.BigIntegerField(
                help_text="The number of the one that records it, with git's facts.", null=True
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="idle_hours",
            field=models.FloatField(default=2),
        ),
        migrations.AddField(
            model_name="project",
            name="require_proof",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="require_review",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="project",
            name="verify",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="project",
            name="verify_minutes",
            field=models.FloatField(default=60),
        ),
        migrations.AddField(
            model_name="record",
            name="needs_review",
            field=models.BooleanField(null=True),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
                choices=[
                    ("project_created", "project_created"),
                    ("project_updated", "project_updated"),
                    ("project_bound", "project_bound"),
                    ("task_created", "task_created"),
                    ("task_updated", "task_updated"),
                    ("task_reordered", "task_reordered"),
                    ("note_created", "note_created"),
                    ("note_updated", "note_updated"),
                    ("file_created", "file_created"),
                    ("file_updated", "file_updated"),
                    ("commented", "commented"),
                    ("linked", "linked"),
                    ("unlinked", "unlinked"),
                    ("moved", "moved"),
                    ("deleted", "deleted"),
                    ("restored", "restored"),
                    ("purged", "purged"),
                    ("task_started", "task_started"),
                    ("checkpoint", "checkpoint"),
                    ("decision", "decision"),
                    ("question_opened", "question_opened"),
                    ("question_resolved", "question_resolved"),
                    ("handover", "handover"),
                    ("task_finished", "task_finished"),
                    ("finish_refused", "finish_refused"),
                    ("review", "review"),
                    ("instructions", "instructions"),
                    ("review_required", "review_required"),
                    ("check_overridden", "check_overridden"),
                    ("agent_added", "agent_added"),
                    ("agent_granted", "agent_granted"),
                    ("agent_revoked", "agent_revoked"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["project", "kind", "number"], name="event_project_kind"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["project", "actor", "number"], name="event_project_actor"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["actor", "kind", "number"], name="event_actor_kind"),
        ),
        migrations.AddField(
            model_name="run",
            name="actor",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.actor",
                to_field="name",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="verdict",
            name="question",
            field=models.ForeignKey(
                help_text="A person's, until answered.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.record",
            ),
        ),
        migrations.AddField(
            model_name="verdict",
            name="task",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="verdicts", to="store.record"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_last", True)), fields=("task",), name="one_last_run"
            ),
        ),
        migrations.AddConstraint(
            model_name="verdict",
            constraint=models.UniqueConstraint(fields=("task", "criterion"), name="one_verdict_per_criterion"),
        ),
    ]
