import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0015_commits"),
    ]

    operations = [
        migrations.CreateModel(
            name="Kept",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "seal",
                    models.CharField(
                        help_text="Of the note's text at the time: its length, and a digest.", max_length=48
                    ),
                ),
                (
                    "other_seal",
                    models.CharField(help_text="The same of the other note, or else of the paths.", max_length=48),
                ),
                (
                    "note",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="store.record"
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        help_text="The note itself, for its files.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.record",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("note", "other"), name="kept_once")],
            },
        ),
    ]
