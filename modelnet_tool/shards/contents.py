"""What a shard holds: which of its datasets are the points, the labels, the normals and so on."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.messages import some
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.settings import MAX_FILE_BYTES
from modelnet_tool.shards.opening import Datasets

if TYPE_CHECKING:
    import h5py

MAX_ROWS = 10_000_000
# A shard may claim this many times its own size. Deflate can't shrink anything by more than 1,032.
MAX_INFLATION = 2000

# What datasets may be called, in any letter case. Our own name comes first, and wins.
_POINTS = ("data", "points", "point_cloud", "xyz", "coords", "coord", "pos", "vertices")
LABEL_NAMES = ("label", "labels")
_ATTRIBUTES = {
    "normals": ("normal", "normals"),
    "face_ids": ("faceId", "face_ids"),
    "parts": ("pid", "parts", "label_seg", *LABEL_NAMES),
    "colors": ("color", "colors", "colour", "colours", "rgb"),
    "point_ids": ("pointId", "point_ids"),
}
# A (3, k) row is three points if k is at most this, as for x, y, z, nx, ny, nz, label.
_WIDEST_OF_THREE_POINTS = 7
# A (j, k) row with j over 3 is k points, channels first, if j is at most this and k is more.
_MOST_CHANNELS = 12


class Form(NamedTuple):
    """A dataset's shape and type, and how many rows share a chunk."""

    shape: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int
    is_text: bool

    @property
    def is_numeric(self) -> bool:
        """Whether it holds plain numbers."""
        return self.dtype.kind in "fiub"

    @property
    def row_bytes(self) -> int:
        """The size of one row, once it is inflated."""
        return math.prod(self.shape[1:]) * self.dtype.itemsize


class Contents(NamedTuple):
    """The datasets of a shard, by their purpose.

    forms: the form of each dataset, by name.
    points: the name of the dataset of the points, which is (rows, point_count, 3 or more).
    channels_first: whether it is (rows, 3 or more, point_count) instead.
    """

    forms: dict[str, Form]
    points: str
    rows: int
    point_count: int
    channels_first: bool

    def named(self, spellings: Iterable[str]) -> list[str]:
        """The datasets that have one of these names, in any letter case, in that order.

        Where a dataset has the exact spelling, others that differ only in case are left out.
        """
        found = []
        for spelling in spellings:
            alike = [name for name in self.forms if name.lower() == spelling.lower()]
            found += [spelling] if spelling in alike else alike
        return found

    def attributes(self) -> dict[str, str]:
        """The dataset of each per-point attribute that the shard has."""
        datasets = {}
        for attribute, spellings in _ATTRIBUTES.items():
            fitting = [name for name in self.named(spellings) if self.fits(name, attribute)]
            if fitting:
                datasets[attribute] = fitting[0]
        return datasets

    def labels(self) -> str | None:
        """The dataset that should have each shape's class, if there is one."""
        for name in self.named(LABEL_NAMES):
            if not self.fits(name, "parts"):
                return name
        return None

    def has_placement(self) -> bool:
        """Whether it has a `center` and a `scale` for each shape."""
        center = self.forms.get("center")
        scale = self.forms.get("scale")
        if not (center and scale and center.is_numeric and scale.is_numeric):
            return False
        return center.shape == (self.rows, 3) and scale.shape in ((self.rows,), (self.rows, 1))

    def fits(self, name: str, attribute: str) -> bool:
        """Whether a dataset has a value of this attribute or further field for each point."""
        form = self.forms[name]
        is_parts = attribute == "parts"
        if not (form.is_numeric or (is_parts and form.is_text)):
            return False
        if form.shape[:1] != (self.rows,):
            return False
        row_shape = form.shape[1:]
        count = self.point_count
        has_three_numbers = bool(attribute_of(attribute).shape)
        if has_three_numbers:
            if attribute == "colors" and row_shape == (count, 4):
                return True
            return row_shape in ((count, 3), (3, count), (3 * count,))
        # One label for a whole row is the shape's class.
        if name.lower() in LABEL_NAMES and math.prod(row_shape) == 1:
            return False
        if row_shape in ((count,), (count, 1), (1, count)):
            return True
        if is_parts and form.is_numeric:
            # Such labels may be one-hot.
            return len(row_shape) == 2 and row_shape[0] == count
        return False

    def point_rows(self, values: Array) -> Array:
        """Rows of the dataset of points, or one row, as (..., point_count, 3 or more)."""
        return values.swapaxes(-1, -2) if self.channels_first else values

    def attribute_rows(self, values: Array, attribute: str) -> Array:
        """n rows of an attribute's dataset, as (n, point_count) or (n, point_count, 3)."""
        count = self.point_count
        if not attribute_of(attribute).shape:
            if math.prod(values.shape[1:]) > count:
                return one_hot_labels(values)
            return values.reshape(len(values), count)
        if values.ndim == 2:
            return values.reshape(len(values), count, 3)
        if values.shape[1] != count:
            return values.swapaxes(1, 2)
        return values[..., :3]


