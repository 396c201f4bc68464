"""Each recipe for shapes, run as it is written, makes what it says."""

import json
import pickle
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from helpers import ROOT, lump, off_text, read_with_pypcd4, rows_text, run, write
from manual import (
    blocks,
    box,
    make_modelnet,
    page,
    part_names,
    read_json,
    recipe,
    run_commands,
    run_python,
    source_points,
    split_sizes,
)

from modelnet_tool import load_split, read_cloud

# The length of each of these, which are 2 wide and 3 deep, and stand on z.
HARDWARE = {"bolt/m4": 20, "bolt/m8": 40, "bolt/m9": 60, "nut/n1": 5, "nut/n2": 6, "nut/n3": 7}
RED, BLUE = (255, 0, 0), (0, 0, 255)
ONE_OF_EACH = {"train": 1, "test": 1, "val": 1}


@pytest.fixture
def hardware():
    for name, length in HARDWARE.items():
        data = box((2, 3, length), (100, 200, 300)).export(file_type="stl")
        write(f"my_meshes/{name}.stl", data)
        write(f"all_parts/{Path(name).name}.stl", data)


def lamp(height):
    """A GLB that stands on y: a blue stand up to y = 0, and a red shade above y = 1."""
    stand, shade = box((1, height, 1), (0, -height / 2, 0)), box((2, 1, 2), (0, 1.5, 0))
    stand.visual.vertex_colors, shade.visual.vertex_colors = BLUE, RED
    return trimesh.Scene({"stand": stand, "shade": shade}).export(file_type="glb")


@pytest.fixture
def models():
    for height in (5, 6, 7):
        write(f"models/lamp/l{height}.glb", lamp(height))


def jaw(width):
    """A mesh that stands on z, and a label for each face: 1 above z = 0, and 0 below."""
    mesh = box((width, 1, 1), (0, 0, -2)) + box((width, 1, 1), (0, 0, 2))
    return mesh, (mesh.triangles_center[:, 2] > 0).astype(int)


@pytest.fixture
def jaws():
    for width in (1, 2, 3):
        mesh, labels = jaw(width)
        write(f"jaws/meshes/00{width}.ply", mesh.export(file_type="ply"))
        write(f"jaws/labels/00{width}.txt", rows_text(labels[:, None]))


def longest_axes(points):
    return set(np.ptp(points, axis=1).argmax(axis=1))


def assert_parts_go_by_height(out, lower, upper):
    """In each split, points below y = 0.5 have one part, and those above have the other."""
    assert split_sizes(out) == ONE_OF_EACH
    for split in ONE_OF_EACH:
        arrays = load_split(out, split)
        expected = np.where(source_points(arrays)[..., 1] > 0.5, upper, lower)
        assert np.array_equal(part_names(out)[arrays["pid"]], expected)


def test_every_recipe_has_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/api/test_*recipes.py"))
    for title in re.findall(r"^### (.*)", page("docs/recipes.md"), re.MULTILINE):
        assert f'recipe("{title}")' in tests


def test_modelnet_gives_shards_and_text_with_a_cache():
    make_modelnet()
    run_commands(recipe("ModelNet40"))
    for split, count in (("train", 4), ("test", 2)):
        (shard,) = Path(f"data/modelnet40_ply_hdf5_2048/{split}_files.txt").read_text().split()
        with h5py.File(shard) as file:
            assert file["data"].shape == (count, 2048, 3) and longest_axes(file["data"][:]) == {1}
        cache = Path(f"data/modelnet40_normal_resampled/modelnet40_{split}_8192pts_fps.dat")
        clouds, labels = pickle.loads(cache.read_bytes())
        assert np.shape(clouds) == (count, 8192, 6) and set(np.ravel(labels)) == {0, 1}
    assert "chair" in Path("sheet.html").read_text("utf-8")


def test_own_meshes_get_their_classes_from_folders_or_a_table(hardware):
    write("labels.csv", "class,name\n" + "\n".join(HARDWARE).replace("/", ","))
    run_commands(recipe("Your own meshes"))
    for out in ("data/mine", "data/labelled"):
        assert split_sizes(out) == {"train": 4, "test": 2}
        test = load_split(out, "test", names=True)
        assert set(test["class_name"]) == {"bolt", "nut"} and longest_axes(test["data"]) == {1}
        for class_name, name in zip(test["class_name"], test["name"], strict=True):
            assert f"{class_name}/{name}" in HARDWARE


