"""Queries that are compiled once and run many times.

This uses Django's private API, so it is only for a create, a list, a search, `exec`, a token's check and the ledger's
validation. There small costs add up: prepare a query if `bench/prepared.py` shows that it saves 2 or 3% of one.
"""

import json
from collections.abc import Callable, Collection
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Expression, IntegerField, QuerySet

Value = str | int | Collection[int]
Row = TypeVar("Row")
_IDS = (list, tuple, set, frozenset)


class _Slot(Expression):
    """Stands for the argument at this position, until the query is run."""

    def __init__(self, position: int, example: Value) -> None:
        super().__init__(IntegerField())
        self.position = position
        self.is_ids = isinstance(example, _IDS)

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        if not self.is_ids:
            return "%s", (self,)
        rows = "value FROM json_each(%s)" if connection.vendor == "sqlite" else "unnest(%s::bigint[])"
        return f"(SELECT {rows})", (self,)

    def fill(self, values: tuple[Any, ...]) -> Any:
        value = values[self.position]
        if not self.is_ids:
            return value
        return json.dumps(list(value)) if connection.vendor == "sqlite" else list(value)


class Prepared(Generic[Row]):
    """Calling it gives `list(build(*values))`, but `build` runs only once, with placeholders for the values.

    So `build` may only pass them to filters, and must give models or a plain `values_list`. A value is a string, an
    integer, or any number of integers for an `__in`. With none of those, there are no rows.
    """

    def __init__(self, build: Callable[..., QuerySet[Any, Row]]) -> None:
        self.build = build
        self._compiled: tuple[Any, str, tuple[Any, ...], Any] | None = None

    def _compile(self, examples: tuple[Value, ...]) -> tuple[Any, str, tuple[Any, ...], Any]:
        queryset = self.build(*(_Slot(position, value) for position, value in enumerate(examples)))
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        return compiler, sql, params, compiler.get_converters([column for column, *_ in compiler.select])

    def first(self, *values: Value) -> Row | None:
        return next(iter(self(*values)), None)

    def __call__(self, *values: Value) -> list[Row]:
        if any(isinstance(value, _IDS) and not value for value in values):
            return []
        self._compiled = self._compiled or self._compile(values)
        compiler, sql, params, converters = self._compiled
        with connection.cursor() as cursor:
            cursor.execute(sql, [one.fill(values) if isinstance(one, _Slot) else one for one in params])
            rows: list[Any] = cursor.fetchall()
        if converters:
            rows = list(compiler.apply_converters(rows, converters))
        if compiler.query.values_select:
            return rows
        names = [column.target.attname for column, *_ in compiler.select]
        return [compiler.query.model.from_db(DEFAULT_DB_ALIAS, names, row) for row in rows]
