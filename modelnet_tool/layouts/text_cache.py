"""The pickle in which Point-BERT and Point-MAE keep the first points of each text cloud."""

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modelnet_tool.formats.text.scanner import scan
from modelnet_tool.model.arrays import Array

_PROTOCOL = 3


class _Portable:
    """Unpickles as a writable array under any numpy. A plain pickle names private modules."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __reduce__(self) -> tuple[Any, ...]:
        array = self._array
        return np.ndarray, (array.shape, array.dtype.str, bytearray(array.tobytes()))


def _appending(array: Array) -> bytes:
    """The opcodes that append an array to a list: its own pickle, without the header and STOP."""
    return pickle.dumps(_Portable(array), _PROTOCOL)[2:-1] + pickle.APPEND


def cloud_item(count: int, path: str) -> bytes:
    """The piece of the pickle that holds the first `count` rows of a text cloud."""
    table = scan(Path(path).read_bytes(), 0, b",")
    return _appending(table.values.reshape(len(table), -1)[:count].astype("<f4"))


def cache_pieces(clouds: Iterable[bytes], labels: list[int]) -> Iterator[bytes]:
    """A pickle of [clouds, labels], piece by piece, since the clouds can take gigabytes."""
    yield pickle.PROTO + bytes([_PROTOCOL]) + pickle.EMPTY_LIST
    for items in (clouds, (_appending(np.array([label], "<i4")) for label in labels)):
        yield pickle.EMPTY_LIST
        yield from items
        yield pickle.APPEND
    yield pickle.STOP
