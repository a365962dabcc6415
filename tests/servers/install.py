"""Fetch the engines' programs, once, into a cache folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

CACHE = Path(os.environ.get("SQLKIT_ENGINE_CACHE", "~/.cache/sqlkit-engines")).expanduser()


def pyspark(version):
    """Install Spark's Python package, which also holds the jars of the Hive that it was built with."""
    # The setup script of 2.4 calls a function that later pypandoc lacks, but only if pypandoc is there.
    bare = ["--no-build-isolation"] if version.startswith("2.") else []
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", *bare]
    return _once(f"pyspark-{version}", [*command, f"pyspark=={version}", "--target"]) / "pyspark"


def conda(package, version):
    if not (CACHE / f"{package}-{version}.done").exists() and not shutil.which("micromamba"):
        raise RuntimeError(f"micromamba is needed on PATH, to install {package} from conda-forge.")
    command = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    return _once(f"{package}-{version}", [*command, f"{package}={version}", "-p"])


def _once(name, command):
    folder, done = CACHE / name, CACHE / f"{name}.done"
    with FileLock(CACHE / f"{name}.lock"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([*command, folder], check=True)
            done.touch()
    return folder
