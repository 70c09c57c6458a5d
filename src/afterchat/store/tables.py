"""Whole tables as plain rows, the same on either database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from afterchat.errors import Refused
from afterchat.store import engine, migrating
from afterchat.store.batches import batched

Table = type[models.Model]
_OURS = ("store_", "django_", "auth_", "oauth2_provider_")
_BATCH = 200


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the store as of one moment. No writer waits for it."""
    if not engine.is_sqlite():
        with transaction.atomic():
            engine.sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            engine.take_any_time()
            yield
        return
    # Django's own would begin IMMEDIATE, which is the write lock.
    engine.sql("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.connection.rollback()


def has_oauth_tokens(agent: int, client_id: str) -> bool:
    """Whether an app still has a refresh token, or a code to get one with. Only a server loads the toolkit's models."""
    if "oauth2_provider_refreshtoken" not in connection.introspection.table_names():
        return False
    of_the_app = "user_id = %s AND application_id IN (SELECT id FROM oauth2_provider_application WHERE client_id = %s)"
    tokens = f"SELECT 1 FROM oauth2_provider_refreshtoken WHERE {of_the_app} AND revoked IS NULL"
    codes = f"SELECT 1 FROM oauth2_provider_grant WHERE {of_the_app} AND expires > %s"
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    return bool(engine.sql(f"{tokens} UNION {codes}", agent, client_id, agent, client_id, now))


def rows(found: models.QuerySet[Any]) -> Iterator[dict[str, Any]]:
    return found.order_by("pk").values().iterator(_BATCH)


def values(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    """The values of a written row that this table has, in their own types."""
    return {one.attname: one.to_python(row[one.attname]) for one in table._meta.concrete_fields if one.attname in row}


def migrations() -> dict[str, str]:
    return dict(MigrationLoader(None).graph.leaf_nodes())


def require_known(theirs: dict[str, str]) -> None:
    loader = MigrationLoader(None)
    for app, name in theirs.items():
        if app in loader.migrated_apps and (app, name) not in loader.graph.nodes:
            raise Refused(f"A newer Afterchat wrote this copy (it has the migration {name}). Upgrade Afterchat.")


@contextmanager
def altering() -> Iterator[None]:
    # Django records a migration after committing it, and a kill between the two leaves a store that no start can
    # open. One transaction around all of them closes that gap, and is also the lock. SQLite's schema editor needs
    # foreign keys off, which can only be said outside a transaction.
    with connection.constraint_checks_disabled(), transaction.atomic():
        engine.lock_for_migration()
        yield


def start_afresh(at: dict[str, str]) -> list[Table]:
    """Drop all, and make the tables as these migrations left them. So old rows go through the usual migrations."""
    cascade = "" if engine.is_sqlite() else " CASCADE"
    for table in sorted(connection.introspection.table_names(), key=len):  # FTS5's own go with their parent.
        if table.startswith(_OURS):
            engine.sql(f"DROP TABLE IF EXISTS {table}{cascade}")
    if not engine.is_sqlite():
        engine.sql("DROP FUNCTION IF EXISTS ledger_refuse")
    return list(migrate(at).apps.get_models(include_auto_created=True))


def migrate(to: dict[str, str] | None = None) -> Any:
    # PostgreSQL will not alter a table with deferred checks pending, so they are run after each migration.
    executor = migrating.Executor(connection, lambda *_: connection.check_constraints())
    return executor.migrate(list(to.items()) if to else executor.loader.graph.leaf_nodes())


def load(table: Table, written: Iterable[dict[str, Any]]) -> None:
    """Replace a new store's rows with these. Not by `bulk_create`, which would set times that are `auto_now`."""
    name, fields = table._meta.db_table, table._meta.concrete_fields
    columns = ", ".join(connection.ops.quote_name(str(one.column)) for one in fields)
    # Each use of `connection` looks this up again, which would take longer than the rest of a value's work.
    database = connections[DEFAULT_DB_ALIAS]

    def prepared(field: Any, value: object) -> Any:
        return None if value is None and field.null else field.get_db_prep_value(field.to_python(value), database)

    with connection.cursor() as cursor:
        if table._base_manager.exists():
            cursor.execute(f"DELETE FROM {name}")
        if not engine.is_sqlite():
            cursor.execute(f"DROP INDEX IF EXISTS {name}_words")  # It is far quicker made at the end.
        for batch in batched(([prepared(one, row[one.attname]) for one in fields] for row in written), _BATCH):
            cursor.executemany(f"INSERT INTO {name} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})", batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), [table]):
            cursor.execute(statement)
