"""Scenes for Pointcept: each point leads back to its row of the scan."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import contents, off_text, report, rows_text, run, write
from surveys import (
    SURVEY,
    as_pointcept_reads,
    label_names,
    scan,
    table_of,
    write_las,
    write_tiles,
)

from modelnet_tool import Cloud, Mesh, Shape, load_split, pack

LAYOUT = ("--layout", "pointcept")


def assert_leads_back(out, split, tiles):
    scenes = load_split(out, split, names=True)
    for row, name in enumerate(scenes["name"]):
        las, ids = tiles[name], scenes["pointId"][row]
        assert scenes["scale"][row] == 1
        assert np.abs(scenes["data"][row] + scenes["center"][row] - las.xyz[ids]).max() < 1e-3
        labels = label_names(out)[scenes["label"][row]].astype(int)
        assert (labels == las.classification[ids]).all()
        assert (scenes["color"][row][:, 1] == las.green[ids] >> 8).all()
    return scenes


def test_pointcept_reads_each_scene_with_all_its_arrays():
    tiles = write_tiles()
    summary = report("pack", "tiles", "out", *LAYOUT, "--colors", "--keep", "intensity")
    assert list(as_pointcept_reads("out", "test")) == ["c"]
    scenes = as_pointcept_reads("out", "train")
    assert list(scenes) == ["a", "b"]
    forms = {name: (values.dtype.name, values.shape) for name, values in scenes["a"].items()}
    assert forms == {
        "coord": ("float32", (3000, 3)),
        "color": ("uint8", (3000, 3)),
        "segment": ("int32", (3000,)),
        "strength": ("float32", (3000, 1)),
    }
    assert scenes["a"]["coord"].min(axis=0).tolist() == [0, 0, 0]
    assert np.allclose(scenes["a"]["strength"][:, 0] * 65535, tiles["a"].intensity)
    assert isinstance(assert_leads_back("out", "train", tiles)["data"], list)

    every = np.concatenate([las.classification for las in tiles.values()])
    counts = [(str(label), int((every == label).sum())) for label in (2, 5, 6)]
    assert [(part["name"], part["points"]) for part in summary["parts"]] == counts
    assert "colours were dropped" in run("pack", "tiles", "plain", *LAYOUT).output
    assert "color" not in as_pointcept_reads("plain", "train")["a"]


def test_blocks_share_out_the_first_point_of_each_voxel():
    tiles = write_tiles()
    run("pack", "tiles", "out", *LAYOUT, "--colors", "--voxel", 0.25, "--block", 1.6)
    blocks = assert_leads_back("out", "test", tiles)
    points = tiles["c"].xyz - tiles["c"].xyz.min(axis=0)
    _, firsts = np.unique(np.floor(points / 0.25), axis=0, return_index=True)
    assert sorted(np.concatenate(blocks["pointId"])) == sorted(firsts)
    folders = as_pointcept_reads("out", "test")
    assert list(folders) == ["c_0_0", "c_0_1", "c_1_0", "c_1_1"]
    for name, block in folders.items():
        middle = (np.array([int(name[2]), int(name[4])]) + 0.5) * 1.6
        assert np.abs(block["coord"][:, :2] - middle).max() < 0.8 + 1e-6


def test_ids_count_rows_that_were_withheld_or_removed():
    points, colors, labels = scan()
    withheld = np.arange(3000) % 7 == 0
    las = write_las("tiles/a.las", points, colors, labels, withheld)
    write("map.csv", "9,water\n6,roof\n5,-\n2,-1\n")
    run("pack", "tiles", "out", *LAYOUT, "--part-map", "map.csv")
    scene = load_split("out", "train")
    ids = scene["pointId"][0]
    assert ids.tolist() == np.flatnonzero(~withheld & (labels != 5)).tolist()
    assert np.abs(scene["data"][0] + scene["center"][0] - las.xyz[ids]).max() < 1e-3
    assert label_names("out").tolist() == ["water", "roof"]
    assert (scene["label"][0] == np.where(labels[ids] == 6, 1, -1)).all()


def test_a_label_that_only_withheld_points_have_gets_no_id():
    points, colors, labels = scan()
    write_las("tiles/a.las", points, colors, labels, labels == 5)
    run("pack", "tiles", "out", *LAYOUT)
    assert label_names("out").tolist() == ["2", "6"]


def test_a_scene_without_labels_has_none_and_a_class_begins_a_name():
    points, _, labels = scan(50)
    write("rooms/hall/one.txt", "x y z label\n" + rows_text(np.c_[points, labels]))
    write("rooms/office/one.txt", rows_text(points))
    run("pack", "rooms", "out", *LAYOUT)
    scenes = as_pointcept_reads("out", "train")
    assert list(scenes) == ["hall_one", "office_one"]
    assert (scenes["office_one"]["segment"] == -1).all()
    assert np.allclose(scenes["office_one"]["coord"], points - points.min(axis=0))


def test_a_far_reaching_scan_keeps_its_millimetres_in_blocks():
    along = np.linspace(0, 1, 500)
    points = np.stack([along * 2e5, np.sin(5 * along) * 9e4, along * 40], axis=1) + SURVEY
    shapes = [Shape("road", Cloud(points))]
    assert "float32 may move" in str(pack(shapes, "whole", layout="pointcept")["notes"])
    pack(shapes, "out", layout="pointcept", block=8000)
    blocks = load_split("out", "train")
    for data, center, ids in zip(blocks["data"], blocks["center"], blocks["pointId"], strict=True):
        assert np.abs(data + center - points[ids]).max() < 1e-3


def test_a_mesh_fills_its_voxels_and_a_points_id_is_its_face():
    box = trimesh.creation.box([2, 3, 4])
    write("rooms/box.off", off_text(box.vertices, box.faces))
    assert "--voxel 0.02" in run("pack", "rooms", "out", *LAYOUT, status=2).output
    run("pack", "rooms", "out", *LAYOUT, "--voxel", 0.1)
    scene = load_split("out", "train")
    points, faces = scene["data"][0] + scene["center"][0], scene["pointId"][0]
    nearest = trimesh.triangles.closest_point(box.triangles[faces], points)
    assert np.abs(nearest - points).max() < 1e-5
    assert np.allclose(scene["normal"][0], box.face_normals[faces])
    # Four points a square leave out e ** -4 of the voxels.
    assert len(points) == pytest.approx(box.area / 0.1**2, rel=0.06)
    assert (
        "can't apply to scenes"
        in run("pack", "rooms", "other", *LAYOUT, "--method", "fps", status=2).output
    )


def test_a_mesh_may_be_its_vertices_and_is_stood_on_z():
    sphere = trimesh.creation.icosphere(1)
    vertices = np.vstack([[9, 9, 9], sphere.vertices * [1, 5, 2]])
    _, colors, labels = scan(len(vertices))
    mesh = Mesh(vertices, sphere.faces + 1, parts=labels, colors=colors)
    options = {"layout": "pointcept", "method": "vertex", "colors": True, "axes": "x,y,z"}
    pack([Shape("room", mesh)], "out", **options)
    scene = load_split("out", "train")
    assert scene["pointId"][0].tolist() == list(range(1, len(vertices)))
    on_z = vertices[1:, [0, 2, 1]] * [1, -1, 1]
    assert np.allclose(scene["data"][0] + scene["center"][0], on_z, atol=1e-6)
    assert table_of("out")[0]["axes"] == "x,-z,y"
    assert (label_names("out")[scene["label"][0]].astype(int) == labels[1:]).all()
    assert (scene["color"][0] == colors[1:]).all()


def test_a_pack_of_a_pack_keeps_every_array_and_leads_to_the_first_source():
    tiles = write_tiles()
    run("pack", "tiles", "first", *LAYOUT, "--colors", "--keep", "intensity", "--voxel", 0.1)
    run("pack", "first", "second", *LAYOUT, "--block", 2)
    run("pack", "second", "third", *LAYOUT, "--voxel", 0.3)
    run("pack", "third", "rows", "--layout", "blocks", "--block", 4, "--points", 64)
    for out in ("second", "third"):
        scenes = assert_leads_back(out, "train", tiles)
        assert np.allclose(scenes["intensity"][0] * 65535, scenes["pointId"][0])
    rows = load_split("rows", "test")
    assert (
        np.abs(
            rows["data"][0, :, :3] + rows["center"][0] - tiles["c"].xyz[rows["pointId"][0]]
        ).max()
        < 1e-3
    )
    assert {row["source"] for row in table_of("rows")} == {
        "train/a.las",
        "train/b.las",
        "test/c.las",
    }


def test_a_normalised_tree_gets_its_size_back():
    tiles = write_tiles()
    run("normalize", "tiles", "tree")
    run("pack", "tree", "out", *LAYOUT, "--colors")
    assert_leads_back("out", "train", tiles)


def test_a_damaged_array_is_named():
    write_tiles()
    run("pack", "tiles", "out", *LAYOUT)
    np.save("out/train/b/segment.npy", np.zeros(7, np.int32))
    assert "b/segment.npy: its shape is (7,)" in run("pack", "out", "x", *LAYOUT, status=1).output


def test_replacing_leaves_no_folder_of_the_earlier_cut_and_points_out_strangers():
    write_tiles()
    run("pack", "tiles", "out", *LAYOUT, "--block", 1)
    before = contents("out")
    run("pack", "tiles", "out", *LAYOUT, "--block", 2, status=1)
    assert contents("out") == before
    Path("out/test/mine").mkdir()
    output = run("pack", "tiles", "out", *LAYOUT, "--block", 2, "--overwrite").output
    assert "loaders that glob will take: test/mine." in output
    shutil.rmtree("out/test/mine")
    assert list(as_pointcept_reads("out", "test")) == ["c_0_0", "c_1_0"]


@pytest.mark.parametrize(
    "option", ["--points 5", "--augment 1", "--center box", "--scale 2", "--surface visible"]
)
def test_options_that_cannot_apply_are_refused(option):
    write_tiles(count=10)
    output = run("pack", "tiles", "out", *LAYOUT, *option.split(), status=2).output
    assert f"{option.split()[0]} can't apply" in output


def test_a_field_may_not_take_the_file_of_the_labels():
    write("rooms/a.txt", "x y z segment\n0 0 0 1\n1 1 1 2\n")
    output = run("pack", "rooms", "out", *LAYOUT, "--keep", "segment", status=2).output
    assert "can't have a file of its own" in output
