"""Turn the numbers in a file's columns into normals, colours and labels.

Functions take (n,) columns of any type of number. `kept` says which rows to use: it is (n,) bool,
or None for every row.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import column_blocks, count_kept, float_blocks, stacked
from modelnet_tool.formats.text.scanner import decoded
from modelnet_tool.model.arrays import Array

# Normals that were written with two decimals are this far from unit length.
_UNIT_SLACK = 0.02
# Real files have a few bad normals: ModelNet40's official clouds have some of length 1.7.
_LEAST_UNIT_SHARE = 0.9
# A normal whose length is this close to 1 is not rescaled, so it keeps its digits.
_ROUNDING = 1e-3
# Fractional colours up to this are too bright on a scale of 1, not near black on a scale of 255.
_BRIGHTEST_FRACTION = 16
# The spherical harmonic of degree 0, by which a Gaussian splat's colour is scaled.
_SPLAT_FACTOR = 0.28209479177387814


def look_like_normals(vectors: Array) -> bool:
    """Whether (n, 3) vectors are all zero, or of length 0 or 1 with some value below 0.

    A few may have other lengths, and a row with NaN counts as one of length 0.
    """
    return columns_look_like_normals(list(vectors.T))


def columns_look_like_normals(columns: Sequence[Array], kept: Array | None = None) -> bool:
    """`look_like_normals` for three columns."""
    not_zero = 0
    unit_length = 0
    any_negative = False
    for _, vectors in float_blocks(columns, kept):
        lengths = _lengths(vectors)
        not_zero += int(np.count_nonzero(lengths > 0))
        unit_length += int(np.count_nonzero(np.abs(lengths - 1) < _UNIT_SLACK))
        any_negative |= bool((vectors < 0).any())
    if not_zero == 0:
        return True
    # Pure red, green and blue have unit length too, but no value below 0.
    return unit_length >= _LEAST_UNIT_SHARE * not_zero and any_negative


def unit_normals(columns: Sequence[Array], kept: Array | None) -> tuple[Array, int]:
    """(n, 3) float32 normals, and how many rows have none and so get 0, 0, 0."""
    normals = np.empty((count_kept(columns[0], kept), 3), np.float32)
    missing = 0
    for rows, vectors in float_blocks(columns, kept):
        lengths = _lengths(vectors)
        is_missing = ~((lengths > 0) & (lengths < np.inf))
        if is_missing.any():
            missing += int(is_missing.sum())
            vectors[:, is_missing] = 0
            lengths[is_missing] = 1
        vectors /= np.where(np.abs(lengths - 1) > _ROUNDING, lengths, 1)
        normals[rows] = vectors.T
    return normals, missing


def unit_colors(colors: Array, dtype: DTypeLike | None = None) -> Array:
    """Scale (n, 3) colours to float64 in 0 to 1. A value that is out of range becomes NaN.

    White may be given as 1, as 255, or in a 16-bit type as 65,535.
    dtype: the colours' type in the file, if the file has types.
    """
    known = colors[np.isfinite(colors)]
    top = known.max(initial=0)
    stored = np.dtype(dtype)
    # Many programs put eight bits in a field of sixteen.
    if top > 255 and stored.kind in "iu" and stored.itemsize == 2:
        return _fractions(colors, 65535)
    return _fractions(colors, _usual_white(top, are_whole(known), stored))


def byte_colors(columns: Sequence[Array], kept: Array | None) -> Array | None:
    """(n, 3) uint8 from columns of red, green and blue, or None if a value is out of range.

    White may be given as 1, as 255, or among whole numbers as 65,535.
    """
    if all(column.dtype == np.uint8 for column in columns):
        return stacked(columns, np.uint8, kept)
    top = 0.0
    whole = True
    for _, block in float_blocks(columns, kept):
        top = max(top, block.max(initial=0))
        whole &= are_whole(block)
    white = 65535 if whole and top > 255 else _usual_white(top, whole, columns[0].dtype)

    colors = np.empty((count_kept(columns[0], kept), 3), np.uint8)
    for rows, block in float_blocks(columns, kept):
        fractions = _fractions(block, white)
        if np.isnan(fractions).any():
            return None
        colors[rows] = np.rint(fractions * 255).T
    return colors


def splat_colors(columns: Sequence[Array], kept: Array | None) -> Array | None:
    """(n, 3) uint8 from a Gaussian splat's f_dc_0, f_dc_1 and f_dc_2; None if one is NaN."""
    colors = np.empty((count_kept(columns[0], kept), 3), np.uint8)
    for rows, block in float_blocks(columns, kept):
        if np.isnan(block).any():
            return None
        fractions = np.clip(0.5 + _SPLAT_FACTOR * block, 0, 1)
        colors[rows] = np.rint(fractions * 255).T
    return colors


