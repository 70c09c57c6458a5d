from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0008_workspaces"),
    ]

    operations = [
        migrations.CreateModel(
            name="Look",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("actor", models.CharField(max_length=64)),
                ("project", models.CharField(help_text="Empty for a look at all.", max_length=10)),
                ("event", models.PositiveBigIntegerField()),
                ("time", models.DateTimeField()),
                (
                    "news_after",
                    models.PositiveBigIntegerField(help_text="The same at the end of the sitting before.", null=True),
                ),
                ("news_since", models.DateTimeField()),
            ],
        ),
        migrations.AddIndex(
            model_name="record",
            index=models.Index(
                fields=["project", "type", "deleted_at", "status", "updated_at"], name="record_status_recent"
            ),
        ),
        migrations.AddConstraint(
            model_name="look",
            constraint=models.UniqueConstraint(fields=("actor", "project"), name="one_look_per_project"),
        ),
    ]