def test_own_scans_keep_their_colours_and_skip_the_intensity():
    for seed in range(2):
        points = np.random.default_rng(seed).uniform(-1, 1, (2100, 3)) * [1, 1, 5]
        colors = np.where(points[:, 2:] > 0, RED, BLUE)
        write(f"my_scans/pole/{seed}.txt", rows_text(np.c_[points, np.full(2100, 77), colors]))
    run_commands(recipe("Your own scans of objects"))
    test = load_split("data/scans", "test")
    assert np.array_equal(test["color"], np.where(source_points(test)[..., 1:2] > 0, RED, BLUE))


def test_cad_parts_are_centred_and_keep_their_sizes(hardware):
    run_commands(recipe("CAD parts that keep their size"))
    train = load_split("data/sized", names=True)
    for row, points in enumerate(train["data"]):
        length = HARDWARE[f"{train['class_name'][row]}/{train['name'][row]}"]
        assert np.allclose(np.ptp(points, axis=0) * 50, (2, length, 3), atol=0.01)
        assert np.allclose(points.mean(axis=0), 0, atol=1e-5)


def test_captions_and_measurements_stay_with_their_shapes(hardware):
    text = recipe("Captions or measurements")
    write("facts.csv", *blocks(text, "csv"))
    run_commands(text)
    names = run_python(text)
    lengths = np.ptp(source_points(names["train"])[..., 1], axis=1).round()
    found = set(zip(lengths, names["masses"], names["captions"], strict=True))
    assert found == {(20, 1.9, "a short bolt"), (40, 15.2, "a long, thick bolt")}


def test_two_sources_share_their_classes_and_both_stand_upright(hardware):
    shutil.copytree("my_meshes", "both/cad")
    write("both/web/bolt/w1.glb", lamp(5))
    write("both/web/lamp/w2.glb", lamp(6))
    run_commands(recipe("Two sources as one"))
    splits = [load_split("data/both", split, names=True) for split in ("train", "test")]
    classes = np.concatenate([split["class_name"] for split in splits])
    assert sorted(classes) == ["bolt"] * 4 + ["lamp"] + ["nut"] * 3
    assert longest_axes(np.concatenate([split["data"] for split in splits])) == {1}


def test_the_training_copy_of_a_test_shape_is_left_out():
    make_modelnet()
    vertices, faces = lump([0, 2])
    write("meshes/chair/train/copy.off", off_text(3 * vertices + 7, faces))
    shutil.make_archive("ModelNet40", "zip", "meshes")
    run_commands(recipe("A training set without twins"))
    assert split_sizes("data/no_twins") == {"train": 4, "test": 2}
    assert "copy" not in load_split("data/no_twins", names=True)["name"]


def test_a_smaller_pack_has_fewer_points_and_classes_and_a_row_comes_out():
    make_modelnet()
    write("meshes/bed/train/bed_0000.off", off_text(*lump(9)))
    run("pack", "meshes", "data/modelnet40_ply_hdf5_2048")
    run_commands(recipe("A smaller pack"))
    assert load_split("data/small")["data"].shape == (4, 512, 3)
    assert Path("data/small/shape_names.txt").read_text().split() == ["chair", "table"]
    assert np.allclose(read_cloud("row.ply").points, load_split("data/small", "test")["data"][1])


def test_named_parts_fill_every_list_that_the_trainers_open(models):
    run_commands(recipe("Parts named in the mesh"))
    for out in ("data/parts", "data/parts_text"):
        assert_parts_go_by_height(out, "stand", "shade")
    for split in ONE_OF_EACH:
        shards = Path(f"data/parts/{split}_hdf5_file_list.txt").read_text().split()
        assert shards == [path.name for path in Path("data/parts").glob(f"*{split}*.h5")] != []
        assert read_json(f"data/parts_text/train_test_split/shuffled_{split}_file_list.json")


def test_labels_beside_meshes_become_parts(jaws):
    run_commands(recipe("Labels beside meshes"))
    assert_parts_go_by_height("data/jaws", "0", "1")


def test_each_file_becomes_a_part():
    for width in (1, 2, 3):
        centres = {"leg_1": (-5, -1, 0), "leg_2": (5, -1, 0), "seat_1": (0, 2, 0)}
        for name, centre in centres.items():
            piece = box((width, 1, 1), centre)
            write(f"assemblies/chair/17{width}/{name}.obj", piece.export(file_type="obj"))
    run_commands(recipe("A file for each part"))
    assert_parts_go_by_height("data/assemblies", "leg", "seat")


def test_a_format_of_ones_own_is_packed_with_its_parts():
    for width in (1, 2, 3):
        mesh, labels = jaw(width)
        content = {"vertices": mesh.vertices.tolist(), "triangles": mesh.faces.tolist()}
        content["teeth"] = [("gum", "molar")[label] for label in labels]
        write(f"exports/{width}.json", json.dumps(content))
    run_python(recipe("A format of your own"))
    assert_parts_go_by_height("data/teeth", "gum", "molar")


