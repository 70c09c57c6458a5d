"""Queries that are compiled once and run many times.

Building and compiling a queryset takes ten times as long as SQLite takes to answer it. That matters only for the reads
that every create, search and `exec` makes, so all else uses the ORM as usual.
"""

import json
from collections.abc import Collection
from functools import cached_property
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import Expression, IntegerField, QuerySet


class Slot(Expression):
    """Stands for a string or a number that is given, by this name, when the query is run."""

    def __init__(self, name: str) -> None:
        super().__init__(IntegerField())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)

    def fill(self, value: Any) -> Any:
        return value


class Ids(Slot):
    """Stands for the integers of an `__in`, however many they are."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        rows = "value FROM json_each(%s)" if connection.vendor == "sqlite" else "unnest(%s::bigint[])"
        return f"(SELECT {rows})", (self,)

    def fill(self, value: Collection[int]) -> Any:
        return json.dumps(list(value)) if connection.vendor == "sqlite" else list(value)


class Prepared:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        self.queryset = queryset

    @cached_property
    def _compiled(self) -> tuple[Any, str, tuple[Any, ...], Any]:
        compiler: Any = self.queryset.query.clone().get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        return compiler, sql, params, compiler.get_converters([column for column, *_ in compiler.select])

    def rows(self, **values: Any) -> list[Any]:
        """What a `values_list` would give."""
        compiler, sql, params, converters = self._compiled
        with connection.cursor() as cursor:
            cursor.execute(sql, [one.fill(values[one.name]) if isinstance(one, Slot) else one for one in params])
            rows = cursor.fetchall()
        return list(compiler.apply_converters(rows, converters)) if converters else rows

    def objects(self, **values: Any) -> list[Any]:
        names = [column.target.attname for column, *_ in self._compiled[0].select]
        return [self.queryset.model.from_db(DEFAULT_DB_ALIAS, names, row) for row in self.rows(**values)]
