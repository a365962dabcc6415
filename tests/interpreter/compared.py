"""Run compared.sql on any engine, and read or write the answers that Hive 2.3 gave to it."""

import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from sqlkit.errors import Error

HERE = Path(__file__).parent
RECORD = HERE / "compared.json"
STATEMENTS = [
    line[:-1] for line in (HERE / "compared.sql").read_text("utf-8").splitlines() if line[-1] == ";"
]
FILES = {
    "in/a.txt": "1,ann\nx,bob\n3\n",
    "in/b.txt": "4,\\N\n5,eve,more\n",
    "in/_SUCCESS": "6,hidden\n",
    "days/dt=1/part-0": "1,one\n",
    "days/dt=2/part-0": "2,two\n",
    "empty.txt": "",
}


def answers(workspace, send):
    """Return each statement with its rows, or with 'refused'."""
    for name, text in FILES.items():
        workspace.write(f"landing/{name}", text)
    results = []
    for sql in STATEMENTS:
        try:
            rows = [
                list(map(_plain, row)) for row in send(sql.replace("LANDING", f"{workspace.root}/landing"))
            ]
            results.append([sql, rows if sql.startswith("desc") else sorted(rows, key=repr)])
        except Error:
            results.append([sql, "refused"])
    return results


def recorded():
    return json.loads(RECORD.read_text("utf-8"))


def record(results):
    lines = (json.dumps(result, ensure_ascii=False) for result in results)
    RECORD.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")


def _plain(value):
    if isinstance(value, Decimal):
        return format(value.normalize(), "f")
    if isinstance(value, datetime):
        return value.isoformat(" ")
    # Hive pads the output of DESCRIBE with spaces.
    return None if value is None else str(value).rstrip(" ")
