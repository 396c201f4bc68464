"""Check arrays once, in Python, so that compiled code can rely on them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelnet_tool.errors import DataError

Array = NDArray[Any]


def numeric(name: str, values: ArrayLike, kinds: str = "fiu") -> Array:
    """`values` as an array whose dtype is of one of numpy's `kinds`: "iu" allows any integer."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name} must have rows of one length") from None
    if array.dtype.kind not in kinds:
        wanted = "real" if "f" in kinds else "whole"
        raise DataError(f"{name} must be {wanted} numbers, not {array.dtype}")
    return array


def plain(array: Array, dtype: type) -> Array:
    """The array as kernels take it: C-ordered, writable and of `dtype`. A copy only if need be."""
    if array.dtype == dtype and array.flags.carray:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(array, dtype, order="C")


def coordinates(name: str, values: ArrayLike, widths: tuple[int, ...], dtype: type) -> Array:
    """`values` as a finite (n, width) array with at least one row, for one of these widths."""
    array = numeric(name, values)
    if array.ndim != 2 or array.shape[1] not in widths or not len(array):
        shapes = " or ".join(f"(n, {width})" for width in widths)
        raise DataError(f"{name} must have the shape {shapes} with n > 0, not {array.shape}")
    array = plain(array, dtype)
    if not np.isfinite(array).all():
        row = np.isfinite(array).all(axis=1).argmin()
        raise DataError(f"{name} must be finite, but row {row} (from 0) is {array[row].tolist()}")
    return array


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: type) -> Array:
    """`values` as an array of this shape and type. Whole numbers must fit the type exactly."""
    is_whole = np.dtype(dtype).kind in "iu"
    array = numeric(name, values, "iu" if is_whole else "fiub")
    if array.shape != shape:
        raise DataError(f"{name} must have the shape {shape}, not {array.shape}")
    converted = plain(array, dtype)
    if is_whole and converted is not array and (converted != array).any():
        raise DataError(f"{name} must fit in {converted.dtype}")
    return converted


def labels_and_names(name: str, values: ArrayLike) -> tuple[Array, tuple[str, ...] | None]:
    """(n,) int32 labels from whole numbers or words. For words, also the word of each label.

    ["seat", "leg", "seat"] gives [1, 0, 1] and ("leg", "seat").
    """
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} must have the shape (n,), not {array.shape}")
    if array.dtype.kind in "USO":
        words, labels = np.unique(array.astype(str), return_inverse=True)
        return plain(labels, np.int32), tuple(words.tolist())
    labels = plain(numeric(name, array, "fiub"), np.int32)
    if (labels != array).any():
        wrong = array[(labels != array).argmax()]
        raise DataError(f"{name} must be whole numbers that fit in int32, or words, not {wrong}")
    return labels, None
