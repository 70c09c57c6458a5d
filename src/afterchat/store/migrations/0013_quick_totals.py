"""Indexes in which lists and the briefing count their totals, and a note's own mark of being in the archive."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_archived_notes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    archived = apps.get_model("store", "Placement").objects.filter(tier="archive")
    apps.get_model("store", "Record").objects.filter(type="note", pk__in=archived.values("pk")).update(is_archived=True)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0012_merges_and_dates"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="record",
            name="record_kind",
        ),
        migrations.AddField(
            model_name="record",
            name="is_archived",
            field=models.BooleanField(
                help_text="True for a note whose placement is the archive, and else null.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["state", "project", "task"], name="delivery_state"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                fields=["project", "kind", "deleted_at", "updated_at", "id", "is_archived"], name="record_kind"
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                fields=["project", "type", "deleted_at", "id", "updated_at", "is_archived"], name="record_newest"
            ),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(fields=["project", "kind", "deleted_at", "id"], name="record_kind_newest"),
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                condition=models.Q(("waits_until__isnull", False)), fields=["waits_until"], name="record_dated"
            ),
        ),
        migrations.RunPython(mark_archived_notes, migrations.RunPython.noop),
    ]
