import base64
import gzip
import json
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth import authenticate
from django.core.management.color import no_style
from django.db import connection, transaction
from oauth2_provider.models import RefreshToken

from afterchat.domain.events import KINDS
from afterchat.ops import gateway
from afterchat.store import migrating, migrations, sealing
from afterchat.store.models import Credential
from afterchat.store.upgrade import upgrade
from tests.promises.make_sample import CHECKOUT, PASSWORD, SAMPLES
from tests.support.cast import Actor
from tests.support.copies import command
from tests.support.databases import sql
from tests.support.processes import afterchat

NAMES = sorted(file.name.removesuffix(".db.gz") for file in SAMPLES.glob("*.db.gz"))


@contextmanager
def opened(name):
    with closing(sqlite3.connect(":memory:")) as sample:
        # Without the mark of a write-ahead log, which a database in memory cannot have.
        content = gzip.decompress((SAMPLES / f"{name}.db.gz").read_bytes())
        sample.deserialize(content[:18] + b"\1\1" + content[20:])
        yield sample


@pytest.fixture
def at_the_samples_time(name, time_machine):
    """Workspaces expire and notes age, so a sample gives its recorded answers only on the day that it was made."""
    with opened(name) as sample:
        [(last_event,)] = sample.execute("SELECT max(time) FROM store_event")
    time_machine.move_to(datetime.fromisoformat(last_event).replace(tzinfo=UTC) + timedelta(minutes=1))


def cut_to(actual, recorded):
    """Later versions may add fields, and nothing else."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        return {name: cut_to(actual[name], value) for name, value in recorded.items() if name in actual}
    if isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        return list(map(cut_to, actual, recorded))
    return actual


def copy_into_postgres(file, migration):
    """The same rows, in the schema that this migration made."""
    models = list(
        migrating.Executor(connection).migrate([("store", migration)]).apps.get_models(include_auto_created=True)
    )
    with closing(sqlite3.connect(file)) as sample, transaction.atomic():
        for table in (model._meta.db_table for model in models):
            if table != "store_event":
                sql(f"DELETE FROM {table}")
            rows = sample.execute(f"SELECT * FROM {table}")
            columns = [f'"{column[0]}"' for column in rows.description]
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
            for row in rows:
                sql(insert, *(str(value) if isinstance(value, int) else value for value in row))
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            sql(statement)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_sample_opens_whole_and_can_be_worked_on(unmade_store, name, at_the_samples_time, cold_starts):
    unmade_store.mkdir()
    file = unmade_store / "afterchat.db"
    file.write_bytes(gzip.decompress((SAMPLES / f"{name}.db.gz").read_bytes()))
    recorded = json.loads(gzip.decompress((SAMPLES / f"{name}.json.gz").read_bytes()))
    for path, content in recorded["files"].items():
        (unmade_store / path).parent.mkdir(parents=True, exist_ok=True)
        (unmade_store / path).write_bytes(base64.b64decode(content))
    if connection.vendor == "postgresql":
        copy_into_postgres(file, name)
    # By the command, which migrates without the tests' shortcuts.
    afterchat("project", "list")
    upgrade()
    is_whole(name, recorded)


def is_whole(name, recorded):
    owner = Actor("owner", checkout=CHECKOUT)
    for call in recorded["calls"]:
        result = gateway.call(owner.caller, call["operation"], call["arguments"]).model_dump(mode="json")
        assert cut_to(result, call["result"]) == call["result"]
    assert owner.listed() == recorded["queue"]
    assert (owner.found("flamingo"), owner.found("迁移"), owner.found("bd-1")) == (["SHOP-1"], ["SHOP-N2"], ["SHOP-6"])
    assert owner.found("pangolin") == ["SHOP-F1"]
    codex = Actor(gateway.agent_with_bearer(f"Bearer {recorded['token']}").name)
    # The later samples have a seventh task, whose import was undone.
    assert (codex.task(), codex.note()) == ("SHOP-8" if name >= "0017" else "SHOP-7", "SHOP-N4")
    assert owner.validate_ledger().valid
    assert authenticate(name="keeper", password=PASSWORD)
    assert sealing.unseal(Credential.objects.get(name="sample").sealed) == PASSWORD.encode()
    assert owner.read(recorded["command"]).output == "Deployed\n"


# The oldest takes its rows through every migration, and the newest has a row in every table.
@pytest.mark.parametrize(
    "name", [pytest.param(one, marks=[pytest.mark.sqlite] * (one in NAMES[1:-1])) for one in NAMES]
)
def test_a_stored_backup_is_restored_and_an_export_also_merged(store, name, at_the_samples_time):
    recorded, owner = json.loads(gzip.decompress((SAMPLES / f"{name}.json.gz").read_bytes())), Actor("owner")
    merged = command("import", SAMPLES / f"{name}.export.zip", "--json", "--as-owner")
    assert merged["files"] == (4 if name >= "0010" else 3)
    assert (owner.found("flamingo"), owner.found("pangolin"), owner.found("bd-1")) == (
        ["SHOP-1"],
        ["SHOP-F1"],
        ["SHOP-6"],
    )
    command("restore", SAMPLES / f"{name}.export.zip", "--as-owner")
    history = recorded["calls"][0]
    assert cut_to(owner.history(**history["arguments"]).model_dump(mode="json"), history["result"]) == history["result"]
    command("restore", SAMPLES / f"{name}.backup.zip", "--as-owner")
    is_whole(name, recorded)
    assert RefreshToken.objects.get().application.client_id == recorded["app"]


@pytest.mark.sqlite
def test_the_sample_of_todays_format_has_every_kind_of_event_and_a_row_in_every_table():
    name = max(file.stem for file in Path(migrations.__file__).parent.glob("0*.py"))
    tables = [one._meta.db_table for one in apps.get_app_config("store").get_models(include_auto_created=True)]
    with opened(name) as sample:
        assert set(KINDS) - {kind for (kind,) in sample.execute("SELECT kind FROM store_event")} == set()
        assert [one for one in tables if not sample.execute(f"SELECT 1 FROM {one}").fetchone()] == []
