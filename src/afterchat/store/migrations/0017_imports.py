import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0016_recipes"),
    ]

    operations = [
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
