import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0013_quick_totals"),
    ]

    operations = [
        migrations.CreateModel(
            name="TokenSigns",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("packed", models.BinaryField(help_text="For each token, a bit for each dimension.")),
                (
                    "chunk",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.chunk"
                    ),
                ),
                (
                    "space",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.space"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("chunk", "space"), name="one_set_of_signs_per_model")],
            },
        ),
    ]
