"""Arrays of collections, from arrays of their parts."""

import pyarrow as pa
import pyarrow.compute as pc


def items_at(lists: pa.ListArray, position: int) -> pa.Array:
    """One item of each list; NULL where it has too few."""
    held = pc.greater(lists.value_lengths(), position)
    return lists.values.take(pc.if_else(held, pc.add(lists.offsets[:-1], position), None))


def lists_like(lists: pa.ListArray, items: pa.Array, kind: pa.DataType) -> pa.Array:
    """`items` stand for `lists.flatten()`."""
    return pa.ListArray.from_arrays(_offsets(lists.value_lengths()), items, kind, mask=lists.is_null())


def maps_like(lists: pa.ListArray, keys: pa.Array, items: pa.Array, kind: pa.DataType) -> pa.Array:
    """An entry with no key is left out, and so is one whose key came before."""
    codes = keys.dictionary_encode()
    owners = pc.list_parent_indices(lists)
    pairs = pc.add(pc.multiply(owners, len(codes.dictionary)), codes.indices)
    firsts = pc.index_in(pairs, pairs, skip_nulls=True)
    kept = pc.equal(firsts, pa.arange(0, len(pairs))).fill_null(False)
    offsets = _offsets(kept.cast(pa.int32())).take(_offsets(lists.value_lengths()))
    return pa.MapArray.from_arrays(offsets, keys.filter(kept), items.filter(kept), kind, mask=lists.is_null())


def _offsets(lengths: pa.Array) -> pa.Array:
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths.fill_null(0))])
