"""Django spends seconds on building the models as each step of a migration leaves them, and they are always the same.

So a process builds them once. Every operation still runs on the database, with its own code and the store's rows.
"""

from itertools import pairwise

from django.db.migrations import Migration, RunPython
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from afterchat.store import migrating

_known = {}


def reuse():
    Migration.apply = _apply


def build_for_a_new_store():
    loader = MigrationLoader(None)
    plan = dict.fromkeys(step for leaf in loader.graph.leaf_nodes() for step in loader.graph.forwards_plan(leaf))
    state = migrating.State(real_apps=loader.unmigrated_apps)
    state.apps  # noqa: B018  Clones then share what it has built.
    applied = set()
    for step in plan:
        state = _states(loader.graph.nodes[step], state, applied)[-1]
        applied.add(step)


def _states(migration, start, applied):
    """The state before the migration, and after each of its operations."""
    key = (migration.app_label, migration.name, frozenset(applied))
    if key not in _known:
        states = [start]
        for operation in migration.operations:
            states.append(states[-1].clone())
            operation.state_forwards(migration.app_label, states[-1])
            if isinstance(operation, RunPython):
                _rebuild(states[-2])
        _known[key] = states
    return _known[key]


def _rebuild(state):
    """Build all its models anew, as `RunPython` would at each use."""
    state.clear_delayed_apps_cache()
    state.is_delayed = False
    state.apps  # noqa: B018


def _apply(migration, start, editor):
    states = _states(migration, start, MigrationRecorder(editor.connection).applied_migrations())
    for operation, (before, after) in zip(migration.operations, pairwise(states), strict=True):
        operation.database_forwards(migration.app_label, editor, before, after)
    return states[-1]
