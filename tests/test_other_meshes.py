import json
import shutil
import struct

import numpy as np
import pytest
import trimesh
from helpers import area_of, lump, off_text, report, run, write

from modelnet_tool import DataError, load_split, pack, read_mesh

# A hook of area 10, which a fan from its first corner covers as 19.
HOOK = "4 0 0\n4 4 0\n3 4 0\n3 1 0\n1 1 0\n1 4 0\n0 4 0\n0 0 0\n"
L_OBJ = "".join(f"v {line}\n" for line in HOOK.splitlines()) + "f 1 2 3 4 5 6 7 8\n"
PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex 8\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
)
L_PLY = f"{PLY_HEADER}{HOOK}8 0 1 2 3 4 5 6 7\n"


def solid():
    return trimesh.Trimesh(*lump(0), process=False)


def test_obj_in_all_its_forms_keeps_the_order_of_faces():
    text = (
        "mtllib missing.mtl\no thing\nv 0 0 0 1 0 0\nv 1 0 0\n  v\t0 1 0 1.0\nvn 0 0 1\nvt 0 0\n"
        "usemtl a\nf 1/1/1 2/1/1 3/1/1\nusemtl b\nf -1//1 -2//1 -3//1 # back\nl 1 2\n"
        "v 0 0 1\n# C:\\folder\\\nusemtl a\nf 1/1 2/1 \\\r\n -1/1\ns off\nf 2 3 4"
    )
    mesh = read_mesh(write("m.OBJ", text))
    assert mesh.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert mesh.triangles.tolist() == [[0, 1, 2], [2, 1, 0], [0, 1, 3], [1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "text"),
    [("m.obj", L_OBJ), ("m.ply", L_PLY), ("m.ply", L_PLY.replace("\n", "\r\n\r\n"))],
)
def test_a_concave_face_keeps_its_area(name, text):
    assert area_of(read_mesh(write(name, text))) == 10


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("m.obj", L_OBJ + "f 1 2 9\n", 10, "vertex 9"),
        ("m.obj", L_OBJ + "f 0 1 2\n", 10, "vertex 0"),
        ("m.obj", L_OBJ + "f -9 1 2\n", 10, "vertex -9"),
        ("m.obj", L_OBJ + "f 1 2", 10, "truncated"),
        ("m.obj", L_OBJ.replace("3 4 0", "3 4"), 3, "three coordinates"),
        ("m.obj", L_OBJ.replace("3 4 0", "3,5 4 0"), 3, "decimal comma"),
        ("m.obj", "v 0 0 0\n", 1, "no faces"),
        ("m.ply", PLY_HEADER + HOOK, 17, "truncated"),
        ("m.ply", L_PLY.replace("6 7\n", "6 7.5\n"), 18, "whole numbers"),
        ("m.ply", L_PLY[:-5], 18, "truncated"),
        ("m.ply", L_PLY + "3 0 1 2\n", 19, "counts"),
        ("m.ply", L_PLY.replace("6 7\n", "6 8\n"), None, "outside 0 to 7"),
        ("m.ply", L_PLY.replace("3 4 0", "3 nan 0"), 12, "finite"),
    ],
)
def test_bad_obj_and_ply_are_refused(name, text, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_mesh(write(name, text))
    assert caught.value.line == line


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "ply", "glb"])
def test_trimesh_formats_are_read_whole_or_refused(kind):
    data = solid().export(file_type=kind)
    mesh = read_mesh(write(f"m.{kind[:3]}", data))
    np.testing.assert_allclose(mesh.vertices[mesh.triangles], solid().triangles, rtol=1e-6)
    with pytest.raises(DataError, match="truncated"):
        read_mesh(write(f"m.{kind[:3]}", data[: len(data) * 3 // 4]))


def test_a_scene_is_placed_by_its_transforms():
    scene = trimesh.Scene()
    scene.add_geometry(solid(), geom_name="part")
    mirror = trimesh.transformations.translation_matrix([50, 0, 0]) @ np.diag([-2, 2, 2, 1])
    scene.graph.update("copy", matrix=mirror, geometry="part")
    mesh = read_mesh(write("m.glb", scene.export(file_type="glb")))
    np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], scene.bounds, 1e-6)
    volume = trimesh.Trimesh(mesh.vertices, mesh.triangles).volume
    assert volume == pytest.approx(9 * solid().volume, rel=1e-5)


def write_gltf(folder):
    for name, data in trimesh.exchange.gltf.export_gltf(solid()).items():
        write(f"{folder}/{name}", data)
    return f"{folder}/model.gltf"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.update(extensionsRequired=["KHR_draco_mesh_compression"]), "compression"),
        (lambda s: s["meshes"][0]["primitives"][0].update(mode=6), "fans"),
        (lambda s: s["accessors"][1].update(sparse={"count": 1}), "sparse"),
        (lambda s: s["buffers"][0].update(uri="../secret.bin"), "not in the source"),
    ],
)
def test_gltf_that_trimesh_would_misread_is_refused(change, cause):
    path = write_gltf("scene")
    assert area_of(read_mesh(path)) == pytest.approx(solid().area)
    with open(path) as stream:
        scene = json.load(stream)
    change(scene)
    with pytest.raises(DataError, match=cause):
        read_mesh(write(path, json.dumps(scene)))


def test_gltf_finds_its_buffers_in_a_zip():
    write_gltf("set/a/one")
    write_gltf("set/b/two")
    assert pack(shutil.make_archive("set", "zip", "set"), "out", points=8)["not_taken"] == 0
    assert load_split("out")["data"].shape == (2, 8, 3)


def test_binary_ply_with_mixed_faces_is_refused_even_when_its_length_fits():
    header = PLY_HEADER.replace("ascii", "binary_little_endian").replace("face 1", "face 3")
    faces = b"".join(struct.pack(f"<B{n}i", n, *range(n)) for n in (4, 3, 5))
    with pytest.raises(DataError, match="mixed sizes"):
        read_mesh(write("m.ply", header.encode() + np.array(HOOK.split(), "<f4").tobytes() + faces))


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "glb"])
def test_normalize_takes_a_mesh_and_writes_a_mesh(suffix):
    run("normalize", write("m.off", off_text(*lump(0))), f"unit.{suffix}")
    unit, centred = (
        trimesh.load_mesh(f"unit.{suffix}", process=False),
        solid().triangles - solid().centroid,
    )
    if suffix == "glb":
        centred = centred[..., [0, 2, 1]] * [1, 1, -1]
    np.testing.assert_allclose(
        unit.triangles, centred / np.linalg.norm(centred, axis=2).max(), atol=1e-6
    )


def test_normalize_keeps_a_meshs_polygons():
    run("normalize", write("m.obj", L_OBJ), "unit.off", "--center", "box")
    facts = report("inspect", "unit.off")
    assert facts["faces"] == 1 and facts["area"] == pytest.approx(10 / 8)
