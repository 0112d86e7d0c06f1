"""Queries that every ticket makes. Django takes longer to write their SQL than Postgres to run it,
so each is written once, on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, cast

from django.db import connection
from django.db.models import Expression, Field, ForeignObject, Lookup, QuerySet
from django.db.models.query import ModelIterable, get_related_populators


@dataclass(frozen=True)
class _Position:
    index: int


class _Argument(Expression):
    def __init__(self, index: int) -> None:
        super().__init__(output_field=Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (_Position(self.index),)


@Field.register_lookup
@ForeignObject.register_lookup
class AnyOf(Lookup[Any]):
    """`field__any=values` is `in` with one parameter, so its SQL is the same for any number."""

    lookup_name = "any"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        left, left_params = self.process_lhs(compiler, connection)
        right, right_params = self.process_rhs(compiler, connection)
        return f"{left} = ANY({right})", (*left_params, *right_params)


def compiled[**P, R](build: Callable[P, QuerySet[Any, R]]) -> Callable[P, list[R]]:
    """For a function that only passes its arguments to filters, and so cannot branch on them.

    It gives models, with those of `select_related`, or tuples from `values_list`.
    """

    @cache
    def prepare(arguments: int) -> tuple[str, tuple[Any, ...], Callable[[Any], list[Any]]]:
        queryset = build(*map(_Argument, range(arguments)))  # type: ignore[call-arg,arg-type]
        compiler = queryset.query.get_compiler(queryset.db)
        sql, params = compiler.as_sql()
        converters = compiler.get_converters([column for column, _, _ in compiler.select])
        gives_models = queryset._iterable_class is ModelIterable
        make = _model_maker(queryset, compiler) if gives_models else tuple

        def read(rows: Any) -> list[Any]:
            rows = compiler.apply_converters(rows, converters) if converters else rows
            return list(map(make, rows))

        return sql, tuple(params), read

    @wraps(build)
    def run(*arguments: Any) -> list[R]:
        sql, params, read = prepare(len(arguments))
        with connection.cursor() as cursor:
            cursor.execute(
                sql, [arguments[one.index] if type(one) is _Position else one for one in params]
            )
            return read(cursor.fetchall())

    return cast("Callable[P, list[R]]", run)


def _model_maker(queryset: Any, compiler: Any) -> Callable[[Any], Any]:
    model, database, select = queryset.model, queryset.db, compiler.select
    names = [select[index][0].target.attname for index in compiler.klass_info["select_fields"]]
    related = get_related_populators(compiler.klass_info, select, database, queryset._fetch_mode)

    def make(row: Any) -> Any:
        made = model.from_db(database, names, row[: len(names)])
        for populator in related:
            populator.populate(row, made)
        return made

    return make


def first[R](rows: list[R]) -> R | None:
    return rows[0] if rows else None
