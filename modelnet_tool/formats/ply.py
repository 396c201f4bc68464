"""Read PLY through trimesh, making up for what it lets pass.

trimesh takes a truncated text file for a whole one, and fills in concave polygons.
"""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.columns import cloud_of_columns
from modelnet_tool.formats.other_meshes import trimesh_errors
from modelnet_tool.formats.reading import Reading
from modelnet_tool.formats.text.scanner import line_at, scan, text_start
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.geometry.triangulate import triangulate
from modelnet_tool.remarks import merged
from modelnet_tool.shapes import Array, Cloud, Mesh, Polygons, coordinates

_END = re.compile(rb"end_header[ \t]*(\r\n|\r|\n)")
_ELEMENT = re.compile(rb"(?<=[\r\n])\s*element\s+(\S+)\s+(\d{1,30})")


def read_ply(data: bytes, reading: Reading) -> Mesh | Cloud:
    """A mesh, or a cloud if the file has no faces."""
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    with trimesh_errors("PLY", "it is truncated, too long, or binary with faces of mixed sizes"):
        loaded = load_ply(io.BytesIO(_checked(data)), fix_texture=False, skip_materials=True)
        elements = loaded["metadata"]["_ply_raw"]
        if "faces" not in loaded:
            return _cloud(elements["vertex"])
        polygons = _polygons(elements["face"]["data"])
        triangles = triangulate_quads(loaded["faces"])
    vertices = coordinates("vertices", loaded["vertices"], (3,), np.float64)
    mesh = Mesh(vertices, triangles)
    if polygons is not None:
        if polygons.corners.min() < 0 or polygons.corners.max() >= len(vertices):
            raise DataError(f"a face uses a vertex outside 0 to {len(vertices) - 1}")
        exact = Mesh(vertices, triangulate(vertices, polygons).triangles)
        if Surface(mesh).areas.sum() > Surface(exact).areas.sum() * (1 + 1e-9):
            return exact
    return mesh


def _checked(data: bytes) -> bytes:
    """The file with plain line ends and no blank lines, if it holds what its header says."""
    start, end = text_start(data), _END.search(data)
    if not end or not data[start : start + 512].lstrip().lower().startswith(b"ply"):
        raise DataError("this is not a whole PLY file: it must have `ply` and `end_header`", 1)
    header = data[start : end.end()]
    counts = [(name, int(count)) for name, count in _ELEMENT.findall(header)]
    if not dict(counts).get(b"vertex"):
        raise DataError("the header says that there are no vertices: the shape is empty", 1)
    if dict(counts).get(b"tristrips"):
        message = "triangle strips can't be read; export the mesh as triangles"
        raise DataError(message, line_at(data, data.index(b"tristrips")))
    total = sum(count for _, count in counts)
    if total > len(data) - end.end():
        message = f"the file is truncated: it is too short for {total:,} vertices and faces"
        raise DataError(f"{message}; get it again", line_at(data, end.start()))
    if not re.search(rb"format\s+ascii", header):
        return _tidy(header) + data[end.end() :]

    table = scan(data, end.end())
    table.require_numbers()
    if len(table) != total:
        cause = "the file is truncated" if len(table) < total else "the counts are wrong"
        message = f"{cause}: the header promises {total:,} lines, and there are {len(table):,}"
        raise table.error(min(total, len(table)), message)
    first = 0
    for (_, count), text in zip(counts, _ELEMENT.split(header)[3::3], strict=True):
        starts = table.rows[first : first + count + 1].astype(np.int64)
        ends = starts[:-1].copy()
        for is_list in re.findall(rb"(?<=[\r\n])\s*property\s+(list\s)?", text):
            sizes = table.values.take(ends, mode="clip").clip(0, len(data)) if is_list else 0
            ends += 1 + np.asarray(sizes, np.int64)
        if (wrong := ends != starts[1:]).any():
            message = "the line's numbers don't match the header's properties; is it truncated?"
            raise table.error(first + int(wrong.argmax()), message)
        if not re.search(rb"property[^\r\n]*\s(float|double)", text):
            own = table.values[starts[0] : starts[-1]]
            if (broken := own != np.floor(own)).any():
                row = table.row_of(int(starts[0] + broken.argmax()))
                raise table.error(row, "the header says whole numbers, but one is not; mend it")
        first += count
    return _tidy(data[start:])


def _tidy(text: bytes) -> bytes:
    return b"\n".join(filter(None, map(bytes.strip, text.splitlines()))) + b"\n"


def _cloud(vertex: dict[str, Any]) -> Cloud:
    names = [name for name, kind in vertex["properties"].items() if "LIST" not in kind]
    table = np.column_stack([np.asarray(vertex["data"][name], np.float64) for name in names])
    cloud = cloud_of_columns(table, names)
    return replace(
        cloud, remarks=merged([cloud.remarks, {"unused": (*vertex["properties"].keys() - names,)}])
    )


def _polygons(faces: Any) -> Polygons | None:
    """The faces of trimesh's raw element, unless they are all triangles."""
    names = list(faces) if isinstance(faces, dict) else faces.dtype.names
    lists: Array = faces[next((name for name in names if name.startswith("vertex_ind")), names[0])]
    if lists.dtype.names:
        if (lists["f0"] != lists["f1"].shape[1]).any():
            raise DataError("binary PLY with faces of mixed sizes can't be read; triangulate it")
        lists = lists["f1"]
    if lists.shape[1:] == (3,):
        return None
    sizes = np.fromiter(map(len, lists), np.int32, len(lists))
    return Polygons(sizes, np.concatenate(list(lists)).astype(np.int32))
