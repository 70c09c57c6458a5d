"""Turning what a database or a disk raises into an error that says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from afterchat import config
from afterchat.errors import Unavailable

_is_inside = ContextVar("using the store", default=False)


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Around each use of the store. The outermost also gives a pool's connection back."""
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


def explained(error: Exception) -> Unavailable:
    from afterchat.store import engine

    engine.disconnect()
    return Unavailable(_explain(error))


def _explain(error: Exception) -> str:
    from afterchat.store import engine

    fault = " ".join(str(error).split())
    if engine.is_busy(error):
        return "The store is busy: another process has held it for too long. Nothing was written; try again."
    if "couldn't get a connection" in fault:
        return "PostgreSQL is down, or all of this server's connections to it are in use. Try again."
    if config.database_url() and not isinstance(error, OSError):
        return f"PostgreSQL cannot be used: {fault}. Check AFTERCHAT_DATABASE_URL and the server, then try again."
    if "malformed" in fault or "not a database" in fault:
        advice = "Put a backup in place with `afterchat restore`, or point AFTERCHAT_HOME at another folder."
    else:
        advice = "Check that AFTERCHAT_HOME names a folder that you may write to, on a disk with room."
    return f"The store in {config.home()} cannot be used: {fault}. {advice}"
