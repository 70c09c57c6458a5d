"""A restore runs every migration, and Django spends seconds on working out their SQL, which is the same each time.

So each test process does that once for a version, and for later restores sends the database the same statements.
"""

from contextlib import contextmanager

import pytest
from django.db import connection

from afterchat.store import tables


@contextmanager
def replaying():
    migrate, recorded = tables.migrate, {}

    def record(to):
        statements = []

        def note(execute, sql, parameters, is_many, context):
            statements.append((sql, list(parameters) if is_many else parameters, is_many))
            return execute(*statements[-1], context)

        with connection.execute_wrapper(note):
            return statements, migrate(to)

    def migrate_or_replay(to=None):
        if not to or "django_migrations" in connection.introspection.table_names():
            return migrate(to)
        version = tuple(sorted(to.items()))
        if version not in recorded:
            recorded[version] = record(to)
        else:
            with connection.cursor() as cursor:
                for sql, parameters, is_many in recorded[version][0]:
                    (cursor.executemany if is_many else cursor.execute)(sql, parameters)
        return recorded[version][1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "migrate", migrate_or_replay)
        yield
