"""Renames two models, and takes the list of kinds off `Event`. No table or row changes."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0010_offers_and_apps")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("shelf", "store_shelf"),
                migrations.RenameModel("Shelf", "Placement"),
                migrations.AlterField(
                    "placement",
                    "record",
                    models.OneToOneField(
                        on_delete=models.PROTECT,
                        primary_key=True,
                        related_name="placement",
                        serialize=False,
                        to="store.record",
                    ),
                ),
                migrations.AlterModelTable("look", "store_look"),
                migrations.RenameModel("Look", "LastSeen"),
                migrations.AlterField("event", "kind", models.CharField(max_length=32)),
            ]
        )
    ]
