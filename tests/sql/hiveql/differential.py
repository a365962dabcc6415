"""Run the same cases on Hive and on DuckDB, and report where the results differ.

A case that starts with `!` must be refused. One with `?` is refused for some rows. All others must
succeed.
"""

import json
import math
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyhive import hive
from sqlglot import exp
from TCLIService import ttypes

from sqlkit.engines.clients.base import ClientRequest
from sqlkit.engines.cluster.results import parse_result_type, to_arrow
from sqlkit.errors import EngineError, Error, InputError
from sqlkit.sql import build
from sqlkit.sql.hiveql.values import family
from sqlkit.sql.parsing.user_sql import TranslationError, parse_user_query
from tests.sql.hiveql.tables import EDGE_ROWS, TABLES

HERE = Path(__file__).parent
ANSWERS = HERE / "answers.jsonl"
_BATCH_SIZE = 40
# These change how rows are returned and which queries are allowed. They change no value.
_SESSION = {
    "hive.resultset.use.unique.column.names": "false",
    "hive.query.result.fileformat": "SequenceFile",
    "hive.mapred.mode": "nonstrict",
}


@dataclass(frozen=True)
class Case:
    text: str
    mark: str
    is_expression: bool
    for_hive: str
    """The SQL that Hive is sent. It differs from `text` where the test server lacks a construct."""

    @property
    def sql(self):
        return f"select {self.text} from v" if self.is_expression else self.text


def read_cases(path):
    cases = []
    for line in path.read_text(encoding="utf-8").replace("\n    ", " ").splitlines():
        if line and not line.startswith("--"):
            mark = line[0] if line[:2] in ("! ", "? ") else ""
            text, _, other = line.removeprefix(f"{mark} ").partition(" -- hive: ")
            cases.append(
                Case(text, mark, text.split()[0].lower() not in ("select", "with", "from"), other or text)
            )
    return cases


CASES = [*read_cases(HERE / "expressions.txt"), *read_cases(HERE / "queries.txt")]


def fill(engine):
    for name, rows in TABLES.items():
        uploaded = f"{engine.work_database}.{name}"
        engine.upload(uploaded, rows())
        if not engine.capabilities.remote:
            engine.replace_view(f"default.{name}", build.select([exp.Star()], uploaded))
        else:
            select = engine.render(build.select(build.columns(rows().column_names), uploaded))
            engine._send(ClientRequest(f"create table default.{name} stored as orc as {select}", "write"))


def recorded():
    return dict(map(json.loads, ANSWERS.read_text(encoding="utf-8").splitlines()))


def record(answers):
    lines = (
        json.dumps([c.for_hive, answers[c.for_hive]], ensure_ascii=False, separators=",:") for c in CASES
    )
    ANSWERS.write_text("\n".join(dict.fromkeys(lines)) + "\n", encoding="utf-8")


def query_hive(engine, cases):
    """Return each case's columns by its text, or None if Hive rejects it. `engine` gives only the address."""
    server = engine._credentials.connection
    with closing(hive.connect(server.host, server.server_port, configuration=_SESSION)) as session:
        return _answers(partial(_hive_columns, session), cases)


def _hive_columns(session, sql):
    """Query through PyHive alone, so that no code of sqlkit's can change the result."""
    with closing(session.cursor()) as cursor:
        try:
            cursor.execute(sql)
            # PyHive's description leaves out a decimal's digits.
            request = ttypes.TGetResultSetMetadataReq(cursor._operationHandle)
            columns = session.client.GetResultSetMetadata(request).schema.columns
            rows = cursor.fetchall()
        except hive.OperationalError:
            return None
    return [[c.columnName, _type_name(c), [_to_json(row[n]) for row in rows]] for n, c in enumerate(columns)]


def _type_name(column):
    entry = column.typeDesc.types[0].primitiveEntry
    name = ttypes.TTypeId._VALUES_TO_NAMES[entry.type].removesuffix("_TYPE").lower()
    if name != "decimal":
        return name
    digits = entry.typeQualifiers.qualifiers
    return f"decimal({digits['precision'].i32Value},{digits['scale'].i32Value})"


