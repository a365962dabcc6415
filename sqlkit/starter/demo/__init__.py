"""Made-up rows for the built-in tables, with the flaws that real deliveries have."""

from sqlkit.starter.demo.files import write_demo_files, write_demo_source
from sqlkit.starter.demo.hive_tables import write_hive_examples

__all__ = ["write_demo_files", "write_demo_source", "write_hive_examples"]
