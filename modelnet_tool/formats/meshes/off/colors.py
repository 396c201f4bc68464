"""The colours of an OFF mesh, which are worked out only when asked for."""

from dataclasses import dataclass

import numpy as np

from modelnet_tool.formats.clouds.columns import unit_colors
from modelnet_tool.formats.meshes.faces import corners_of_faces, paint_of_colors
from modelnet_tool.formats.meshes.off.face_lines import Faces
from modelnet_tool.formats.text.scanner import Table
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.details import Details, Paint

# One number in place of a colour is an index into a table that comes with Geomview.
_COLOR_MAP = "Geomview's colour map"
# A fraction may be this far outside 0 to 1 by rounding.
_SLACK = 0.001


@dataclass(eq=False, repr=False)
class VertexColors(Details):
    """Each vertex has a colour. colors: (v, 3), as in the file. triangles: the mesh's (t, 3)."""

    colors: Array
    triangles: Array
    has_vertex_colors = True

    def paint(self) -> Paint | None:
        return paint_of_colors(self.colors, unit_colors(self.colors), self.triangles)


class MappedVertexColors(Details):
    """The vertices have an index in place of a colour."""

    def paint(self) -> Paint | None:
        return Paint(unreadable=(_COLOR_MAP,))


@dataclass(eq=False, repr=False)
class FaceColors(Details):
    """The colours that follow each face's corners. face_ids: (t,), the face of each triangle."""

    table: Table
    faces: Faces
    face_ids: Array

    def paint(self) -> Paint | None:
        rgba = self._numbers()
        given = rgba[:, :3]
        # As in Geomview, each face has its own range: up to 255 if any of its numbers is over 1.
        # But fractions stay fractions beside an alpha of 255.
        is_over_one = rgba > 1 + _SLACK
        are_whole = (given == np.floor(given)).all(axis=1)
        is_in_bytes = is_over_one[:, :3].any(axis=1) | (is_over_one[:, 3] & are_whole)
        colors = np.where(is_in_bytes[:, None], given / 255, given)
        is_in_range = (colors > -_SLACK) & (colors < 1 + _SLACK)
        colors = np.where(is_in_range, colors.clip(0, 1), np.nan)
        paint = paint_of_colors(given, colors, corners_of_faces(self.face_ids))

        is_mapped = np.isfinite(given[:, 0]) & np.isnan(given[:, 1])
        if is_mapped.any():
            paint = paint or Paint()
            paint.unreadable += (_COLOR_MAP,)
        return paint

    def _numbers(self) -> Array:
        """(f, 4): what follows each face's corners on its last line, and NaN where nothing does."""
        first_rows = self.faces.rows[:-1]
        last_rows = self.faces.rows[1:] - 1
        on_earlier_lines = self.table.rows[last_rows] - self.table.rows[first_rows]
        columns = 1 + self.faces.polygons.sizes - on_earlier_lines.astype(np.int64)
        return self.table.numbers(last_rows, columns, 4)
