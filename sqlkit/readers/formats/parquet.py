"""Read Parquet files. Their unpacked size is checked first, since a small file can hold huge data."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sqlkit.errors import InputError
from sqlkit.readers import file_bytes
from sqlkit.readers.cells import Cells, RowLocation


def read(data: bytes, name: str) -> Cells:
    try:
        file, size = pq.ParquetFile(pa.BufferReader(data)), 0
        _check_metadata(file, name)
        for text_size in _repeated_text_sizes(data, file):
            file_bytes.check_size(name, size := size + text_size, file_bytes.MAX_BYTES, "an unpacked file")
        batches, size = [], 0
        for batch in file.iter_batches(batch_size=2048):
            file_bytes.check_size(name, size := size + batch.nbytes, file_bytes.MAX_BYTES, "an unpacked file")
            batches.append(batch)
        rows = pa.Table.from_batches(batches, file.schema_arrow)
        rows.validate(full=True)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is a damaged or incomplete Parquet file: {error}") from error
    columns = [
        (heading, column.combine_chunks())
        for heading, column in zip(rows.column_names, rows.columns, strict=True)
        if not heading.startswith("__index_level_")
    ]
    return Cells(name, columns, rows.num_rows, lambda index: RowLocation(part=f"row {index + 1}"), typed=True)


def _chunks(file: pq.ParquetFile) -> Iterator[tuple[pq.ColumnSchema, pq.ColumnChunkMetaData]]:
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        yield from ((file.schema.column(n), group.column(n)) for n in range(group.num_columns))


def _check_metadata(file: pq.ParquetFile, name: str) -> None:
    file_bytes.check_count(name, sum(chunk.num_values for _, chunk in _chunks(file)))
    widths = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}
    size = sum(
        max(chunk.total_uncompressed_size, chunk.num_values * widths.get(leaf.physical_type, leaf.length))
        for leaf, chunk in _chunks(file)
    )
    file_bytes.check_size(name, size, file_bytes.MAX_BYTES, "an unpacked file")


def _repeated_text_sizes(data: bytes, file: pq.ParquetFile) -> Iterator[int]:
    """Yield the decoded sizes of dictionary-encoded text, without decoding it.

    A dictionary stores a long text once, however many rows have it, so the metadata does not show this size.
    """
    encodings: dict[str, str] = {}
    for leaf, chunk in _chunks(file):
        if leaf.physical_type == "BYTE_ARRAY":
            encodings[leaf.path] = encodings.get(leaf.path, "") + " ".join(chunk.encodings)
    # Arrow cannot read delta encodings into a dictionary.
    if paths := [path for path, used in encodings.items() if "DICTIONARY" in used and "DELTA" not in used]:
        coded = pq.ParquetFile(pa.BufferReader(data), read_dictionary=paths)
        for batch in coded.iter_batches(columns=paths):
            yield from map(_decoded_size, batch.columns)


def _decoded_size(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py())
    if pa.types.is_struct(array.type):
        return sum(map(_decoded_size, array.flatten()))
    return _decoded_size(array.values) if pa.types.is_nested(array.type) else 0