def labels_of(columns: Sequence[tuple[str, Array]], kept: Array | None = None) -> Array:
    """(n,) int32, from the name and (n,) values of each column that is called a label."""
    name, values = columns[0]
    require_agreement(columns, kept)
    labels = np.empty(count_kept(values, kept), np.int32)
    for rows, (piece,) in column_blocks([values], kept):
        if not are_whole(piece):
            value = piece[_is_whole(piece).argmin()]
            shown = "NaN or text" if np.isnan(value) else f"{value:g}"
            raise DataError(f"{name} holds {shown}, but a label must be a whole number in int32")
        labels[rows] = piece
    return labels


def word_labels(words: Array, kept: Array | None) -> tuple[Array, tuple[str, ...]]:
    """From (n,) strings: (n,) int32 labels, and the word of each label, in sorted order."""
    found = [np.unique(piece) for _, (piece,) in column_blocks([words], kept)]
    distinct = np.unique(np.concatenate(found))
    spelt = distinct.tolist()
    if distinct.dtype.kind == "S":
        spelt = [decoded(word) for word in spelt]
    # An accented letter can be stored in two ways that look the same.
    spelt = [unicodedata.normalize("NFC", word) for word in spelt]
    names, label_of_word = np.unique(spelt, return_inverse=True)

    labels = np.empty(count_kept(words, kept), np.int32)
    for rows, (piece,) in column_blocks([words], kept):
        labels[rows] = label_of_word[np.searchsorted(distinct, piece)]
    return labels, tuple(names.tolist())


def require_agreement(columns: Sequence[tuple[str, Array]], kept: Array | None) -> None:
    """Refuse several columns that are called a label, unless they hold the same values."""
    name, values = columns[0]
    for other_name, other_values in columns[1:]:
        for _, (piece, other_piece) in column_blocks([values, other_values], kept):
            if holds_words(piece) != holds_words(other_piece) or (piece != other_piece).any():
                raise DataError(f"both {name} and {other_name} could be the label")


def holds_words(column: Array) -> bool:
    return column.dtype.kind in "US"


def are_whole(values: Array) -> bool:
    """Whether all values are whole numbers that fit in int32."""
    return np.can_cast(values.dtype, np.int32) or bool(_is_whole(values).all())


def _is_whole(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        exact = values.astype(np.float64, copy=False)
        return (exact == np.floor(exact)) & (np.abs(exact) < 2**31)


def _usual_white(top: float, whole: bool, dtype: np.dtype) -> int:
    """255 or 1: the value of white, for colours whose greatest value is `top`."""
    if dtype.kind in "iu" or top > _BRIGHTEST_FRACTION:
        return 255
    return 255 if whole and top > 1 else 1


def _fractions(colors: Array, white: int) -> Array:
    """Colours in 0 to 1; NaN for those that lie outside by more than rounding."""
    with np.errstate(invalid="ignore"):
        fractions = colors / white
        return np.where(np.abs(fractions - 0.5) < 0.501, fractions.clip(0, 1), np.nan)


def _lengths(vectors: Array) -> Array:
    """(m,) lengths of (3, m) vectors."""
    x, y, z = vectors
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(x * x + y * y + z * z)
