"""Queries that are compiled once and run many times.

This uses Django's private API, so it is only for the calls that are made all day: a briefing, `get`, a create, a list,
a search, `exec`, a token's check, an import and the ledger's validation. There small costs add up: prepare a query if
`bench/prepared.py` shows that it saves 2 or 3% of one.
"""

import json
from collections.abc import Callable, Collection, Hashable
from datetime import datetime
from functools import lru_cache
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Func, IntegerField, QuerySet
from django.db.models.query import get_related_populators

Value = str | int | datetime | Collection[int] | Collection[str]
Row = TypeVar("Row")
_COLLECTIONS = (list, tuple, set, frozenset)
# How a value stands in the SQL. A number is that of a few strings, which each get a placeholder.
_Form = Literal["plain", "time", "ids", "strings"] | int
# A planner knows how many these are, and reads an index in order for a single one. Two are a project and GLOBAL.
_MOST_SPELLED_OUT = 2
_MOST_VARIANTS = 32


def _form(value: Any) -> _Form:
    if isinstance(value, datetime):
        return "time"
    if not isinstance(value, _COLLECTIONS):
        return "plain"
    if not isinstance(next(iter(value)), str):
        return "ids"
    return len(value) if len(value) <= _MOST_SPELLED_OUT else "strings"


class _Parameter(NamedTuple):
    position: int
    form: _Form
    element: int = 0

    def fill(self, values: tuple[Any, ...], connection: Any) -> Any:
        value = values[self.position]
        if self.form == "plain":
            return value
        if self.form == "time":
            return connection.ops.adapt_datetimefield_value(value)
        if isinstance(self.form, int):
            return list(value)[self.element]
        return json.dumps(list(value)) if connection.vendor == "sqlite" else list(value)


class _Slot(Expression):
    """Stands for the argument at this position, until the query is run."""

    def __init__(self, position: int, form: _Form) -> None:
        super().__init__(IntegerField())
        self.position = position
        self.form = form

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        if isinstance(self.form, int):
            each = tuple(_Parameter(self.position, self.form, element) for element in range(self.form))
            return f"({', '.join(['%s'] * self.form)})", each
        if self.form in ("plain", "time"):
            sql = "%s"
        elif connection.vendor == "sqlite":
            sql = "(SELECT value FROM json_each(%s))"
        else:
            sql = f"(SELECT unnest(%s::{'bigint' if self.form == 'ids' else 'text'}[]))"
        return sql, (_Parameter(self.position, self.form),)


class _Compiled:
    def __init__(self, queryset: Any) -> None:
        self.compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.params = self.compiler.as_sql()
        self.converters = self.compiler.get_converters([column for column, *_ in self.compiler.select])
        self.gives_models = queryset._fields is None

    def rows(self, values: tuple[Value, ...]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        params = [one.fill(values, connection) if isinstance(one, _Parameter) else one for one in self.params]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, params)
            rows: list[Any] = cursor.fetchall()
        if rows and self.converters:
            rows = [tuple(row) for row in self.compiler.apply_converters(rows, self.converters)]
        return self._models(rows) if rows and self.gives_models else rows

    def _models(self, rows: list[Any]) -> list[Any]:
        info, select = self.compiler.klass_info, self.compiler.select
        names = [select[place][0].target.attname for place in info["select_fields"]]
        populators = get_related_populators(info, select, DEFAULT_DB_ALIAS)  # type: ignore[call-arg]
        found = []
        for row in rows:
            found.append(info["model"].from_db(DEFAULT_DB_ALIAS, names, row[: len(names)]))
            for populator in populators:
                populator.populate(row, found[-1])
        return found


class Prepared(Generic[Row]):
    """Calling it gives `list(build(*values))`, but `build` runs only once, with placeholders for the values.

    So `build` may only pass them to filters, must not ask for the time, and must give models or a plain `values_list`.
    A value is a string, an integer, a time, or any number of integers or strings for an `__in`. With none of those,
    there are no rows. Keyword arguments reach `build` as they are, and it runs once for each variant of them.
    """

    def __init__(self, build: Callable[..., QuerySet[Any, Row]]) -> None:
        self.build = build
        self._compiled = lru_cache(_MOST_VARIANTS)(self._compile)

    def _compile(self, *forms: _Form, **variant: Hashable) -> _Compiled:
        slots = [_Slot(position, form) for position, form in enumerate(forms)]
        return _Compiled(self.build(*slots, **variant))

    def __call__(self, *values: Value, **variant: Hashable) -> list[Row]:
        if any(isinstance(value, _COLLECTIONS) and not value for value in values):
            return []
        return self._compiled(*map(_form, values), **variant).rows(values)

    def first(self, *values: Value, **variant: Hashable) -> Row | None:
        return next(iter(self(*values, **variant)), None)

    def flat(self, *values: Value, **variant: Hashable) -> list[Any]:
        """Give the first column of a `values_list`."""
        rows: list[Any] = self(*values, **variant)
        return [row[0] for row in rows]


class PreparedCount:
    """Like `Prepared`, but calling it gives `build(*values).count()`."""

    def __init__(self, build: Callable[..., QuerySet[Any, Any]]) -> None:
        self._query = Prepared(lambda *slots, **variant: counted(build(*slots, **variant)))

    def __call__(self, *values: Value, **variant: Hashable) -> int:
        return sum(self._query.flat(*values, **variant))


def counted(found: QuerySet[Any, Any]) -> QuerySet[Any, tuple[int]]:
    """Select the number of the rows. Unlike `count`, it can be prepared, or be a subquery."""
    return found.order_by().values_list(Func(template="COUNT(*)", output_field=IntegerField()))
