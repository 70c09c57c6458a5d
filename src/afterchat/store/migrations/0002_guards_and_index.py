"""What the models cannot say: the rows that always exist, the ledger's guards and the word index."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

SQL = {
    "sqlite": [
        *(
            f"CREATE TRIGGER ledger_no_{verb} BEFORE {verb} ON store_event "
            "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            for verb in ("update", "delete")
        ),
        # INSERT OR REPLACE removes a row without firing the trigger for deletes.
        "CREATE TRIGGER ledger_no_replace BEFORE INSERT ON store_event "
        "WHEN EXISTS (SELECT 1 FROM store_event WHERE number = NEW.number) "
        "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END",
        # The terms come analysed, so the tokenizer only has to split them at spaces.
        "CREATE VIRTUAL TABLE store_words USING fts5("
        "terms, content='store_chunk', content_rowid='id', tokenize=\"ascii tokenchars '_+#'\")",
        "CREATE VIRTUAL TABLE store_vocabulary USING fts5vocab(store_words, 'row')",
    ],
    "postgresql": [
        "CREATE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$",
        "CREATE TRIGGER ledger_no_change BEFORE UPDATE OR DELETE OR TRUNCATE ON store_event "
        "FOR EACH STATEMENT EXECUTE FUNCTION ledger_refuse()",
        "ALTER TABLE store_chunk ADD COLUMN words tsvector "
        "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED",
        # Every search reads the whole list of pending entries, so none is kept.
        "CREATE INDEX store_chunk_words ON store_chunk USING gin (words) WITH (fastupdate = off)",
    ],
}


def prepare(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in SQL[editor.connection.vendor]:
        editor.execute(statement, None)
    apps.get_model("store", "Head").objects.create()
    apps.get_model("store", "IndexState").objects.create()
    apps.get_model("store", "Actor").objects.create(name="owner", is_owner=True, password="!")
    apps.get_model("store", "Project").objects.create(
        key="GLOBAL", name="GLOBAL", description="Its notes show in every project."
    )


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]
    operations = [migrations.RunPython(prepare)]
