"""Bringing a store to this version's schema, whoever else is trying the same."""

import pkgutil
import time
from datetime import datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from django.apps import apps
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from afterchat import __version__
from afterchat.errors import Unavailable
from afterchat.store import backups, db_errors, engine
from afterchat.store.models import Head
from afterchat.store.prepared import Prepared

APP = "store"
_PATIENCE_S = 600
_applied_names = Prepared(lambda app: MigrationRecorder.Migration.objects.filter(app=app).values_list("name"))
_applied_time = Prepared(
    lambda app, name: MigrationRecorder.Migration.objects.filter(app=app, name=name).values_list("applied")
)


@cache
def _known(app: str = APP) -> frozenset[str]:
    # Listing the files is enough to tell that nothing is due, and far quicker than loading them.
    package = import_module(MigrationLoader.migrations_module(app)[0] or "")
    return frozenset(module.name for module in pkgutil.iter_modules(package.__path__))


def _applied() -> set[str]:
    return {name for (name,) in _applied_names(APP)}


def applied_at(migration: str) -> datetime:
    [(applied,)] = _applied_time(APP, migration)
    return cast(datetime, applied)


def made_at() -> datetime:
    return applied_at("0001_initial")


def require_current_schema() -> None:
    if _applied() - _known():
        raise Unavailable(
            f"A newer Afterchat has upgraded the store since this process ({__version__}) started. "
            "Restart it with the newer version. Nothing was written."
        )


def upgrade() -> None:
    """Create or migrate the store if that is due. One from a newer version is refused, and left as it is."""
    if not engine.is_sqlite():
        _migrate_if_due()
        return
    file = Path(connection.settings_dict["NAME"])
    if file.is_symlink() and not file.exists():
        raise Unavailable(f"{file} is a link to {file.readlink()}, which is not there. Is its disk mounted?")
    if not file.exists():
        engine.make_sqlite(file)
    elif file.is_file() and not file.stat().st_size:
        # SQLite would take it for a new one, and delete its log.
        raise Unavailable(
            f"The database {file} is empty. If it has lost its content, put a backup in place with "
            f"{backups.restore_command()}. If it never had any, delete that file to begin a new store."
        )
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            engine.use_write_ahead_log()
            _migrate_if_due()
            return
        except OperationalError as error:
            # Another's migration can outlast the usual wait, and a change of journal mode does not wait at all.
            if not engine.is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def is_current() -> bool:
    """Whether there is a store, and at this version's schema. It makes nothing."""
    if engine.is_sqlite() and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return not _due()[1]


def _due() -> tuple[set[str], bool]:
    applied = _applied() if MigrationRecorder(connection).has_table() else set()
    if unknown := applied - _known():
        raise Unavailable(
            f"This store was written by a newer Afterchat (it has the migration {max(unknown)}), and this is "
            f"{__version__}. Upgrade Afterchat to open it. The store was not changed."
        )
    return applied, applied != _known() or _are_others_due()


def _are_others_due() -> bool:
    """Whether sign-in and OAuth need migrations. Only a server has those apps, so the first one runs them."""
    recorded = MigrationRecorder.Migration.objects.values_list("name", flat=True)
    others = (one.label for one in apps.get_app_configs() if one.label != APP)
    return any(_known(app) - set(recorded.filter(app=app)) for app in others)


def _migrate_if_due() -> None:
    if not _due()[1]:
        return
    from afterchat.store import latest_rights, tables

    copy = None
    try:
        with tables.altering():
            applied, due = _due()
            if not due:
                return
            if applied:
                Head.objects.select_for_update().values("number").get()  # Waits for a write in flight.
            if applied and applied != _known() and engine.is_sqlite():
                copy = _back_up(max(applied))
            tables.migrate()
            if applied:
                latest_rights.catch_up()
    except DatabaseError as error:
        # The store is as it was, and each attempt's copy would take the room that is made for the next.
        if copy and db_errors.of(error) == "full":
            copy.unlink()
        raise
    if copy:
        backups.drop_old(backups.before_upgrades())


def _back_up(migration: str) -> Path:
    backups.folder().mkdir(mode=0o700, exist_ok=True)
    copy = backups.folder() / f"afterchat-{backups.stamp()}-{migration}.db"
    engine.copy_sqlite(copy)
    return copy
