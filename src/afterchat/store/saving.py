"""Saving rows in about a third of the time that Django takes, which builds its SQL again for every value."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from afterchat.store.batches import batched

# So few that the same statements come again, and the database need not compile them.
_ROWS_AT_ONCE = 20
# A driver takes their values as they are.
_PLAIN = (models.CharField, models.TextField, models.IntegerField, models.FloatField, models.ForeignKey)


class _Columns:
    def __init__(self, model: type[models.Model], names: tuple[str, ...]) -> None:
        meta = model._meta
        fields = [one for one in meta.concrete_fields if one is not meta.auto_field]
        fields = [one for one in fields if one.name in names or not names]
        self.table = f'"{meta.db_table}"'
        self.key = f'"{meta.pk.column}"'
        self.names = [f'"{field.column}"' for field in fields]
        self._attributes = [field.attname for field in fields]
        self._to_convert = [(place, field) for place, field in enumerate(fields) if not isinstance(field, _PLAIN)]

    def values(self, row: models.Model, connection: Any) -> list[Any]:
        row._prepare_related_fields_for_save("save")  # type: ignore[attr-defined]
        values = [getattr(row, name) for name in self._attributes]
        for place, field in self._to_convert:
            if values[place] is not None:
                values[place] = field.get_db_prep_save(values[place], connection)
        return values


_columns = cache(_Columns)


def insert(rows: Sequence[models.Model]) -> None:
    """Insert new rows of one model, and give them their ids. What they refer to must have been saved."""
    if not rows:
        return
    connection = connections[DEFAULT_DB_ALIAS]
    columns = _columns(type(rows[0]), ())
    start = f"INSERT INTO {columns.table} ({', '.join(columns.names)})"
    one_row = f"({', '.join(['%s'] * len(columns.names))})"
    for batch in batched(rows, _ROWS_AT_ONCE):
        values = [value for row in batch for value in columns.values(row, connection)]
        with connection.cursor() as cursor:
            cursor.execute(f"{start} VALUES {', '.join([one_row] * len(batch))} RETURNING {columns.key}", values)
            keys = cursor.fetchall()
        for row, (key,) in zip(batch, keys, strict=True):
            row.pk = key
            row._state.adding = False
            row._state.db = DEFAULT_DB_ALIAS


def update(row: models.Model, *names: str) -> None:
    """Save these fields of a stored row, or all of them."""
    connection = connections[DEFAULT_DB_ALIAS]
    columns = _columns(type(row), names)
    changes = ", ".join(f"{name} = %s" for name in columns.names)
    values = [*columns.values(row, connection), row.pk]
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {columns.table} SET {changes} WHERE {columns.key} = %s", values)