def contents_of(datasets: Datasets, path: Path) -> Contents:
    """Find a shard's points. Refuses a shard whose datasets claim more data than it stores."""
    forms = {name: _form_of(dataset) for name, dataset in datasets.items()}
    contents = Contents(forms, points="", rows=0, point_count=0, channels_first=False)
    candidates = contents.named(_POINTS)
    if len(forms) == 1:
        candidates = list(forms)
    usable = [name for name in candidates if _holds_points(forms[name])]
    if not usable:
        present = [f"{name} {form.shape}" for name, form in forms.items()]
        found = f"this one has {some(present, 10) or 'no datasets'}"
        message = f"a shard needs `data` or `points` of the shape (n, points, 3), but {found}"
        raise DataError(message, path=path)

    points = usable[0]
    rows, height, width = forms[points].shape
    _require_within_limits(forms, points, path)
    _require_written(datasets[points], points, path)
    for name, dataset in datasets.items():
        _require_known_filters(dataset, name, path)
    channels_first = _is_channels_first(height, width)
    return Contents(forms, points, rows, width if channels_first else height, channels_first)


def one_hot_labels(values: Array) -> Array:
    """The place of the 1 along the last axis. Refuses anything but one 1 among zeros."""
    is_one = values == 1
    if not ((is_one | (values == 0)).all() and (is_one.sum(axis=-1) == 1).all()):
        raise DataError("the labels have several numbers each, but are not one-hot; keep one")
    return is_one.argmax(axis=-1)


def as_text(values: Array) -> Array:
    """The strings of a dataset, which h5py gives as bytes."""
    return np.char.decode(values.astype(bytes), "utf-8", "surrogateescape")


def filters_of(dataset: h5py.Dataset) -> list[int]:
    """The numbers of the filters that a dataset's chunks went through."""
    creation = dataset.id.get_create_plist()
    return [creation.get_filter(index)[0] for index in range(creation.get_nfilters())]


def _form_of(dataset: h5py.Dataset) -> Form:
    import h5py

    is_text = h5py.check_string_dtype(dataset.dtype) is not None
    chunk_rows = dataset.chunks[0] if dataset.chunks else 1
    return Form(dataset.shape or (), dataset.dtype, chunk_rows, is_text)


def _is_channels_first(height: int, width: int) -> bool:
    if height == 3:
        return width > _WIDEST_OF_THREE_POINTS
    return height <= _MOST_CHANNELS < width


def _holds_points(form: Form) -> bool:
    if len(form.shape) != 3 or form.dtype.kind not in "fiu":
        return False
    _, height, width = form.shape
    if _is_channels_first(height, width):
        return height >= 3
    return height > 0 and width >= 3


def _require_within_limits(forms: dict[str, Form], points: str, path: Path) -> None:
    file_size = path.stat().st_size
    sizes = {name: math.prod(form.shape) * form.dtype.itemsize for name, form in forms.items()}
    if sum(sizes.values()) > MAX_INFLATION * file_size:
        largest = max(sizes, key=sizes.__getitem__)
        raise DataError(
            f"`{largest}` claims the shape {forms[largest].shape}, which a file of {file_size:,} "
            f"bytes can't hold (the limit is {MAX_INFLATION:,} times its size); write it again",
            path=path,
        )
    rows = forms[points].shape[0]
    if rows > MAX_ROWS:
        message = f"it has {rows:,} rows, over the limit of {MAX_ROWS:,}; cut it into several"
        raise DataError(message, path=path)
    if forms[points].row_bytes > MAX_FILE_BYTES:
        raise DataError(f"a row of `{points}` is over the limit of 4 GiB; thin it", path=path)


def _require_written(dataset: h5py.Dataset, name: str, path: Path) -> None:
    """HDF5 gives zeros for whatever was never written, and those would pass for points."""
    if dataset.chunks:
        sides = zip(dataset.shape, dataset.chunks, strict=True)
        chunk_count = math.prod(math.ceil(length / side) for length, side in sides)
        is_whole = dataset.id.get_num_chunks() >= chunk_count
    else:
        is_whole = dataset.id.get_storage_size() >= dataset.nbytes
    if not is_whole:
        raise DataError(
            f"`{name}` claims the shape {dataset.shape}, but not all of it was written; "
            "write the shard again, with only the rows that it has",
            path=path,
        )


def _require_known_filters(dataset: h5py.Dataset, name: str, path: Path) -> None:
    import h5py

    for number in filters_of(dataset):
        if not h5py.h5z.filter_avail(number):
            problem = f"`{name}` is compressed with filter {number}, which h5py lacks"
            raise DataError(f"{problem}; write the shard again with gzip", path=path)
