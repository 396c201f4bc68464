"""Measure a shard a few rows at a time, or as many as share a chunk."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps_order import is_in_fps_order
from modelnet_tool.model.arrays import Array
from modelnet_tool.shards.reading import open_shard

_PIECE_BYTES = 4 << 20


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk_rows: int = 1


class Piece(NamedTuple):
    path: Path
    start: int
    stop: int


@dataclass
class Tally:
    """Of one dataset's finite values; `bad_row` is the first row with one that is not."""

    least: float = math.inf
    most: float = -math.inf
    total: float = 0.0
    count: int = 0
    bad_row: int | None = None

    def add(self, other: Tally) -> None:
        self.least, self.most = min(self.least, other.least), max(self.most, other.most)
        self.total, self.count = self.total + other.total, self.count + other.count
        self.bad_row = other.bad_row if self.bad_row is None else self.bad_row


@dataclass
class Measures:
    """A tally for each dataset, and arrays with an item for each row."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    rows: dict[str, Array] = field(default_factory=dict)


def read_forms(path: Path) -> dict[str, Form]:
    with open_shard(path) as datasets:
        return {
            name: Form(d.shape or (), d.dtype, (d.chunks or [1])[0]) for name, d in datasets.items()
        }


def holds_points(forms: dict[str, Form]) -> bool:
    shape, dtype, _ = forms.get("data", Form((), np.dtype(bool)))
    return len(shape) == 3 and shape[1] > 0 and shape[2] >= 3 and dtype.kind in "fiu"


def cut(path: Path, forms: dict[str, Form]) -> list[Piece]:
    arrays = [form for form in forms.values() if form.shape]
    rows = max((form.shape[0] for form in arrays), default=0)
    row_bytes = sum(math.prod(form.shape[1:]) * form.dtype.itemsize for form in arrays)
    step = max(_PIECE_BYTES // max(row_bytes, 1), 1)
    # A chunk that spans many rows is inflated whole, so it must not be cut into many pieces.
    tall = max(
        (form.chunk_rows for form in arrays if len(form.shape) > 1 and form.shape[1] > 3), default=1
    )
    step = -(-step // tall) * tall
    return [Piece(path, start, min(start + step, rows)) for start in range(0, rows, step)]


def measure(piece: Piece) -> Measures | DataError:
    try:
        with open_shard(piece.path) as datasets:
            numeric = {n: d for n, d in datasets.items() if d.shape and d.dtype.kind in "fiub"}
            arrays = {name: d[piece.start : piece.stop] for name, d in numeric.items()}
    except DataError as error:
        return error
    arrays = {name: array for name, array in arrays.items() if array.size}
    found = Measures({name: _tally(array, piece.start) for name, array in arrays.items()})
    if "label" in arrays and arrays["label"].size == len(arrays["label"]):
        found.rows["label"] = arrays["label"].ravel().astype(np.float64)
    with np.errstate(all="ignore"):
        if holds_points({name: Form(array.shape, array.dtype) for name, array in arrays.items()}):
            parts = np.array_split(
                arrays["data"][..., :3],
                min(-(-arrays["data"].nbytes // _PIECE_BYTES), len(arrays["data"])),
            )
            each = list(map(_shapes, parts))
            found.rows |= {name: np.concatenate([own[name] for own in each]) for name in each[0]}
        if "normal" in arrays and arrays["normal"].ndim == 3:
            lengths = np.sqrt(_squares(arrays["normal"].astype(np.float32, copy=False)))
            found.rows["bad_normals"] = (np.abs(lengths - 1) > 0.01).any(axis=1)
    return found


def _squares(vectors: Array) -> Array:
    return np.einsum("...k,...k->...", vectors, vectors)


def _tally(array: Array, start: int) -> Tally:
    bad_row = None
    if not (finite := np.isfinite(array)).all():
        bad_row = start + int(finite.reshape(len(array), -1).all(axis=1).argmin())
        array = array[finite]
    if not array.size:
        return Tally(bad_row=bad_row)
    total = float(array.sum(dtype=np.float64))
    return Tally(array.min().item(), array.max().item(), total, array.size, bad_row)


def _shapes(data: Array) -> dict[str, Array]:
    clouds = np.nan_to_num(
        data.astype(np.float64, order="C"), nan=0, posinf=0, neginf=0, copy=False
    )
    squares = _squares(clouds)
    columns = np.ascontiguousarray(clouds.transpose(0, 2, 1))
    return {
        "radius": np.sqrt(squares.max(axis=1)),
        "extent": np.ptp(columns, axis=2),
        "zero_padded": (squares == 0).sum(axis=1) > 1,
        "repeats": np.array([not is_first(cloud).all() for cloud in clouds]),
        "unordered": np.array([not is_in_fps_order(cloud) for cloud in clouds]),
        "digest": np.array([hashlib.sha256(cloud.data).digest() for cloud in clouds], "S16"),
    }
