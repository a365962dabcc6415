from tests.runs.conftest import built_folder, chain

__all__ = ["built_folder", "chain"]
