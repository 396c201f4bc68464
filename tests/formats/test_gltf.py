import gc
import math
import pickle
import sys
import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
import trimesh
from helpers import area_of, write
from scenes import HALVES, SQUARE, Gltf, encoded

from modelnet_tool import DataError, UsageError, read_mesh
from modelnet_tool.formats.files import read_shape
from modelnet_tool.formats.meshes.transforms import cos_sin
from modelnet_tool.model.notes import Note

QUARTER_ABOUT_Z = [0, 0, 0.7071, 0.7071]


def read(gltf):
    return read_shape(write("m.glb", gltf.glb()))


def assert_bounds(mesh, low, high):
    np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], [low, high], atol=1e-6)


def facing(mesh):
    """The z of each triangle's normal."""
    return trimesh.triangles.normals(mesh.vertices[mesh.triangles])[0][:, 2].tolist()


def test_buffers_may_be_inside_embedded_or_beside():
    gltf = Gltf()
    write("a/my data.BIN", gltf.data)
    files = {
        "m.glb": gltf.glb() + b"\n",
        "m.gltf": gltf.text(),
        "n.gltf": gltf.text("my%20data.bin"),
    }
    for name, content in files.items():
        mesh = read_mesh(write(f"a/{name}", content))
        assert mesh.vertices[mesh.triangles.ravel()].tolist() == SQUARE[HALVES].tolist()


def test_a_node_scales_then_turns_then_shifts_inside_its_parent():
    gltf = Gltf()
    gltf.node |= {"scale": [2, 3, 1], "rotation": QUARTER_ABOUT_Z, "translation": [10, 0, 0]}
    matrix = [2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]
    gltf.json["scenes"] = [
        {"nodes": [0]},
        {"nodes": [gltf.add("nodes", matrix=matrix, children=[0])]},
    ]
    gltf.json["scene"] = 1
    assert_bounds(read(gltf), [14, 0, 5], [20, 2, 5])


def test_nodes_nest_to_any_depth():
    gltf = Gltf()
    for child in range(5000):
        top = gltf.add("nodes", children=[child], translation=[1, 0, 0])
    gltf.json["scenes"][0]["nodes"] = [top]
    assert_bounds(read(gltf), [5000, 0, 0], [5001, 1, 0])


def test_a_mirror_keeps_faces_outward():
    gltf = Gltf()
    gltf.show(mesh=0, scale=[-1, 1, 1])
    gltf.show(mesh=0, scale=[1, 1, -1])
    assert facing(read(gltf)) == [1, 1, 1, 1, -1, -1]


@pytest.mark.parametrize(("mode", "corners"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_are_wound_alike(mode, corners):
    gltf = Gltf()
    gltf.primitive |= {"mode": mode, "indices": gltf.array(corners, "u1")}
    assert facing(read(gltf)) == [1, 1] and area_of(read(gltf)) == 1


def test_sparse_quantised_and_interleaved_accessors():
    assert area_of(read(Gltf().sparse())) == 2
    gltf = Gltf()
    stored = np.c_[SQUARE * [127, -128, 0], [99] * 4].astype("i1")
    view = gltf.view(stored.tobytes(), byteStride=4)
    gltf.attributes["POSITION"] = gltf.array(stored[:, :3], bufferView=view, normalized=True)
    assert_bounds(read(gltf), [0, -1, 0], [1, 0, 0])


def test_a_nodes_morph_weights_overrule_its_meshs():
    gltf = Gltf().morph()
    gltf.show(mesh=0, weights=[2])
    assert area_of(read(gltf)) == 4 + 9


def test_joints_alone_place_a_skin():
    bind = trimesh.transformations.translation_matrix([0, 0, -1])
    joints = [{"translation": [0, 0, 1]}, {"translation": [0, 4, 1]}]
    gltf = Gltf().skin([(1, 0), (1, 0), (0.5, 0.5), (0, 1)], [bind, bind], joints)
    gltf.node["scale"] = [7, 7, 7]
    assert read(gltf).vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 3, 0], [0, 5, 0]]
    mirrored = Gltf().skin([(1, 0)] * 4, joints=[{"scale": [-1, 1, 1]}, {}])
    assert facing(read(mirrored)) == [1, 1]


