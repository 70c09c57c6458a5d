"""What the tests and their forked processes do more cheaply than a user's process. A cold process does none of it."""

from tests.support import migration_states


def take():
    from django.contrib.auth.hashers import PBKDF2PasswordHasher

    migration_states.reuse()
    # A real hash is slow on purpose.
    PBKDF2PasswordHasher.iterations = 1000
