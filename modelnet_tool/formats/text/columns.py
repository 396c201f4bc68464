"""Gather the columns of a large text, which is scanned a piece at a time, in little memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from modelnet_tool.model.arrays import Array


class ColumnBuilder:
    """Keeps each column in a narrow type for as long as that loses nothing, and else as float64.

    most_rows: how many rows may come. Room that is never filled takes no memory.
    dtypes: the type to try for each column.
    position: the columns that hold x, y and z, if known. They are views of one (n, 3) float64
    array, which a cloud can then take as its points.
    """

    def __init__(
        self, most_rows: int, dtypes: Sequence[DTypeLike], position: Sequence[int] = ()
    ) -> None:
        self._filled = 0
        self._columns: list[Array] = []
        points = np.empty((most_rows, len(position)))
        for k, dtype in enumerate(dtypes):
            if k in position:
                self._columns.append(points[:, position.index(k)])
            else:
                self._columns.append(np.empty(most_rows, dtype))

    def append(self, pieces: Sequence[Array]) -> None:
        """Add m rows, as (m,) float64 values for each column."""
        rows = slice(self._filled, self._filled + len(pieces[0]))
        for k, piece in enumerate(pieces):
            column = self._columns[k]
            with np.errstate(invalid="ignore", over="ignore"):
                column[rows] = piece
            if column.dtype == np.float64 or np.array_equal(column[rows], piece, equal_nan=True):
                continue
            wide = np.empty(len(column))
            wide[: rows.start] = column[: rows.start]
            wide[rows] = piece
            self._columns[k] = wide
        self._filled = rows.stop

    def columns(self) -> list[Array]:
        """The (n,) columns of all the rows so far."""
        return [column[: self._filled] for column in self._columns]
