from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0015_dispatch"),
    ]

    operations = [
        migrations.AddField(
            model_name="credential",
            name="git",
            field=models.TextField(default="", help_text="The host that git gives it to."),
        ),
        migrations.AddField(
            model_name="credential",
            name="git_user",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="delivery",
            name="is_pushed",
            field=models.BooleanField(help_text="To `branch`, at the finish. Known only of a workspace.", null=True),
        ),
        migrations.AddField(
            model_name="project",
            name="credentials",
            field=models.TextField(db_default="", default="", help_text="Names for its workspaces, parted by spaces."),
        ),
        migrations.AddField(
            model_name="project",
            name="repository",
            field=models.TextField(help_text="Its address. Null until it is set, and empty once cleared.", null=True),
        ),
    ]
