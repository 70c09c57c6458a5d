"""Turning what a database or a disk raises into an error that says what to do."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from afterchat import config
from afterchat.errors import Unavailable

_FOR_POSTGRESQL: dict[str | None, str] = {
    "full": "All that was saved is safe. Make room on its disk, and try again.",
    "read-only": "Make it writable, or name its primary server in AFTERCHAT_DATABASE_URL.",
    "damaged": "Put a backup in a new database with `afterchat restore`.",
}
_NO_TEMP = "No usable temporary directory"
_is_inside = ContextVar("using the store", default=False)


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Explain the faults of a use of the store. The outermost block also gives a pool's connection back."""
    import sqlite3

    from django.db import DatabaseError, DataError, IntegrityError, InterfaceError

    from afterchat.store import engine

    outer = _is_inside.set(True)
    try:
        yield
    except (DataError, IntegrityError):
        raise  # Our own mistakes, and no state of the machine.
    except (DatabaseError, InterfaceError, sqlite3.Error, OSError) as error:
        raise explained(error) from error
    finally:
        _is_inside.reset(outer)
        if not _is_inside.get():
            engine.give_back()


def after_damage() -> str:
    from afterchat.store import backups

    return f"Put a backup in place with {backups.restore_command()}, which keeps the damaged file in backups/."


def explained(error: Exception) -> Unavailable:
    from afterchat.store import engine

    engine.disconnect()
    return Unavailable(_explain(error))


def of_the_database(error: BaseException | None) -> Unavailable | None:
    """Explain a database's error that was raised outside any operation."""
    from django.db import DatabaseError, InterfaceError, OperationalError

    from afterchat.store import db_errors

    if isinstance(error, OperationalError | InterfaceError):
        return explained(error)
    if isinstance(error, DatabaseError) and db_errors.of(error):
        return explained(error)
    return None


def of_a_disk(error: BaseException) -> Unavailable | None:
    """Explain a face's failure to write its output or a temporary file."""
    from afterchat.content.unreadable import is_disk_full

    if not isinstance(error, OSError):
        return None
    if not (is_disk_full(error) or error.errno == errno.EROFS or _NO_TEMP in str(error)):
        return None
    return Unavailable(
        f"{error.filename or 'The output, or a temporary file,'} cannot be written: {error.strerror}. Make room on "
        "that disk, or make it writable. If this was a write, check whether it was saved before you repeat it."
    )


def _explain(error: Exception) -> str:
    from afterchat.store import db_errors

    fault = " ".join(str(error).split())
    kind = db_errors.of(error)
    if kind == "busy":
        return "The store is busy: another process has held it for too long. Nothing was written; try again."
    if "couldn't get a connection" in fault:
        return "PostgreSQL is down, or all of this server's connections to it are in use. Try again."
    if config.database_url() and not isinstance(error, OSError):
        advice = _FOR_POSTGRESQL.get(kind, "Check AFTERCHAT_DATABASE_URL and the server, then try again.")
        return f"PostgreSQL cannot be used: {fault}. {advice}"
    if kind == "full":
        advice = "All that was saved is safe. Make room, and try again."
        if "I/O" in fault:
            advice += " If it has room, a quota is used up or the disk is failing."
        return f"The disk of {config.home()} is full ({fault}). {advice}"
    if kind == "read-only":
        return (
            f"The store in {config.home()} is read-only, or another user's ({fault}). In an AI client's sandbox, use "
            "Afterchat's MCP tools, which run outside it. Otherwise make the folder and its files writable."
        )
    if kind == "damaged":
        advice = after_damage()
        if "no such" in fault:
            advice += " If a newer Afterchat has just been installed, only restart this process."
        return f"The database in {config.home()} is damaged: {fault}. {advice}"
    advice = "Check that AFTERCHAT_HOME names a folder that you may write to, on a disk with room."
    return f"The store in {config.home()} cannot be used: {fault}. {advice}"
