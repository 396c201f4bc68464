import pickle

import numpy as np
import pytest
from helpers import area_of, write
from scenes import HALVES, SQUARE, Gltf, encoded

from modelnet_tool import DataError, Mesh, read_mesh
from modelnet_tool.geometry.surface import Surface
from modelnet_tool.model.joining import join_meshes
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.face_labels import parts_by_color, point_parts
from modelnet_tool.recipe.painting import point_colors
from modelnet_tool.recipe.transparency import without_clear_faces

TRIANGLES = HALVES.reshape(2, 3)


def obj_square(z, material="Kd 0.2 0.4 0.6"):
    write(f"{z}/m.mtl", f"newmtl a\n{material}\n")
    vertices = "".join(f"v {x} {y} {z}\nvt {x} {y}\n" for x, y, _ in SQUARE)
    return read_mesh(write(f"{z}/m.obj", f"mtllib m.mtl\n{vertices}usemtl a\nf 1/1 2/2 3/3 4/4\n"))


def gltf_square(z, gltf):
    gltf.node["translation"] = [0, 0, z]
    return read_mesh(write(f"{z}/m.glb", gltf.glb()))


def test_faces_and_parts_are_counted_through_the_files():
    plain = Mesh(np.add(SQUARE, [0, 0, 1]), TRIANGLES).noting({Note.CLEAR_FACES: 2})
    files = [obj_square(0), plain, obj_square(2).noting({Note.CLEAR_FACES: 1})]
    mesh = join_meshes(files, ["leg", "seat", "leg"])
    assert area_of(mesh) == 3 and mesh.face_ids.tolist() == [0, 0, 1, 2, 3, 3]
    assert mesh.polygons.sizes.tolist() == [4, 3, 3, 4]
    assert mesh.vertices[mesh.polygons.corners, 2].tolist() == [0] * 4 + [1] * 6 + [2] * 4
    assert mesh.notes == {Note.CLEAR_FACES: 3} and mesh.history == files[0].history
    for kind, names in {"label": ("leg", "seat"), "material": ("a", "default")}.items():
        parts = mesh.details.parts(kind)
        assert (parts.labels.tolist(), parts.names) == ([0, 0, 1, 1, 0, 0], names)


def test_each_file_keeps_its_colours_whatever_their_kind_and_names():
    write("0/t.png", encoded([[[255, 0, 0]]])), write("1/t.png", encoded([[[0, 188, 255]]]))
    files = [
        obj_square(0, "Kd 0 0 0\nmap_Kd t.png"),
        gltf_square(1, Gltf().texture("t.png", factor=[1, 1, 0.5, 1])),
        obj_square(2),
        Mesh(np.add(SQUARE, [0, 0, 3]), TRIANGLES),
        Mesh(np.add(SQUARE, [0, 0, 4]), TRIANGLES, colors=[[7, 8, 9]] * 4),
    ]
    mesh = pickle.loads(pickle.dumps(join_meshes(files, "abcde")))
    samples = Surface(mesh).draw(200, 0)
    colors, notes = point_colors(mesh, samples, np.tile(np.float32([0, 0, 1]), (200, 1)))
    right = np.array([[255, 0, 0], [0, 188, 188], [51, 102, 153], [102] * 3, [7, 8, 9]])
    assert (colors == right[samples.points[:, 2].astype(int)]).all() and notes == {}


def test_each_file_keeps_its_alpha():
    files = [obj_square(0)]
    for z, alphas in ((1, [0, 255]), (2, [255, 0])):
        write(f"{z}/t.png", encoded([[[9, 9, 9, alpha] for alpha in alphas]]))
        gltf = Gltf().texture("t.png")
        gltf.json["materials"][0]["alphaMode"] = "MASK"
        files.append(gltf_square(z, gltf))
    mesh, opaque = without_clear_faces(join_meshes(files, "abc"))
    samples = Surface(mesh).draw(200, 0)
    x, _, z = samples.points.T
    assert (opaque(samples) == np.choose(z.astype(int), [True, x > 0.5, x < 0.5])).all()


def test_face_and_material_colours_are_parts_named_in_srgb():
    gltf = Gltf()
    model = {"baseColorFactor": [0.5, 0, 1, 1]}
    gltf.primitive["material"] = gltf.add("materials", pbrMetallicRoughness=model)
    faces = Mesh(SQUARE, TRIANGLES, colors=[[200, 30, 40], [51, 102, 153]])
    files = [faces, obj_square(1), gltf_square(2, gltf), Mesh(SQUARE, TRIANGLES)]
    parts = parts_by_color(join_meshes(files, "abcd"))
    names = [parts.names[label] for label in parts.labels]
    assert names == ["#c81e28"] + ["#336699"] * 3 + ["#bc00ff"] * 2 + ["#666666"] * 2
    assert parts_by_color(files[3]) is None


def test_vertex_colours_are_parts_of_the_nearest_vertex():
    colors = [[255, 0, 0], [0, 0, 255], [0, 0, 255], [255, 0, 0], [1, 2, 3]]
    mesh = Mesh([*SQUARE, [9, 9, 9]], TRIANGLES, colors=colors)
    parts = parts_by_color(mesh)
    assert parts.on_vertices and parts.names == ("#0000ff", "#ff0000")
    samples = Surface(mesh).draw(200, 0)
    assert (point_parts(parts, mesh, samples) == (samples.points[:, 0] < 0.5)).all()


def test_textured_faces_have_no_part_by_colour():
    with pytest.raises(DataError, match="textured faces"):
        parts_by_color(obj_square(0, "Kd 1 0 0\nmap_Kd t.png"))
