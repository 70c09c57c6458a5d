"""Making and saving rows in a fraction of the time that Django takes, which inspects each field for every value."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState

from afterchat.store.batches import batched

# So few that the same statements come again, and the database need not compile them.
_ROWS_AT_ONCE = 20
# A driver takes their values as they are.
_PLAIN = (models.CharField, models.TextField, models.IntegerField, models.FloatField, models.ForeignKey)
_Row = TypeVar("_Row", bound=models.Model)


class _Fields:
    def __init__(self, model: type[models.Model]) -> None:
        fields = model._meta.concrete_fields
        self.defaults = {one.attname: one.get_default() for one in fields}
        self.factories = [(one.attname, one.default) for one in fields if one.has_default() and callable(one.default)]
        self.relations = {one.name: one for one in fields if isinstance(one, models.ForeignKey)}


_fields = cache(_Fields)


def new(model: type[_Row], /, **values: Any) -> _Row:
    """Like `model(**values)`, for code that makes thousands of rows. It takes fields only, and no properties.

    A related row does not learn of this one, so there is no cycle for the garbage collector to find.
    """
    fields = _fields(model)
    row = model.__new__(model)
    row._state = ModelState()
    for name in fields.relations.keys() & values.keys():
        field = fields.relations[name]
        related = values.pop(name)
        field.set_cached_value(row, related)
        values[field.attname] = _key_of(related, field)
    if unknown := values.keys() - fields.defaults.keys():
        raise TypeError(f"{model.__name__} has no field {min(unknown)}.")
    for name, factory in fields.factories:
        if name not in values:
            values[name] = factory()
    vars(row).update(fields.defaults, **values)
    return row


def _key_of(related: models.Model | None, field: "models.ForeignKey[Any, Any]") -> Any:
    return None if related is None else getattr(related, field.target_field.attname)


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
        self._relations = [one for one in fields if isinstance(one, models.ForeignKey)]

    def values(self, row: models.Model, connection: Any) -> list[Any]:
        for relation in self._relations:
            if getattr(row, relation.attname) is None:
                _take_key(row, relation)
        values = [getattr(row, name) for name in self._attributes]
        for place, field in self._to_convert:
            value = values[place]
            if value is None:
                continue
            if isinstance(value, datetime):
                values[place] = connection.ops.adapt_datetimefield_value(value)
            elif value in ([], {}):
                # Most are empty, and the encoder takes long to start.
                values[place] = str(value)
            elif isinstance(value, (list, dict)):
                values[place] = connection.ops.adapt_json_value(value, None)
            else:
                values[place] = field.get_db_prep_save(value, connection)
        return values


def _take_key(row: models.Model, field: "models.ForeignKey[Any, Any]") -> None:
    """Fill in the key of a related row that had none yet when it was assigned."""
    related = field.get_cached_value(row, None)
    key = _key_of(related, field)
    if related is not None and key is None:
        raise ValueError(f"The {field.name} of this {type(row).__name__} must be saved first.")
    # Not by `setattr`, which would forget the related row.
    vars(row)[field.attname] = key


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
