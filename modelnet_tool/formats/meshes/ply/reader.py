"""Read PLY: a mesh with its colours and labels, or a cloud if the file has no faces."""

from functools import partial

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.buffers import FileData, release
from modelnet_tool.formats.meshes.faces import bad_index, build_mesh, strip_triangles
from modelnet_tool.formats.meshes.ply.body import Body, read_binary_body, read_text_body
from modelnet_tool.formats.meshes.ply.cloud import read_cloud
from modelnet_tool.formats.meshes.ply.details import PlyDetails
from modelnet_tool.formats.meshes.ply.header import Header, read_header
from modelnet_tool.formats.reading import Reading
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh, Polygons

# In the element tristrips, this index ends one strip and starts the next.
_RESTART = -1
_LONGEST_HEADER = 1 << 20


def read_ply(data: FileData, reading: Reading) -> Mesh | Cloud:
    """A mesh, or a cloud if the file has neither faces nor strips."""
    header = read_header(data[:_LONGEST_HEADER])
    elements = {element.name: element for element in header.elements}
    if "vertex" not in elements:
        raise DataError("the header says that there are no vertices: the shape is empty", 1)
    if "face" in elements or "tristrips" in elements:
        # A mesh may keep its records, so it gets a copy of a file that is mapped.
        copy = data[:]
        release(data, 0, len(data))
        return _read_mesh(copy, header, reading)
    return read_cloud(data, header, elements["vertex"], reading)


def _read_mesh(data: bytes, header: Header, reading: Reading) -> Mesh:
    body = read_text_body(data, header) if header.is_text else read_binary_body(data, header)
    vertex = body.records["vertex"]
    face = body.records.get("face")
    if "tristrips" in body.records:
        polygons = _faces_and_strips(body)
        # The faces' colours and labels are dropped, since the strips' triangles have none.
        face = None
    else:
        polygons = _vertex_indices(body, "face")
    if not vertex.layout.position:
        raise DataError("a mesh's vertices must have the properties x, y and z; rename them", 1)
    mesh = build_mesh(
        vertex.table(vertex.layout.position),
        polygons,
        on_vertex=partial(body.error, "vertex"),
        on_face=partial(body.error, "face"),
    )

    # Records hold on to the whole file, so they are kept only if they have more to tell.
    further_properties = len(vertex.layout.scalars) + len(vertex.layout.lists) - 3
    if face:
        further_properties += len(face.layout.scalars) + len(face.layout.lists) - 1
    if not further_properties:
        return mesh
    return mesh.updated(details=PlyDetails(mesh, vertex, face, header.textures, reading.open))


def _vertex_indices(body: Body, name: str, lowest: int = 0) -> Polygons:
    """The lists of vertices of the element `name`. No index may be under `lowest`."""
    records = body.records[name]
    vertex_count = body.records["vertex"].size
    if records.layout.vertex_indices is None:
        raise DataError(f"the element {name} has no list vertex_indices; export the mesh again", 1)
    sizes, items = records.items(records.layout.vertex_indices)
    if items.dtype == np.int32:
        corners = items
    else:
        with np.errstate(invalid="ignore"):
            corners = items.astype(np.int32)
        if lowest < 0 and items.dtype.name == "uint32":
            items = corners  # Its -1 is written as the greatest number.

    # As unsigned, a negative index is a very large one, so one pass checks both bounds.
    as_unsigned = corners.view(np.uint32)
    is_suspect = len(corners) and as_unsigned[as_unsigned.argmax()] >= vertex_count
    if is_suspect or (corners is not items and (corners != items).any()):
        is_bad = (corners != items) | (corners < lowest) | (corners >= vertex_count)
        if is_bad.any():
            place = is_bad.argmax()
            record = int(np.searchsorted(sizes.cumsum(), place, "right"))
            raise body.error(name, record, bad_index(items[place], vertex_count))
    return Polygons(sizes, corners)


def _faces_and_strips(body: Body) -> Polygons:
    """The faces, if there are any, and then a face for each triangle of the strips."""
    triangles = _triangles_of_strips(_vertex_indices(body, "tristrips", _RESTART))
    sizes = np.full(len(triangles), 3, np.int32)
    corners = triangles.ravel()
    if "face" in body.records:
        faces = _vertex_indices(body, "face")
        sizes = np.concatenate([faces.sizes, sizes])
        corners = np.concatenate([faces.corners, corners])
    return Polygons(sizes, corners)


def _triangles_of_strips(strips: Polygons) -> Array:
    """The (t, 3) int32 triangles of all the strips."""
    # All become one long strip, in which each begins at an even place, so that it keeps its
    # winding. _RESTART fills the gaps, and triangles that use it are dropped afterwards.
    joined = np.insert(strips.corners, strips.sizes.cumsum(), _RESTART)
    restarts = np.flatnonzero(joined == _RESTART)
    is_odd = np.diff(restarts, prepend=-1) % 2 == 1
    joined = np.insert(joined, restarts[is_odd], _RESTART)
    triangles = strip_triangles(joined)
    # These strips are OpenGL's, whose every other triangle begins at its middle vertex.
    triangles[1::2] = np.roll(triangles[1::2], 1, axis=1)

    # A repeated vertex only joins two strips.
    a, b, c = triangles.T
    is_real = (triangles != _RESTART).all(axis=1) & (a != b) & (b != c) & (a != c)
    if not is_real.any():
        raise DataError("the mesh has no surface area: no strip has three corners")
    return triangles[is_real]
