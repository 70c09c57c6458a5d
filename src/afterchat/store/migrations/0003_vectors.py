import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0002_guards_and_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="Space",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64, unique=True)),
                ("dimensions", models.PositiveIntegerField()),
                ("complete_to", models.BigIntegerField(default=0, help_text="Every chunk up to this id has a vector.")),
            ],
        ),
        migrations.CreateModel(
            name="Vector",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "packed",
                    models.BinaryField(help_text="A little-endian float32 scale, and an int8 for each dimension."),
                ),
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
                "constraints": [models.UniqueConstraint(fields=("chunk", "space"), name="one_vector_per_model")],
            },
        ),
    ]