def test_instances_are_placed_inside_their_node():
    gltf = Gltf().instances(TRANSLATION=[[0, 0, 0], [5, 0, 0]], SCALE=[[1, 1, 1], [-2, 1, 1]])
    gltf.node["scale"] = [10, 1, 1]
    assert_bounds(mesh := read(gltf), [0, 0, 0], [50, 1, 0])
    assert area_of(mesh) == 30 and facing(mesh) == [1] * 4


def test_a_hidden_node_hides_its_children():
    gltf = Gltf()
    hidden = {"KHR_node_visibility": {"visible": False}}
    gltf.show(mesh=0, extensions=hidden, children=[gltf.add("nodes", mesh=0)])
    assert area_of(read(gltf)) == 1


@pytest.mark.parametrize(("codec", "package"), [("draco", "DracoPy"), ("meshopt", "meshopt")])
def test_compressed_meshes_need_their_decoder(codec, package, monkeypatch):
    gltf = getattr(Gltf(), codec)()
    assert area_of(read(gltf)) == pytest.approx(1)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UsageError, match=f"pip install {package}"):
        read(gltf)


def test_points_alone_are_a_cloud_and_beside_faces_are_counted():
    gltf = Gltf()
    attributes = {
        "POSITION": gltf.array(SQUARE + 1),
        "NORMAL": gltf.array([[0.6, 0.8, 0]] * 4),
        "COLOR_0": gltf.array([[1, 0.5, 0]] * 4),
    }
    points = gltf.add("meshes", primitives=[{"mode": 0, "attributes": attributes}])
    gltf.show(mesh=points, scale=[-3, 4, 1])
    assert read(gltf).notes == {"loose_points": 4}
    gltf.primitive["mode"] = 1
    cloud = read(gltf)
    assert cloud.points.tolist() == ((SQUARE + 1) * [-3, 4, 1]).tolist()
    np.testing.assert_allclose(cloud.normals, [[-(0.5**0.5), 0.5**0.5, 0]] * 4, atol=1e-6)
    assert cloud.colors.tolist() == [[255, 188, 0]] * 4


def test_what_is_never_used_spoils_nothing():
    gltf = Gltf()
    gltf.attributes |= {"POSITION": gltf.array([*SQUARE, [np.nan] * 3]), "NORMAL": 99}
    gltf.primitive["material"] = 99
    gltf.json["extensionsRequired"] = ["KHR_materials_new", "KHR_lights_punctual", "ACME_idle"]
    assert area_of(mesh := read(gltf)) == 1 and len(mesh.vertices) == 4
    assert mesh.details.paint().lost == ("material_99",)


def test_nodes_and_materials_are_parts():
    gltf = Gltf().instances(TRANSLATION=[[0, 0, 0], [0, 0, 1]])
    gltf.node["name"] = "seat"
    painted = {**gltf.primitive, "material": gltf.add("materials", name="oak")}
    gltf.show(name="leg", mesh=gltf.add("meshes", primitives=[painted]))
    details = pickle.loads(pickle.dumps(read(gltf))).details
    for kind, names in {"group": ("seat", "leg"), "material": ("default", "oak")}.items():
        parts = details.parts(kind)
        assert (parts.labels.tolist(), parts.names) == ([0, 0, 0, 0, 1, 1], names)
    assert details.parts("label") is None and read(Gltf()).details.parts("material") is None


@pytest.mark.parametrize(
    ("names", "part"),
    [
        ([None, None, "leg", "chair"], "leg"),
        (["Object_4", "node_3", "leg", "chair"], "leg"),
        (["foot", "leg"], "foot"),
        (["Object_4", "Objection"], "Objection"),
        (["Object_4", "RootNode", "chair.obj.cleaner.gles", "Sketchfab_model"], "Object_4"),
        ([None, None], "node_0"),
    ],
)
def test_a_part_takes_the_nearest_name_that_is_not_made_up(names, part):
    gltf = Gltf()
    gltf.json["meshes"][0]["name"] = names[0] and "Object_0"
    gltf.node["name"] = names[0]
    for child, name in enumerate(names[1:]):
        gltf.json["scenes"][0]["nodes"] = [gltf.add("nodes", name=name, children=[child])]
    assert read(gltf).details.parts("group").names == (part,)


def test_a_few_faces_that_are_not_finite_are_left_out():
    gltf = Gltf()
    gltf.attributes["POSITION"] = gltf.array([*SQUARE, [np.nan] * 3])
    gltf.primitive["indices"] = gltf.array([*np.tile(HALVES, 500), 0, 1, 4], "u2")
    assert area_of(mesh := read(gltf)) == 500 and mesh.notes == {Note.NOT_FINITE_FACES: 1}


