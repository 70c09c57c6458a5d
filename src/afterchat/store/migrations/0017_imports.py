import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0016_recipes"),
    ]

    operations = [
        migrations.AddField(
            model_name="origin",
            name="base",
            field=models.JSONField(help_text="What was last imported, as `ops/imports/bases.py` spells it.", null=True),
        ),
        migrations.AddField(
            model_name="origin",
            name="clashes",
            field=models.JSONField(help_text="For each field that clashes, a digest of the source's value.", null=True),
        ),
        migrations.AddField(
            model_name="origin",
            name="earlier",
            field=models.JSONField(help_text="This row as it was before each import that changed it.", null=True),
        ),
        migrations.AddField(
            model_name="origin",
            name="saved_at",
            field=models.DateTimeField(help_text="When the file that it last followed was saved.", null=True),
        ),
        migrations.AddField(
            model_name="origin",
            name="updated_at",
            field=models.DateTimeField(help_text="When the source says that the record last changed.", null=True),
        ),
        migrations.CreateModel(
            name="ImportStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "number",
                    models.PositiveBigIntegerField(db_index=True, help_text="Of the import: that of its first event."),
                ),
                (
                    "key",
                    models.CharField(db_index=True, help_text="The id that the import's client chose.", max_length=32),
                ),
                ("source", models.CharField(max_length=30)),
                ("time", models.DateTimeField()),
                ("first_event", models.PositiveBigIntegerField()),
                ("last_event", models.PositiveBigIntegerField()),
                ("added", models.PositiveIntegerField(help_text="How many records it made.")),
                ("is_undone", models.BooleanField(default=False)),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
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
            ],
        ),
        migrations.CreateModel(
            name="MergeStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("after_revision", models.PositiveIntegerField(help_text="0 if the merge brought the record.")),
                ("last_revision", models.PositiveIntegerField()),
                ("after_event", models.PositiveBigIntegerField()),
                ("last_event", models.PositiveBigIntegerField()),
                (
                    "learned",
                    models.JSONField(
                        help_text="For each field or link: the ids of the edits, and the version's stamp."
                    ),
                ),
                (
                    "record",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="merge_steps", to="store.record"
                    ),
                ),
            ],
        ),
    ]
