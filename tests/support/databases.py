"""Scratch stores, copied from one that is migrated once."""

import shutil
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.processes import needs


class Stores:
    def __init__(self, folder, postgres_url):
        self.folder, self.url = folder, postgres_url
        self.template = f"afterchat_test_{uuid.uuid4().hex}"

    def __enter__(self):
        from afterchat.ops import gateway

        if self.url:
            self._admin(f"CREATE DATABASE {self.template}")
        with pytest.MonkeyPatch.context() as patch, self._pointing_at(self.folder, self.template, patch):
            gateway.open_store()
        return self

    def __exit__(self, *_):
        if self.url:
            self._admin(f"DROP DATABASE {self.template} WITH (FORCE)")

    @contextmanager
    def use(self, home, patch, *, migrated):
        name = f"afterchat_test_{uuid.uuid4().hex}"
        if self.url:
            self._admin(f"CREATE DATABASE {name} TEMPLATE {self.template if migrated else 'template0'}")
        elif migrated:
            shutil.copytree(self.folder, home)
        try:
            with self._pointing_at(home, name, patch):
                yield
        finally:
            if self.url:
                self._admin(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def _pointing_at(self, home, name, patch):
        from django.db import connection

        connection.close()
        patch.setenv("AFTERCHAT_HOME", str(home))
        if self.url:
            patch.setenv("AFTERCHAT_DATABASE_URL", urlsplit(self.url)._replace(path=f"/{name}").geturl())
        patch.setitem(connection.settings_dict, "NAME", name if self.url else str(home / "afterchat.db"))
        try:
            yield
        finally:
            connection.close()

    def _admin(self, statement):
        with psycopg.connect(self.url, autocommit=True) as admin:
            admin.execute(statement)


def sql(statement, *params):
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None


def drop_ledger_guards():
    """As anyone who can write to the database could."""
    from django.db import connection

    if connection.vendor == "sqlite":
        sql("DROP TRIGGER ledger_no_update")
        sql("DROP TRIGGER ledger_no_delete")
    else:
        sql("DROP TRIGGER ledger_no_change ON store_event")


def needs_pgvector():
    needs(sql("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"), "pgvector in the PostgreSQL server")
