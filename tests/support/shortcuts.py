"""What the tests and their forked processes do more cheaply than a user's process. A cold process does none of it."""

import os

from tests.support import migration_states


def take():
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    from afterchat.ops.workspaces import dispatch, waiting

    migration_states.reuse()
    _skip_flushes()
    # A real hash is slow on purpose.
    PBKDF2PasswordHasher.iterations = 1000
    # A test's jobs come from another process, so both sides poll. That takes time from the tests that run beside it.
    dispatch._BUSY_PAUSE_S = 0.04
    waiting._FIRST_PAUSE_S = 0.02


def _skip_flushes():
    """Tests kill processes and never the machine, so only a trace of a cold process can tell."""
    from afterchat.store.sqlite.base import DatabaseWrapper

    usual = DatabaseWrapper.get_connection_params

    def without_flushes(wrapper):
        parameters = usual(wrapper)
        wrapper.init_commands = [one.replace("synchronous=FULL", "synchronous=OFF") for one in wrapper.init_commands]
        return parameters

    DatabaseWrapper.get_connection_params = without_flushes
    # It still fails for a descriptor that is closed.
    os.fsync = os.fstat
