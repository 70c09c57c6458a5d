"""Scratch stores, copied from one that is migrated once."""

import shutil
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest
from filelock import FileLock

from tests.support.processes import end_warm_processes, needs


def _template_name(shared):
    return f"afterchat_test_{uuid.uuid5(uuid.NAMESPACE_URL, shared.as_uri()).hex}"


def _admin(url, statement):
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(statement)


def _quickest_copy(url):
    """Copying a database's files takes half the time of the default, unless the server flushes each of them."""
    with psycopg.connect(url) as admin:
        [flushes] = admin.execute("SHOW fsync").fetchone()
        has_a_choice = admin.info.server_version >= 150000
    return "STRATEGY FILE_COPY" if has_a_choice and flushes == "off" else ""


def drop_template(shared, url):
    _admin(url, f"DROP DATABASE IF EXISTS {_template_name(shared)} WITH (FORCE)")


class Stores:
    def __init__(self, shared, postgres_url):
        self.shared, self.url = shared, postgres_url
        self.folder = shared / "template"
        self.template = _template_name(shared)
        self.strategy = _quickest_copy(postgres_url) if postgres_url else ""

    def make_template(self):
        """Migrate one store, unless another worker has."""
        from afterchat.ops import gateway

        done = self.shared / "migrated"
        with FileLock(self.shared / "template.lock"):
            if not done.exists():
                self.folder.mkdir()
                if self.url:
                    _admin(self.url, f"CREATE DATABASE {self.template}")
                with pytest.MonkeyPatch.context() as patch, self.pointing_at(self.folder, self.template, patch):
                    gateway.open_store()
                done.touch()
        gateway.opened.set()

    @contextmanager
    def use(self, home, patch, *, migrated):
        name = f"afterchat_test_{uuid.uuid4().hex}"
        if self.url:
            template = self.template if migrated else "template0"
            _admin(self.url, f"CREATE DATABASE {name} TEMPLATE {template} {self.strategy}")
        elif migrated:
            shutil.copytree(self.folder, home)
        try:
            with self.pointing_at(home, name, patch):
                try:
                    yield
                finally:
                    end_warm_processes(home.parent)
        finally:
            if self.url:
                _admin(self.url, f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def pointing_at(self, home, name, patch):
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
