"""Inserting rows in about a third of the time of `bulk_create`, which builds its SQL again for every value."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from afterchat.store.batches import batched

# Far below either database's limit.
_VALUES_AT_ONCE = 4000
# A driver takes their values as they are.
_PLAIN = (models.CharField, models.TextField, models.IntegerField, models.FloatField, models.ForeignKey)


def insert(rows: Sequence[models.Model]) -> None:
    """Insert new rows of one model, and give them their ids. What they refer to must have been saved."""
    if not rows:
        return
    model = type(rows[0])
    fields = _given_fields(model)
    connection = connections[DEFAULT_DB_ALIAS]
    to_convert = [(place, field) for place, field in enumerate(fields) if not isinstance(field, _PLAIN)]
    names = [field.attname for field in fields]
    for batch in batched(rows, _VALUES_AT_ONCE // len(fields)):
        params = []
        for row in batch:
            row._prepare_related_fields_for_save("insert")  # type: ignore[attr-defined]
            values = [getattr(row, name) for name in names]
            for place, field in to_convert:
                if values[place] is not None:
                    values[place] = field.get_db_prep_save(values[place], connection)
            params += values
        with connection.cursor() as cursor:
            cursor.execute(_statement(model, len(batch)), params)
            keys = cursor.fetchall()
        for row, (key,) in zip(batch, keys, strict=True):
            row.pk = key
            row._state.adding = False
            row._state.db = DEFAULT_DB_ALIAS


@cache
def _given_fields(model: type[models.Model]) -> list["models.Field[Any, Any]"]:
    return [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]


def _statement(model: type[models.Model], count: int) -> str:
    fields = _given_fields(model)
    columns = ", ".join(f'"{field.column}"' for field in fields)
    one_row = f"({', '.join(['%s'] * len(fields))})"
    rows = ", ".join([one_row] * count)
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES {rows} RETURNING "{model._meta.pk.column}"'