def _answers(columns, cases):
    def batch(texts):
        result = columns(f"select {', '.join(texts)} from v")
        if result or len(texts) == 1:
            return {text: result and [["", *result[n][1:]]] for n, text in enumerate(texts)}
        return batch(texts[: len(texts) // 2]) | batch(texts[len(texts) // 2 :])

    answers = {case.for_hive: columns(case.for_hive) for case in cases if not case.is_expression}
    for some in _batches(cases):
        answers |= batch([case.for_hive for case in some])
    return answers


def _batches(cases):
    """Hive's sort_array() sorts its column in place, so it must come after all other readers."""
    expressions = sorted((c for c in cases if c.is_expression), key=lambda c: "sort_array" in c.text)
    return [expressions[start : start + _BATCH_SIZE] for start in range(0, len(expressions), _BATCH_SIZE)]


def outcome(engine, case, columns):
    """Return `same`, `refused`, `partly refused`, or else a description of the difference."""
    try:
        sql = engine.render(parse_user_query(case.sql, "case"))
        parts = _by_rows(engine, sql, 0, EDGE_ROWS) if case.is_expression else [(None, engine.probe(sql))]
    except InputError:
        return "refused"
    except EngineError as error:
        return f"fails: {error}"
    answered = sum(rows.num_rows for _, rows in parts)
    if case.is_expression and not answered:
        return "refused"
    if columns is None:
        return "partly refused" if case.is_expression and answered < EDGE_ROWS else "Hive rejects it"
    differences = [
        difference for first, rows in parts for difference in _differences(case, columns, first, rows)
    ]
    if differences:
        return "; ".join(dict.fromkeys(differences))
    return "partly refused" if case.is_expression and answered < EDGE_ROWS else "same"


def mismatches(engine, answers, cases=CASES):
    expected = {"": "same", "!": "refused", "?": "partly refused"}
    outcomes = {case: outcome(engine, case, answers.get(case.for_hive)) for case in cases}
    return {case.text: result for case, result in outcomes.items() if result != expected[case.mark]}


def changed_by_sqlkit(fetch, answers, cases=CASES):
    """Return the cases whose result on Hive changes when `fetch` sends them through sqlkit, and how."""

    def compared(group):
        first, *_ = group
        sql = (
            f"select {', '.join(c.for_hive for c in group)} from v" if first.is_expression else first.for_hive
        )
        try:
            rows = fetch(sql)
        except Error as error:
            if len(group) == 1:
                return {first.text: str(error)}
            return compared(group[: len(group) // 2]) | compared(group[len(group) // 2 :])
        if not first.is_expression:
            return {first.text: "; ".join(_differences(first, answers[first.for_hive], None, rows))}
        return {
            case.text: "; ".join(_differences(case, answers[case.for_hive], 0, rows.select([place])))
            for place, case in enumerate(group)
        }

    answered = [case for case in cases if answers[case.for_hive] and "rand()" not in case.text]
    batches = _batches(answered) + [[case] for case in answered if not case.is_expression]
    return {
        text: difference for batch in batches for text, difference in compared(batch).items() if difference
    }


def _by_rows(engine, sql, first, end):
    """Run on smaller and smaller ranges, so that the refusal of one row hides no wrong result in another."""
    try:
        table = engine.render(build.table("v"))
        subset = f"(SELECT * FROM {table} WHERE id BETWEEN {first} AND {end - 1})"
        return [(first, engine.probe(sql.replace(table, subset)))]
    except (TranslationError, EngineError) as error:
        if "Binder Error" in str(error):
            raise
        if end - first == 1:
            return []
    middle = (first + end) // 2
    return _by_rows(engine, sql, first, middle) + _by_rows(engine, sql, middle, end)


def _differences(case, columns, first, rows):
    if len(columns) != rows.num_columns:
        yield f"{rows.num_columns} columns, not {len(columns)}"
        return
    for (name, type_name, _), field in zip(columns, rows.schema, strict=True):
        kind = family(field.type) if pa.types.is_nested(field.type) or type_name == "void" else field.type
        if kind not in (type_name, parse_result_type(type_name, "hive")):
            yield f"{field.type}, not {type_name}"
            return
        if name and name != field.name.lower() and case.text == case.for_hive:
            yield f"named {field.name}, not {name}"
    sent = list(zip(*(values for _, _, values in columns), strict=True))
    if first is not None:
        sent = sent[first : first + rows.num_rows]
    ours, hives = (
        _rows(rows),
        _rows(to_arrow(rows.column_names, rows.schema.types, _decode_binary(sent, rows.schema))),
    )
    if first is None and not parse_user_query(case.sql, "case").args.get("order"):
        ours, hives = (sorted(side, key=_sort_key) for side in (ours, hives))
    if len(ours) != len(hives):
        yield f"{len(ours)} rows, not {len(hives)}"
        return
    for number, (our, theirs) in enumerate(zip(ours, hives, strict=True), first or 0):
        if not _same(our, theirs):
            yield f"row {number}: {our!r}, not {theirs!r}"


def _to_json(value):
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, Decimal | datetime) else value


def _decode_binary(rows, schema):
    binary = [pa.types.is_binary(kind) for kind in schema.types]
    return [
        [bytes.fromhex(v) if b and v is not None else v for v, b in zip(row, binary, strict=True)]
        for row in rows
    ]


def _rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _sort_key(row):
    return [f"{value:.9e}" if isinstance(value, float) else repr(value) for value in row]


def _same(ours, hives):
    """The last digits of a double depend on the order of a sum, and on the maths library."""
    if isinstance(ours, float) and isinstance(hives, float):
        return math.isclose(ours, hives, rel_tol=1e-12) or (math.isnan(ours) and math.isnan(hives))
    if isinstance(ours, list | tuple) and isinstance(hives, list | tuple):
        return len(ours) == len(hives) and all(map(_same, ours, hives))
    return ours == hives
