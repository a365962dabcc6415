"""A peer's own Python environment, with the same DuckDB as ours."""

import subprocess
import venv
from importlib.metadata import version
from pathlib import Path


def program(cache: Path, name: str, *requirements: str) -> Path:
    folder, wanted = cache / "peers" / name, [*requirements, f"duckdb=={version('duckdb')}"]
    stamp = folder / "installed.txt"
    if not stamp.exists() or stamp.read_text().split() != wanted:
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "-qq", *wanted], check=True)
        stamp.write_text("\n".join(wanted))
    return folder / "bin" / name
