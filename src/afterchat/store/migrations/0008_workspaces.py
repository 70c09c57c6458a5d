import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0007_memory"),
    ]

    operations = [
        migrations.CreateModel(
            name="Setting",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("value", models.JSONField()),
            ],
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
                    ("shelved", "shelved"),
                    ("paths_named", "paths_named"),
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
                    ("user_added", "user_added"),
                    ("user_granted", "user_granted"),
                    ("user_revoked", "user_revoked"),
                    ("token_issued", "token_issued"),
                    ("token_revoked", "token_revoked"),
                    ("sign_in_link_issued", "sign_in_link_issued"),
                    ("password_set", "password_set"),
                    ("undone", "undone"),
                    ("workspace_created", "workspace_created"),
                    ("workspace_ended", "workspace_ended"),
                    ("workspaces_configured", "workspaces_configured"),
                    ("command_held", "command_held"),
                    ("command_refused", "command_refused"),
                    ("command_approved", "command_approved"),
                    ("credential_added", "credential_added"),
                    ("credential_updated", "credential_updated"),
                    ("credential_removed", "credential_removed"),
                    ("key_rotated", "key_rotated"),
                    ("runner_invited", "runner_invited"),
                    ("runner_enrolled", "runner_enrolled"),
                    ("runner_renamed", "runner_renamed"),
                    ("runner_revoked", "runner_revoked"),
                ],
                max_length=32,
            ),
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("name", models.CharField(max_length=64)),
                (
                    "digest",
                    models.CharField(
                        db_index=True, help_text="Of its token. Empty until it is enrolled.", max_length=64
                    ),
                ),
                (
                    "former_digest",
                    models.CharField(default="", help_text="Of the machine that had its name before.", max_length=64),
                ),
                (
                    "invitation",
                    models.CharField(default="", help_text="The digest of the token that enrols it.", max_length=64),
                ),
                ("invited_at", models.DateTimeField(null=True)),
                ("process", models.CharField(default="", help_text="The latest to have said hello.", max_length=64)),
                (
                    "state",
                    models.CharField(
                        help_text="starting, up, stopped or revoked. One that crashed stays up.", max_length=10
                    ),
                ),
                ("seen_at", models.DateTimeField(null=True)),
                ("about", models.JSONField(default=dict, help_text="What it said of itself when it started.")),
                ("allowed", models.ManyToManyField(related_name="runners", to=settings.AUTH_USER_MODEL)),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="machines",
                        to=settings.AUTH_USER_MODEL,
                        to_field="name",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "uuid",
                    models.UUIDField(default=uuid.uuid4, help_text="Its folder's name on its runner.", unique=True),
                ),
                ("state", models.CharField(db_index=True, default="starting", max_length=10)),
                ("spec", models.JSONField(help_text="Its executor, network, image and limits.")),
                (
                    "bound",
                    models.JSONField(
                        help_text="All but the secrets of its credentials, as they were when it was made."
                    ),
                ),
                ("sealed", models.TextField(help_text="Those secrets, until it ends.")),
                (
                    "facts",
                    models.JSONField(
                        default=dict, help_text="What its runner said when it was ready, or why it failed."
                    ),
                ),
                (
                    "leftovers",
                    models.JSONField(default=dict, help_text="The untracked files that a verify command made in it."),
                ),
                ("last_command", models.PositiveIntegerField(default=0)),
                (
                    "changes",
                    models.PositiveIntegerField(default=0, help_text="Counts all that may have changed its files."),
                ),
                ("request_key", models.CharField(default="", max_length=64)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                (
                    "creator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        to_field="name",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.project",
                    ),
                ),
                (
                    "runner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="workspaces", to="store.runner"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=8)),
                ("number", models.PositiveIntegerField(null=True)),
                ("actor", models.CharField(max_length=64)),
                ("request_key", models.CharField(default="", max_length=64)),
                ("state", models.CharField(db_index=True, default="queued", max_length=10)),
                ("exit_code", models.IntegerField(null=True)),
                ("size", models.BigIntegerField(default=0, help_text="Of its output, with what is no longer kept.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "queued_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="Later, if it had to be approved."
                    ),
                ),
                ("duration_ms", models.BigIntegerField(default=0)),
                ("detail", models.TextField(default="")),
                ("facts", models.JSONField(default=dict)),
                ("cwd", models.TextField(default="")),
                ("command", models.TextField(default="", help_text="With secrets masked.")),
                ("sealed", models.TextField(help_text="What is asked, until the runner has it.")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="store.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("description", models.TextField(default="")),
                ("env", models.CharField(default="", max_length=200)),
                ("path", models.TextField(default="")),
                ("mode", models.CharField(default="600", max_length=3)),
                ("sealed", models.TextField(help_text="Empty once it is removed.")),
                ("updated_at", models.DateTimeField()),
                ("allowed", models.ManyToManyField(related_name="credentials", to=settings.AUTH_USER_MODEL)),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        to_field="name",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("sealed", ""), _negated=True),
                        fields=("person", "name"),
                        name="one_credential_per_name",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Output",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.BigIntegerField()),
                ("end", models.BigIntegerField()),
                ("data", models.BinaryField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="store.job",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("job", "end"), name="one_piece_per_offset")],
            },
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "revoked"), _negated=True),
                fields=("person", "name"),
                name="one_runner_per_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(fields=("workspace", "number"), name="one_command_per_number"),
        ),
    ]
