"""Running migrations without building every model anew at each step.

After each operation, Django builds all the models that are related to the changed one, and here nearly all are. That
would be most of the time of a first start or a restore.

This uses Django's private API, so check it when you raise Django's version.
"""

from typing import Any

from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState
from django.db.migrations.utils import field_is_referenced


class State(ProjectState):
    """Builds only the changed model, as long as foreign keys to it stay the same."""

    def clone(self) -> "State":
        return _as_ours(super().clone())

    def reload_model(self, app_label: str, model_name: str, delay: bool = False) -> None:
        if "apps" not in vars(self):
            return
        built = self.apps.all_models[app_label]
        old = built.get(model_name)
        changed = {(app_label, model_name)}
        if old:
            changed |= _link_tables(old)
        # Other models still point at the old class. With this mark, `RunPython` builds them all before it runs.
        self.is_delayed = True
        self._reload(changed)  # type: ignore[attr-defined]
        if old and self._affects_foreign_keys(old, built[model_name]):
            self._build_all()

    def rename_model(self, app_label: str, old_name: str, new_name: str) -> None:
        vars(self).pop("apps", None)
        super().rename_model(app_label, old_name, new_name)
        self._build_all()

    def _affects_foreign_keys(self, old: Any, new: Any) -> bool:
        """Whether the table has another name, or a column that others may point at has changed."""
        if old._meta.db_table != new._meta.db_table:
            return True
        model = (old._meta.app_label, old._meta.model_name)
        fields = {field.name: field for field in new._meta.local_fields}
        for field in old._meta.local_fields:
            if not field.unique:
                continue
            if field.name not in fields:
                return True
            has_changed = field.deconstruct() != fields[field.name].deconstruct()
            if has_changed and field_is_referenced(self, model, (field.name, field)):
                return True
        return False

    def _build_all(self) -> None:
        vars(self).pop("apps", None)
        self.is_delayed = False
        self.apps  # noqa: B018  Clones then share what it has built.


class Executor(MigrationExecutor):
    def _create_project_state(self, with_applied_migrations: bool = False) -> State:
        return _as_ours(super()._create_project_state(with_applied_migrations))  # type: ignore[misc]


def _as_ours(state: ProjectState) -> State:
    ours = State()
    vars(ours).update(vars(state))
    return ours


def _link_tables(model: Any) -> set[tuple[str, str]]:
    """The models of its many-to-many fields, which are built along with it."""
    tables = (field.remote_field.through for field in model._meta.local_many_to_many)
    return {(table._meta.app_label, table._meta.model_name) for table in tables if table}
