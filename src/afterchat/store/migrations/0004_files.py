import secrets

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

SQL = {
    "sqlite": [
        "CREATE VIRTUAL TABLE store_block_words USING fts5("
        "terms, content='store_block', content_rowid='id', detail=none, tokenize=\"ascii tokenchars '_+#'\")",
    ],
    "postgresql": [
        "ALTER TABLE store_block ADD COLUMN words tsvector "
        "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED",
        "CREATE INDEX store_block_words ON store_block USING gin (words) WITH (fastupdate = off)",
    ],
}


def prepare(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in SQL[editor.connection.vendor]:
        editor.execute(statement, None)
    apps.get_model("store", "SigningKey").objects.create(secret=secrets.token_hex(32))


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0003_vectors"),
    ]

    operations = [
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("part", models.PositiveIntegerField()),
                ("start", models.BigIntegerField()),
                ("end", models.BigIntegerField()),
                ("terms", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "record",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="file",
                        serialize=False,
                        to="store.record",
                    ),
                ),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("size", models.BigIntegerField()),
                ("media_type", models.CharField(max_length=100)),
                ("source", models.CharField(max_length=16)),
                ("source_detail", models.TextField(default="")),
                ("stated_encoding", models.CharField(default="", max_length=40)),
                (
                    "extractor",
                    models.PositiveSmallIntegerField(
                        db_index=True, default=0, help_text="Its version; 0 until it has run."
                    ),
                ),
                (
                    "cited",
                    models.BooleanField(default=False, help_text="From then on its text and parts never change."),
                ),
                ("members", models.PositiveIntegerField(default=0)),
                ("why_no_text", models.TextField(default="", help_text="Where it has no parts.")),
                ("text_sha256", models.CharField(db_index=True, default="", max_length=64)),
                ("text_size", models.BigIntegerField(default=0)),
                (
                    "meaning_size",
                    models.BigIntegerField(default=0, help_text="How much of the text is searched by meaning."),
                ),
                (
                    "next_part",
                    models.IntegerField(
                        db_index=True, help_text="To be indexed. -1 while old blocks remain.", null=True
                    ),
                ),
                ("indexed_to", models.BigIntegerField(default=0)),
                (
                    "index_rows",
                    models.PositiveIntegerField(default=0, help_text="Its text's chunks and blocks, to notice a loss."),
                ),
                ("marks", models.BinaryField(default=b"", help_text="`content/text.py` defines them.")),
            ],
        ),
        migrations.CreateModel(
            name="Part",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("name", models.TextField(help_text="Empty for a whole file.")),
                ("size", models.BigIntegerField()),
                ("media_type", models.CharField(max_length=100)),
                ("encoding", models.CharField(max_length=40)),
                (
                    "entry",
                    models.PositiveIntegerField(
                        help_text="Its place in the archive, if it may be unpacked.", null=True
                    ),
                ),
                ("start", models.BigIntegerField()),
                ("end", models.BigIntegerField()),
                (
                    "meaning_end",
                    models.BigIntegerField(help_text="Up to here it is indexed as chunks, and from here as blocks."),
                ),
                ("lines_before", models.BigIntegerField()),
                ("lines", models.BigIntegerField()),
                ("why_no_text", models.TextField()),
                ("pages", models.JSONField(help_text="Where each starts.")),
            ],
        ),
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret", models.CharField(max_length=64)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="link",
            name="one_link_per_fact",
        ),
        migrations.AddField(
            model_name="chunk",
            name="place",
            field=models.TextField(help_text="In a file's text: what follows the ref in its citation.", null=True),
        ),
        migrations.AddField(
            model_name="link",
            name="place",
            field=models.TextField(
                default="", help_text="Of a citation, given or written in a text: what follows the ref."
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="last_file",
            field=models.PositiveIntegerField(default=0),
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
                    ("moved", "moved"),
                    ("deleted", "deleted"),
                    ("restored", "restored"),
                    ("purged", "purged"),
                    ("agent_added", "agent_added"),
                    ("agent_granted", "agent_granted"),
                    ("agent_revoked", "agent_revoked"),
                ],
                max_length=32,
            ),
        ),
        migrations.AddConstraint(
            model_name="link",
            constraint=models.UniqueConstraint(
                fields=("source", "relation", "target", "place"), name="one_link_per_fact"
            ),
        ),
        migrations.AddField(
            model_name="block",
            name="record",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="blocks", to="store.record"
            ),
        ),
        migrations.AddField(
            model_name="part",
            name="file",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="parts", to="store.file"
            ),
        ),
        migrations.AddConstraint(
            model_name="part",
            constraint=models.UniqueConstraint(fields=("file", "number"), name="one_part_per_number"),
        ),
        migrations.RunPython(prepare),
    ]
