"""What the tests and their forked processes do more cheaply than a user's process. A cold process does none of it."""

from tests.support import migration_states


def take():
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    from afterchat.ops.workspaces import dispatch, waiting

    migration_states.reuse()
    # A real hash is slow on purpose.
    PBKDF2PasswordHasher.iterations = 1000
    # A test's jobs come from another process, so both sides poll. That takes time from the tests that run beside it.
    dispatch._BUSY_PAUSE_S = 0.04
    waiting._FIRST_PAUSE_S = 0.02