# 80 million, as Draco writes it.
MANY = b"\x80\xe8\x92\x26"


@pytest.mark.parametrize(
    "header",
    [
        b"\1\1\0\0\0" + MANY + MANY,
        b"\1\0\0\0\2" + MANY,
        b"\0\0\0\0" + (80_000_000).to_bytes(4, "little"),
        b"\1\1\0\x80" + b"\0\1\1k\1v\1\1n\0\0" + b"\0\4" + MANY,
    ],
    ids=["edgebreaker", "sequential", "points", "metadata"],
)
def test_draco_data_that_claims_too_much_is_refused_undecoded(header, monkeypatch):
    gltf = Gltf().draco()
    packed = gltf.primitive["extensions"]["KHR_draco_mesh_compression"]
    packed["bufferView"] = gltf.view(b"DRACO\2\2" + header + bytes(40))
    monkeypatch.setattr("DracoPy.decode", Mock(side_effect=MemoryError))
    with pytest.raises(DataError, match=r"claims .*80,000,000"):
        read(gltf)


def test_a_lack_of_memory_is_not_taken_for_damaged_draco_data(monkeypatch):
    gltf = Gltf().draco()
    monkeypatch.setattr("DracoPy.decode", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        read(gltf)


def use_vendors_extension(gltf):
    gltf.json["extensionsRequired"], gltf.node["extensions"] = ["ACME_bend"], {"ACME_bend": {}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda g: g.json.update(asset={"version": "1.0"}), "glTF 1"),
        (lambda g: g.json.update(extensionsRequired=["EXT_new"]), "extension EXT_new"),
        (use_vendors_extension, "extension ACME_bend"),
        (lambda g: g.json.update(buffers=[{"uri": "gone.bin"}]), "gone.bin"),
        (lambda g: g.node.update(children=[0]), "contains itself"),
        (lambda g: g.node.update(mesh=-1), r"meshes\[-1\]"),
        (lambda g: g.node.update(scale="big"), "wrong type"),
        (lambda g: g.node.update(scale=[math.inf, 1, 1]), "finite"),
        (lambda g: g.primitive.update(indices=g.array([0, 1, 4], "u1")), "vertex 4"),
        (lambda g: g.primitive.update(mode=1), "no faces"),
        (lambda g: g.json["accessors"][0].update(count=5), "don't fit"),
        (lambda g: g.json["bufferViews"][0].update(byteLength=999), "truncated"),
        (lambda g: g.skin([(0, 1)] * 4, joints=[{}]), "joint 1"),
    ],
)
def test_a_refusal_names_the_cause(change, cause):
    change(gltf := Gltf())
    with pytest.raises(DataError, match=cause):
        read(gltf)


def test_a_cut_file_is_called_truncated():
    for name, content in {"m.glb": Gltf().glb(), "m.gltf": Gltf().text()}.items():
        with pytest.raises(DataError, match="truncated"):
            read_mesh(write(name, content[:-30]))


def test_too_many_instances_are_refused_before_they_are_made():
    gltf = Gltf().instances(TRANSLATION=np.zeros((10_000, 3), "f4"))
    gltf.primitive["indices"] = gltf.array(np.tile(HALVES, 5001))
    path = write("m.glb", gltf.glb())
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="100 million triangles"):
            read_mesh(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_primitives_that_share_their_vertices_take_only_their_own():
    gltf = Gltf()
    gltf.attributes["POSITION"] = gltf.array(np.tile(SQUARE, (1000, 1)))
    gltf.json["meshes"][0]["primitives"] *= 50
    assert len(read(gltf).vertices) == 200


def test_a_mesh_is_freed_without_the_garbage_collector():
    path = write("m.glb", Gltf().skin([(1, 0)] * 4).texture(encoded([[1]])).glb())
    read_mesh(path).details.paint()
    gc.collect()
    gc.disable()
    try:
        read_mesh(path).details.paint()
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_cos_sin_is_accurate_and_exact_at_right_angles():
    for turns in np.linspace(-2, 2, 101).tolist():
        right = math.cos(turns * math.tau), math.sin(turns * math.tau)
        assert cos_sin(turns) == pytest.approx(right, abs=3e-15)
    assert cos_sin(-0.25) == (0, -1)
