"""Exports and backups, by the commands run in this process."""

import json
import zipfile
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from django.apps import apps

from afterchat.cli import top
from afterchat.ops import gateway
from afterchat.ops.copies import daily
from afterchat.store import backups, tables


def command(*arguments, exits=0):
    done = CliRunner().invoke(top.afterchat, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


@contextmanager
def another_store(stores, home):
    with pytest.MonkeyPatch.context() as patch, stores.use(home, patch, migrated=True):
        yield


def every_row():
    found = apps.get_models(include_auto_created=True)
    return {one._meta.db_table: list(tables.rows(one._base_manager.all())) for one in found}


def take_daily():
    """As the background's process does. It returns the backup."""
    with backups.locked(0):
        daily.take()
    return backups.dailies()[-1].path


def damage(store):
    gateway.let_go()
    (store / "afterchat.db").write_bytes(b"Overwritten" * 1000)


def holding(folder, text):
    """The names of the files in which these bytes are, packed or not."""

    def contents(file):
        if not zipfile.is_zipfile(file):
            return [file.read_bytes()]
        with zipfile.ZipFile(file) as archive:
            return [archive.read(name) for name in archive.namelist()]

    files = [one for one in folder.rglob("*") if one.is_file()]
    return sorted(one.name for one in files if any(text.encode() in content for content in contents(one)))
