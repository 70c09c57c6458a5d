import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

from afterchat.domain.tiers import unchecked_boxes


def count_boxes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Another tool's closed work is history, as it is for an import from now on."""
    has_one = Q(body__contains="[ ]") | Q(context__contains="[ ]") | Q(direction__contains="[ ]")
    records = apps.get_model("store", "Record").objects.filter(has_one)
    rows = records.exclude(origin__isnull=False, status__in=("done", "dropped"))
    shelf = apps.get_model("store", "Shelf")
    counts = [
        (pk, sum(len(unchecked_boxes(text)) for text in texts))
        for pk, *texts in rows.values_list("pk", "body", "context", "direction").iterator()
    ]
    shelf.objects.bulk_create((shelf(record_id=pk, boxes=boxes) for pk, boxes in counts if boxes), batch_size=500)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0006_people"),
    ]

    operations = [
        migrations.CreateModel(
            name="Opened",
            fields=[
                (
                    "record",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="opened",
                        serialize=False,
                        to="store.record",
                    ),
                ),
                ("count", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Shelf",
            fields=[
                (
                    "record",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="shelf",
                        serialize=False,
                        to="store.record",
                    ),
                ),
                (
                    "tier",
                    models.CharField(db_index=True, default="", help_text="Empty where it goes by age.", max_length=8),
                ),
                (
                    "boxes",
                    models.PositiveIntegerField(db_index=True, default=0, help_text="The unchecked ones in its text."),
                ),
                ("paths", models.JSONField(default=list)),
                (
                    "digests",
                    models.JSONField(default=dict, help_text="Of each path's files, if it was written in a checkout."),
                ),
                ("written_at", models.DateTimeField(help_text="When it was last true of those paths.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=64)),
                ("client", models.CharField(max_length=100)),
                ("tool", models.CharField(max_length=40)),
                ("mistake", models.CharField(max_length=60)),
                ("count", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=64)),
                ("project", models.CharField(help_text="Empty for a briefing on all.", max_length=10)),
                ("event", models.PositiveBigIntegerField()),
                ("time", models.DateTimeField()),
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
                ],
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="link",
            index=models.Index(fields=["relation", "target", "source"], name="link_relation"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                fields=("actor", "client", "tool", "mistake"), name="one_tally_per_kind"
            ),
        ),
        migrations.AddConstraint(
            model_name="visit",
            constraint=models.UniqueConstraint(fields=("actor", "project"), name="one_visit_per_project"),
        ),
        migrations.RunPython(count_boxes),
    ]