def test_right_predictions_give_the_mesh_its_own_labels_back(jaws):
    run_commands(recipe("Labels beside meshes"))
    test = load_split("data/jaws", "test", names=True)
    np.save("predicted.npy", test["pid"])
    run_python(recipe("Predictions put back on the mesh"))
    (name,) = test["name"]
    assert np.array_equal(
        np.loadtxt(f"{name}_predicted.txt"), np.loadtxt(f"jaws/labels/{name}.txt")
    )


def test_points_get_the_colours_of_the_model(models):
    run_commands(recipe("Coloured points"))
    test = load_split("data/coloured", "test")
    assert np.array_equal(test["color"], np.where(source_points(test)[..., 1:2] > 0.5, RED, BLUE))


def shapenet():
    """Two models of two classes, which stand on y and point along -z. Gives each class's names."""
    names = {"02691156": ["a1", "a2"], "03001627": ["c1", "c2"]}
    arrow = box((1, 1, 9), (0, 0, 0)) + box((3, 3, 1), (0, 0, -4))
    for synset, own in names.items():
        for name in own:
            path = f"ShapeNetCore.v2/{synset}/{name}/models/model_normalized.obj"
            write(path, arrow.export(file_type="obj"))
    return names


def test_shapenet55_follows_the_official_lists():
    shapenet()
    lists = {"train": ["02691156-a2.npy", "03001627-c1.npy"], "test": ["02691156-a1.npy"]}
    for split, names in lists.items():
        write(f"ShapeNet-55/{split}.txt", "\n".join(names))
    run_commands(recipe("ShapeNet55"))
    for split, names in lists.items():
        assert Path(f"data/ShapeNet55/{split}.txt").read_text().split() == names
        clouds = np.array([np.load(f"data/ShapeNet55/shapenet_pc/{name}") for name in names])
        assert clouds.shape[1:] == (8192, 3) and longest_axes(clouds) == {2}
    assert read_json("data/ShapeNet55/manifest.json")["settings"]["method"] == "area"


def read_pcd(path):
    return read_with_pypcd4(path).numpy(("x", "y", "z"))


def test_scans_lie_on_their_complete_shapes_and_the_official_splits_are_kept(hardware):
    official = [
        {"taxonomy_id": synset, "taxonomy_name": f"kind{synset}"}
        | {"train": [second], "val": [], "test": [first]}
        for synset, (first, second) in shapenet().items()
    ]
    write("PCN.json", json.dumps(official))
    run_commands(recipe("Whole shapes and partial scans"))

    for category in read_json("data/PCN/PCN.json"):
        for split, views in (("train", 8), ("val", 1), ("test", 1)):
            (name,) = category[split]
            shape = f"{category['taxonomy_id']}/{name}"
            complete = read_pcd(f"data/PCN/{split}/complete/{shape}.pcd")
            scans = list(Path(f"data/PCN/{split}/partial/{shape}").iterdir())
            assert len(complete) == 16384 and len(scans) == views
            # Each shape is a box about the origin, so its surface is where this is 1.
            reach = np.abs(read_pcd(scans[-1]) / complete.max(axis=0)).max(axis=1)
            assert np.allclose(reach, 1, atol=0.01)
    assert set(read_json("data/PCN/shapenet_synset_dict.json")) == {"bolt", "nut"}

    assert read_json("data/ShapeNetPCN/PCN.json") == official
    arrow = read_pcd("data/ShapeNetPCN/test/complete/02691156/a1.pcd")
    assert arrow[arrow[:, 1].argmax(), 0] > 0.3


def test_partnets_files_get_the_names_of_their_leaves():
    leaves = [{"name": "top", "objs": ["new-1"]}, {"name": "leg", "objs": ["new-2", "new-3"]}]
    tree = [{"name": "table", "children": [leaves[0], {"name": "base", "children": leaves[1:]}]}]
    for shape in range(3):
        write(f"partnet/{shape}/result_after_merging.json", json.dumps(tree))
        for number in range(1, 5):
            piece = box((1, 1, 1), (0, 2 * number, 0))
            write(f"partnet/{shape}/objs/new-{number}.obj", piece.export(file_type="obj"))
    run_python(recipe("PartNet"))
    run_commands(recipe("PartNet"))
    assert split_sizes("data/partnet") == ONE_OF_EACH
    train = load_split("data/partnet")
    numbers = np.rint(source_points(train)[0, :, 1] / 2)
    names = part_names("data/partnet")[train["pid"][0]]
    assert set(zip(numbers, names, strict=True)) == {(1, "top"), (2, "leg"), (3, "leg")}
