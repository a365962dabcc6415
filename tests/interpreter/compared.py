"""compared.sql on any engine, and what Hive 2.3 answered to it."""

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
    """Each statement with its rows, in order, or with 'refused'."""
    for name, text in FILES.items():
        workspace.write(f"landing/{name}", text)
    found = []
    for sql in STATEMENTS:
        try:
            rows = [
                list(map(_plain, row)) for row in send(sql.replace("LANDING", f"{workspace.root}/landing"))
            ]
            found.append([sql, rows if sql.startswith("desc") else sorted(rows, key=repr)])
        except Error:
            found.append([sql, "refused"])
    return found


def recorded():
    return json.loads(RECORD.read_text("utf-8"))


def record(found):
    lines = (json.dumps(each, ensure_ascii=False) for each in found)
    RECORD.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")


def _plain(value):
    if isinstance(value, Decimal):
        return format(value.normalize(), "f")
    if isinstance(value, datetime):
        return value.isoformat(" ")
    # Hive pads what it describes.
    return None if value is None else str(value).rstrip(" ")
