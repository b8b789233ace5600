"""A compact JSON form of the per-question columns of a scores file, which repeat a few values."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any


def encode_dictionary(column: Sequence[Hashable]) -> dict[str, list[Any]]:
    index_by_value: dict[Hashable, int] = {}
    indices = [index_by_value.setdefault(value, len(index_by_value)) for value in column]
    return {"values": list(index_by_value), "indices": indices}


def encode_deltas(column: Sequence[int]) -> dict[str, list[int]]:
    return {"deltas": [after - before for before, after in pairwise([0, *column])]}


def decode_column(stored: Any) -> Any:
    """Invert either encoding. A plain list is returned as it is."""
    if not isinstance(stored, dict):
        return stored
    if "deltas" in stored:
        return list(accumulate(stored["deltas"]))
    return list(map(stored["values"].__getitem__, stored["indices"]))
