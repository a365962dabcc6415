"""Run the cases of differential.py on Spark, Trino or Presto, and compare with Hive's recorded results.

Many expressions share one statement. If one fails for some rows, the statement is sent again with each
output inside the engine's TRY, so that the refusal of one row hides no wrong result in another.
"""

from unittest.mock import patch

import pyarrow as pa

from sqlkit.errors import EngineError, InputError
from sqlkit.sql import build
from sqlkit.sql.hiveql.clusters.queries import QueryGenerator
from sqlkit.sql.hiveql.clusters.target import TargetEngine
from sqlkit.sql.hiveql.templates import Template
from sqlkit.sql.parsing.user_sql import parse_user_query
from tests.sql.hiveql import differential
from tests.sql.hiveql.tables import EDGE_ROWS, TABLES

ACCEPTED = ("same", "refused", "partly refused")
_MAX_CASES, _MAX_CHARACTERS = 40, 14_000
# Where Hive wraps around or gives NULL for a number that is too large, Trino stops.
_REFUSALS = ("answer is not known for", "overflow", "out of range")
# Trino's TRY catches a bad cast, and not fail().
_BAD_CAST = {"fail": [Template("fail", {"message": ""}, "", "if(CAST({message} AS INT) = 0, NULL)")]}
# IS NULL would not do: Spark answers that from the type where it can.
_SPARKS_MARK = "try_to_binary(to_json(array({0})), 'utf-8')"


def fill(engine):
    for name, rows in TABLES.items():
        uploaded = f"{engine.work_database}.{name}"
        engine.upload(uploaded, rows())
        engine.stage(f"default.{name}", build.select(build.columns(rows().column_names), uploaded))


def outcomes(engine, answers, cases):
    """Return for each case one of ACCEPTED, or else a description of the difference."""
    tables = {f"default.{name}": engine.describe(name) for name in TABLES}
    results, sizes = {}, {}
    with patch.object(engine, "describe", tables.__getitem__):
        for case in cases:
            try:
                sql = engine.render(parse_user_query(case.sql, "case"))
            except InputError:
                results[case] = "refused"
                continue
            if case.is_expression:
                sizes[case] = len(sql)
            else:
                results[case] = _run_query(engine, case, answers[case.for_hive])
        for within_try in (False, True):
            for batch in _batches(
                {case: size for case, size in sizes.items() if bool(case.mark) == within_try}
            ):
                results |= _run_expressions(engine, answers, batch, within_try)
    return results


def _batches(sizes):
    batch = []
    for case, size in sizes.items():
        if batch and (len(batch) == _MAX_CASES or size + sum(map(sizes.get, batch)) > _MAX_CHARACTERS):
            yield batch
            batch = []
        batch.append(case)
    yield from [batch] * bool(batch)


def _run_query(engine, case, columns):
    try:
        rows = engine.query(parse_user_query(case.sql, "case"))
    except EngineError as error:
        return "refused" if _is_refusal(error) else f"fails: {error}"
    return "; ".join(_differences(case, columns, None, rows)) or "same"


def _run_expressions(engine, answers, cases, within_try):
    try:
        rows = _fetch(engine, cases, within_try)
    except EngineError as error:
        if _is_refusal(error) and not within_try:
            return _run_expressions(engine, answers, cases, True)
        if not (half := len(cases) // 2):
            return {cases[0]: f"fails: {error}"}
        first, second = (
            _run_expressions(engine, answers, part, within_try) for part in (cases[:half], cases[half:])
        )
        return first | second
    results = {}
    for number, case in enumerate(cases):
        columns, values = answers[case.for_hive], rows.select([f"c{number}"])
        marks = rows[f"m{number}"].to_pylist() if within_try else [True] * EDGE_ROWS
        answered = [row for row, mark in enumerate(marks) if mark is not None]
        if len(answered) == EDGE_ROWS:
            results[case] = "; ".join(_differences(case, columns, 0, values)) or "same"
            continue
        # If Hive fails on some rows of a case, no results are recorded for it.
        wrong = [
            text
            for row in answered
            if columns
            for text in _differences(case, columns, row, values.slice(row, 1))
        ]
        results[case] = "; ".join(dict.fromkeys(wrong)) or ("partly refused" if answered else "refused")
    return results


def _fetch(engine, cases, within_try):
    """Within TRY, the output m0 is NULL only where c0 has failed."""
    outputs = [f"{case.text} as c{number}" for number, case in enumerate(cases)]
    outputs += [f"{case.text} as m{number}" for number, case in enumerate(cases) if within_try]
    query = parse_user_query(f"select id, {', '.join(outputs)} from v", "case")
    if not within_try:
        return engine.query(query).sort_by("id")
    target = TargetEngine.of(engine.dialect)
    mark = _SPARKS_MARK if target.is_spark else "try(({0}) IS NULL)"
    value = f"CASE WHEN {mark} IS NOT NULL THEN {{0}} END" if target.is_spark else "try({0})"
    layouts = iter(["{0}", *[value] * len(cases), *[mark] * len(cases)])
    with (
        patch.dict(target._templates, {} if target.is_spark else _BAD_CAST),
        patch.object(QueryGenerator, "_output", lambda _, output: next(layouts).format(output.sql)),
    ):
        return engine.query(query).sort_by("id")


def _is_refusal(error):
    return any(words in str(error).lower() for words in _REFUSALS)


def _differences(case, columns, first, rows):
    if columns is None:
        return ["Hive rejects it"]
    with patch.object(differential, "_rows", _with_sorted_maps):
        return list(differential._differences(case, columns, first, rows))


def _with_sorted_maps(table):
    """Trino's protocol does not keep the order of a map's entries."""
    columns = [
        [pairs and sorted(pairs) for pairs in column.to_pylist()]
        if pa.types.is_map(column.type)
        else column.to_pylist()
        for column in table.columns
    ]
    return list(zip(*columns, strict=True))
