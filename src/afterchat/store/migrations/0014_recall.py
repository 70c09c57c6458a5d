"""The index of commits, the signs of tokens, the notes that are kept, and the counts of what was offered."""

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

COMMIT_WORDS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE store_commit_words USING fts5("
        "terms, content='store_commit', content_rowid='id', detail=none, tokenize=\"ascii tokenchars '_+#'\")",
    ],
    "postgresql": [
        "ALTER TABLE store_commit ADD COLUMN words tsvector "
        "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED",
        "CREATE INDEX store_commit_words ON store_commit USING gin (words) WITH (fastupdate = off)",
    ],
}


def index_commit_words(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in COMMIT_WORDS[editor.connection.vendor]:
        editor.execute(statement, None)


def drop_commit_words(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    # On PostgreSQL the index goes with its table.
    if editor.connection.vendor == "sqlite":
        editor.execute("DROP TABLE store_commit_words", None)


def index_finishes_again(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Their checks' lines leave the index."""
    finishes = apps.get_model("store", "Entry").objects.filter(kind="finish")
    apps.get_model("store", "Record").objects.filter(pk__in=finishes.values("record")).update(index_version=0)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0013_quick_totals"),
    ]

    operations = [
        migrations.CreateModel(
            name="CommitIndex",
            fields=[
                ("project", models.CharField(max_length=10, primary_key=True, serialize=False)),
                ("commits", models.BigIntegerField(default=0)),
                ("words", models.BigIntegerField(default=0)),
                ("version", models.PositiveIntegerField(help_text="Of the analysis that made its terms.")),
                ("stamp", models.CharField(default="", help_text="It changes with the vectors.", max_length=32)),
                ("languages", models.JSONField(default=list)),
                ("embedded", models.JSONField(default=list, help_text="The spaces in which no vector is missing.")),
                (
                    "gaps",
                    models.JSONField(
                        default=dict, help_text="The tips and parents that are not stored, each with a latest time."
                    ),
                ),
                (
                    "shallow",
                    models.JSONField(
                        default=list, help_text="Those stored without parents or paths, from a shallow clone."
                    ),
                ),
                ("loose", models.JSONField(default=list, help_text="Those that no clone may reach any more.")),
                ("purged", models.JSONField(default=list, help_text="Those whose message is never stored again.")),
            ],
        ),
        migrations.CreateModel(
            name="Clone",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=10)),
                ("key", models.CharField(max_length=32)),
                (
                    "digest",
                    models.CharField(
                        help_text="Of its tips, by which it tells that they have not changed.", max_length=32
                    ),
                ),
                ("seen_at", models.DateTimeField()),
                ("folder", models.TextField(default="", help_text="If it is on the store's own machine.")),
                ("tips", models.JSONField(default=list)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "key"), name="one_clone_per_key")],
            },
        ),
        migrations.CreateModel(
            name="Commit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=10)),
                ("hash", models.CharField(max_length=64)),
                ("time", models.DateTimeField(help_text="When it was written. A rebase keeps this.")),
                ("committed_at", models.DateTimeField(help_text="Git orders a history by this.")),
                ("author", models.TextField()),
                (
                    "path_count",
                    models.PositiveIntegerField(help_text="All that it changed, of which only some may be stored."),
                ),
                ("length", models.PositiveIntegerField(help_text="In words.")),
                ("language", models.CharField(max_length=16)),
                ("subject", models.TextField()),
                ("body", models.TextField()),
                (
                    "terms",
                    models.TextField(help_text="Each begins with its project, so that projects share no statistics."),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "committed_at"], name="commit_order")],
                "constraints": [models.UniqueConstraint(fields=("hash", "project"), name="one_commit_per_hash")],
            },
        ),
        migrations.CreateModel(
            name="CommitPath",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=10)),
                ("path", models.CharField(db_index=True, max_length=500)),
                ("renamed_from", models.CharField(default="", max_length=500)),
                (
                    "commit",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.commit"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CommitParent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("project", models.CharField(max_length=10)),
                ("hash", models.CharField(max_length=64)),
                (
                    "commit",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.commit"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["hash", "project"], name="commit_children")],
            },
        ),
        migrations.CreateModel(
            name="CommitVector",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("packed", models.BinaryField(help_text="As a chunk's vector is.")),
                (
                    "signs",
                    models.BinaryField(
                        help_text="As a chunk's token signs are. Empty unless the model matches tokens."
                    ),
                ),
                (
                    "commit",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="store.commit"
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
                "constraints": [
                    models.UniqueConstraint(fields=("commit", "space"), name="one_commit_vector_per_model")
                ],
            },
        ),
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
        migrations.CreateModel(
            name="Offered",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("moment", models.CharField(max_length=12)),
                ("count", models.PositiveIntegerField(default=0)),
                ("opened", models.PositiveIntegerField(default=0)),
                (
                    "waiting_since",
                    models.BigIntegerField(help_text="The last offer's Unix time, until it is opened.", null=True),
                ),
                (
                    "record",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="offers",
                        to="store.record",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("record", "moment"), name="one_count_per_moment")],
            },
        ),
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
        migrations.RunPython(index_commit_words, drop_commit_words),
        migrations.RunPython(index_finishes_again, migrations.RunPython.noop),
    ]
