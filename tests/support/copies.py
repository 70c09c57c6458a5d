"""Exports and backups, by the commands run in this process."""

import json
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from django.apps import apps

from afterchat import cli
from afterchat.store import tables


def command(*arguments, exits=0):
    done = CliRunner().invoke(cli.afterchat, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


@contextmanager
def another_store(stores, home):
    with pytest.MonkeyPatch.context() as patch, stores.use(home, patch, migrated=True):
        yield


def every_row():
    found = apps.get_models(include_auto_created=True)
    return {one._meta.db_table: list(tables.rows(one._base_manager.all())) for one in found}
