"""Make a cloud from the columns of a file. Every reader of clouds ends here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.blocks import stacked
from modelnet_tool.formats.clouds.column_roles import (
    Roles,
    require_point_a_row,
    roles_by_name,
    roles_by_value,
)
from modelnet_tool.formats.clouds.column_values import (
    byte_colors,
    holds_words,
    require_agreement,
    splat_colors,
    unit_normals,
    word_labels,
)
from modelnet_tool.formats.clouds.column_values import labels_of as labels_of
from modelnet_tool.formats.clouds.column_values import look_like_normals as look_like_normals
from modelnet_tool.formats.clouds.column_values import unit_colors as unit_colors
from modelnet_tool.formats.clouds.no_return import rows_with_return
from modelnet_tool.formats.reading import Reading
from modelnet_tool.messages import Flag, Text
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note


def cloud_from_columns(
    columns: Sequence[Array],
    names: Sequence[str] | None,
    reading: Reading,
    keep_rows: bool = False,
    unread: Sequence[str] = (),
) -> Cloud:
    """The cloud in (n,) columns. Each has its type in the file, which tells the range of colours.

    names: the header's name for each column, with "" where it has none.
    keep_rows: every row is known to be a point, so none is dropped as a ray that hit nothing.
    unread: the file's fields that are not among the columns, which the cloud's notes then name.
    """
    if len(columns) < 2:
        raise DataError("a point needs 2 or 3 coordinates, but there is only one column")
    if not len(columns[0]):
        raise DataError("there are no points: the shape is empty")
    names = names or [""] * len(columns)
    if not any(names):
        require_point_a_row(len(columns[0]), len(columns))

    is_named = any(names) or bool(reading.columns)
    roles = roles_by_name(names, reading, unread) if is_named else roles_by_value(columns, reading)
    builder = _CloudBuilder(columns, names, roles)
    builder.read_positions(keep_rows)
    builder.read_normals(is_named)
    builder.read_colors(is_named)
    builder.read_face_ids()
    builder.read_parts(is_required=reading.label is not None)
    builder.read_fields()
    return builder.finish(unread)


class _CloudBuilder:
    """Gathers a cloud one attribute at a time, with a record of what was and wasn't used.

    titles: the columns' names for messages, with "column 4" and so on where they have none.
    kept: (n,) bool, True for the rows that are points, or None for every row.
    used: the indexes of the columns that went into the cloud.
    assumed: what columns were taken for, such as "colour = columns 4 to 6", for the summary.
    without_normal: how many points have no normal.
    """

    def __init__(self, columns: Sequence[Array], names: Sequence[str], roles: Roles) -> None:
        self.columns = columns
        self.names = names
        self.titles = [name or f"column {k + 1}" for k, name in enumerate(names)]
        self.roles = roles
        self.points = np.empty((0, 3))
        self.kept: Array | None = None
        self.attributes: dict[str, Any] = {}
        self.fields: dict[str, Array] = {}
        self.part_names: tuple[str, ...] | None = None
        self.unusable: dict[str, Text] = {}
        self.used: set[int] = set()
        self.assumed: list[str] = []
        self.without_normal = 0

    def read_positions(self, keep_rows: bool) -> None:
        coordinates = self._numbers(self.roles.position)
        self.points = stacked(coordinates, np.float64)
        self.used.update(self.roles.position)
        if not keep_rows:
            self.kept = rows_with_return(self.points)
        if self.kept is not None:
            # Free the first copy before the second is made, to save memory.
            del self.points
            self.points = stacked(coordinates, np.float64, self.kept)

    def read_normals(self, is_named: bool) -> None:
        indexes = self.roles.normal
        if not indexes:
            return
        normals, missing = unit_normals(self._numbers(indexes), self.kept)
        if missing < len(normals):
            self.attributes["normals"] = normals
            self.without_normal = missing
            self.used.update(indexes)
            if not is_named:
                self.assumed.append("normal = columns 4 to 6")
        elif not is_named:
            # These zeros only hold the place of normals, so they are not reported as unused.
            self.used.update(indexes)

    def read_colors(self, is_named: bool) -> None:
        indexes = self.roles.color or self.roles.splat_color
        if not indexes:
            return
        if self.roles.color:
            colors = byte_colors(self._numbers(indexes), self.kept)
            expected = "within 0 to 1, or 0 to 255, or whole up to 65,535"
        else:
            colors = splat_colors(self._numbers(indexes), self.kept)
            expected = "numbers"
        if colors is None:
            listed = ", ".join(dict.fromkeys(self.titles[k] for k in indexes))
            self.unusable["colors"] = f"the values of {listed} are not all {expected}"
            return
        self.attributes["colors"] = colors
        self.used.update(indexes)
        if not is_named:
            self.assumed.append("colour = columns 4 to 6")

    def read_face_ids(self) -> None:
        indexes = self.roles.face_ids
        if not indexes or any(holds_words(self.columns[k]) for k in indexes):
            return
        try:
            self.attributes["face_ids"] = labels_of(self._titled(indexes), self.kept)
        except DataError as error:
            self.unusable["face_ids"] = error.reason + "; mend it"
        else:
            self.used.update(indexes)

    def read_parts(self, is_required: bool) -> None:
        """Labels that can't be used refuse the file only if the user asked for them by name."""
        indexes = self.roles.labels
        if not indexes:
            return
        try:
            if holds_words(self.columns[indexes[0]]):
                require_agreement(self._titled(indexes), self.kept)
                parts, self.part_names = word_labels(self.columns[indexes[0]], self.kept)
            else:
                parts = labels_of(self._titled(indexes), self.kept)
        except DataError as error:
            reason = error.reason + self._advice_on_labels()
            if is_required:
                raise DataError(reason) from None
            self.unusable["parts"] = reason
            return
        self.attributes["parts"] = parts
        self.used.update(indexes)
        self.assumed.append(f"label = {self.titles[indexes[0]]}")

    def read_fields(self) -> None:
        for name, k in self.roles.fields.items():
            self.fields[name] = stacked(self._numbers([k]), np.float32, self.kept)[:, 0]
            self.used.add(k)

    def finish(self, unread: Sequence[str]) -> Cloud:
        unused = [k for k in range(len(self.columns)) if k not in self.used]
        named = [self.names[k] for k in unused if self.names[k]]
        cloud = Cloud(self.points, **self.attributes, fields=self.fields).updated(
            part_names=self.part_names,
            unusable=self.unusable,
            spare_fields=tuple(dict.fromkeys([*named, *unread])),
            spare_columns=tuple(k + 1 for k in unused if not self.names[k]),
            kept_rows=self.kept,
        )
        notes = {
            Note.COLUMNS_USED: self.assumed,
            Note.COLUMNS_UNUSED: [*(self.titles[k] for k in unused), *unread],
            Note.NO_RETURN: len(self.columns[0]) - len(self.points),
            Note.NO_NORMAL: self.without_normal,
        }
        return cloud.noting(notes)

    def _numbers(self, indexes: Sequence[int]) -> list[Array]:
        for k in indexes:
            if holds_words(self.columns[k]):
                raise DataError(f"{self.titles[k]} holds words, where numbers are needed")
        return [self.columns[k] for k in indexes]

    def _titled(self, indexes: Sequence[int]) -> list[tuple[str, Array]]:
        return [(self.titles[k], self.columns[k]) for k in indexes]

    def _advice_on_labels(self) -> Text:
        if len(self.roles.labels) == 1:
            return "; mend it"
        return "; choose with " + Flag("parts", self.titles[self.roles.labels[-1]])
