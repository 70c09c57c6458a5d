import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Binding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("mark", models.CharField(max_length=500)),
            ],
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "entry",
                    models.PositiveIntegerField(help_text="The number of the entry that it is part of.", null=True),
                ),
                ("length", models.PositiveIntegerField(help_text="In words.")),
                ("language", models.CharField(max_length=16)),
                ("digest", models.CharField(max_length=32)),
                ("terms", models.TextField()),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("number", models.PositiveBigIntegerField(primary_key=True, serialize=False)),
                ("encoding", models.PositiveSmallIntegerField()),
                ("time", models.DateTimeField(db_index=True)),
                ("actor", models.CharField(max_length=64)),
                ("as_owner", models.BooleanField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("project_created", "project_created"),
                            ("project_updated", "project_updated"),
                            ("project_bound", "project_bound"),
                            ("task_created", "task_created"),
                            ("task_updated", "task_updated"),
                            ("task_reordered", "task_reordered"),
                            ("note_created", "note_created"),
                            ("note_updated", "note_updated"),
                            ("commented", "commented"),
                            ("linked", "linked"),
                            ("unlinked", "unlinked"),
                            ("moved", "moved"),
                            ("deleted", "deleted"),
                            ("restored", "restored"),
                            ("purged", "purged"),
                            ("agent_added", "agent_added"),
                            ("agent_granted", "agent_granted"),
                            ("agent_revoked", "agent_revoked"),
                        ],
                        max_length=32,
                    ),
                ),
                ("project", models.CharField(max_length=10)),
                ("ref", models.CharField(max_length=24)),
                ("target", models.CharField(max_length=24)),
                ("facts", models.JSONField()),
                ("git", models.JSONField(null=True)),
                ("digests", models.JSONField(help_text="The salted digest of each free string.")),
                ("previous_hash", models.CharField(max_length=64)),
                ("hash", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="FormerRef",
            fields=[
                ("ref", models.CharField(max_length=24, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("writes", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4)),
                ("number", models.PositiveBigIntegerField(default=0)),
                (
                    "hash",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000", max_length=64
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexState",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("chunks", models.BigIntegerField(default=0)),
                ("words", models.BigIntegerField(default=0)),
                ("languages", models.JSONField(default=list, help_text="Those that any chunk was stemmed in.")),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("relation", models.CharField(max_length=12)),
            ],
        ),
        migrations.CreateModel(
            name="Origin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.CharField(max_length=30)),
                ("source_id", models.CharField(max_length=200)),
                ("author", models.TextField(default="")),
                ("version", models.CharField(max_length=64)),
                (
                    "comments",
                    models.PositiveIntegerField(default=0, help_text="The source's number of the last one brought in."),
                ),
                (
                    "links",
                    models.JSONField(
                        default=list, help_text="Those made so far; a repeat must not undo a later unlink."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                ("key", models.CharField(max_length=10, primary_key=True, serialize=False)),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("name", models.TextField()),
                ("description", models.TextField(default="")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_task", models.PositiveIntegerField(default=0)),
                ("last_note", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=255)),
                ("request_digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(db_index=True)),
                ("answer", models.TextField(help_text="Empty once a record in it is purged.")),
            ],
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ref", models.CharField(max_length=24, unique=True)),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("type", models.CharField(max_length=8)),
                ("status", models.CharField(default="", max_length=12)),
                ("kind", models.CharField(default="", max_length=12)),
                (
                    "rank",
                    models.PositiveSmallIntegerField(
                        default=2, help_text="The priority, as a number that sorts urgent first."
                    ),
                ),
                ("position", models.FloatField(default=0, help_text="The order among tasks of one priority.")),
                ("revision", models.PositiveIntegerField(default=0)),
                ("last_criterion", models.PositiveIntegerField(default=0)),
                ("last_entry", models.PositiveIntegerField(default=0)),
                ("index_version", models.PositiveSmallIntegerField(db_index=True, default=0)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                ("deleted_at", models.DateTimeField(null=True)),
                ("purged_at", models.DateTimeField(null=True)),
                (
                    "fingerprint",
                    models.CharField(
                        default="", help_text="Of the call that made it, to know a repeat.", max_length=64
                    ),
                ),
                ("title", models.TextField()),
                ("tags", models.JSONField(default=list)),
                ("reason", models.TextField(default="")),
                ("acceptance", models.JSONField(default=list)),
                ("direction", models.TextField(default="")),
                ("context", models.TextField(default="")),
                ("body", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField()),
                ("fields", models.JSONField(default=list)),
                ("salt", models.CharField(help_text="Of the digest in its event. Empty once purged.", max_length=32)),
                ("changes", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Actor",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("name", models.CharField(max_length=64, unique=True)),
                ("is_owner", models.BooleanField(default=False)),
                ("is_active", models.BooleanField(default=True)),
                ("reads_all", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agents",
                        to="store.actor",
                        to_field="name",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("kind", models.CharField(default="comment", max_length=16)),
                ("created_at", models.DateTimeField()),
                ("source_author", models.TextField(default="")),
                ("salt", models.CharField(help_text="Of the digest in its event. Empty once purged.", max_length=32)),
                ("text", models.TextField()),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.actor",
                        to_field="name",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EventStrings",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="strings",
                        serialize=False,
                        to="store.event",
                    ),
                ),
                ("salted", models.JSONField()),
            ],
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["project", "number"], name="event_project"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["ref", "number"], name="event_ref"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["target", "number"], name="event_target"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["actor", "number"], name="event_actor"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["kind", "number"], name="event_kind"),
        ),
        migrations.AddField(
            model_name="grant",
            name="actor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="store.actor"
            ),
        ),
        migrations.AddField(
            model_name="origin",
            name="project",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.project"
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="project",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.project"),
        ),
        migrations.AddField(
            model_name="binding",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="bindings", to="store.project"
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(fields=("actor", "key"), name="one_receipt_per_key"),
        ),
        migrations.AddField(
            model_name="record",
            name="created_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.actor",
                to_field="name",
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="project",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="records", to="store.project"
            ),
        ),
        migrations.AddField(
            model_name="record",
            name="updated_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.actor",
                to_field="name",
            ),
        ),
        migrations.AddField(
            model_name="origin",
            name="record",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="origin", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="link",
            name="source",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="links_out", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="link",
            name="target",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="links_in", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="formerref",
            name="record",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="former_refs", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="record",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="entries", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="chunk",
            name="record",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="created_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="store.actor",
                to_field="name",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="record",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="revisions", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="tag",
            name="record",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.record"),
        ),
        migrations.AddField(
            model_name="token",
            name="actor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to="store.actor"
            ),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(fields=("actor", "project"), name="one_grant_per_project"),
        ),
        migrations.AddConstraint(
            model_name="binding",
            constraint=models.UniqueConstraint(fields=("mark", "project"), name="one_binding_per_mark"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                fields=["project", "type", "deleted_at", "status", "rank", "position"], name="record_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(fields=["project", "kind", "deleted_at", "updated_at"], name="record_kind"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(fields=["project", "updated_at"], name="record_recent"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(fields=["fingerprint"], name="record_fingerprint"),
        ),
        migrations.AddConstraint(
            model_name="origin",
            constraint=models.UniqueConstraint(fields=("source_id", "source", "project"), name="one_import_per_id"),
        ),
        migrations.AddConstraint(
            model_name="link",
            constraint=models.UniqueConstraint(fields=("source", "relation", "target"), name="one_link_per_fact"),
        ),
        migrations.AddConstraint(
            model_name="link",
            constraint=models.UniqueConstraint(
                condition=models.Q(("relation", "parent")), fields=("source",), name="one_parent"
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.UniqueConstraint(fields=("record", "number"), name="one_entry_per_number"),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("record", "number"), name="one_revision_per_number"),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.UniqueConstraint(fields=("name", "record"), name="one_tag_per_name"),
        ),
    ]
