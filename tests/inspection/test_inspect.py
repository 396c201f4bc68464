import base64
import json
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from helpers import lump, make_source, off_text, random_cloud, report, rows_text, run, write
from matplotlib.image import imread

from modelnet_tool import load_split, pack
from modelnet_tool.inspection.packs.measuring import batches_of
from modelnet_tool.shards.contents import contents_of
from modelnet_tool.shards.opening import open_shard

TRAIN, TEST = "out/ply_data_train0.h5", "out/ply_data_test0.h5"


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    pack(make_source(folder / "set", "ab", 17, 17), folder / "out", points=64, list_prefix="out")
    return folder / "out"


@pytest.fixture
def ours(good):
    return Path(shutil.copytree(good, "out"))


@pytest.fixture
def foreign(ours):
    """As the official set is: no manifest, center or scale, and someone else's prefix."""
    (ours / "manifest.json").unlink()
    for split, shard in (("train", TRAIN), ("test", TEST)):
        write(f"out/{split}_files.txt", f"PointNet/data/{Path(shard).name}\n")
        with h5py.File(shard, "a") as file:
            del file["center"], file["scale"]
    return ours


def edit(name, change, shard=TRAIN):
    with h5py.File(shard, "a") as file:
        values = change(file[name][:])
        del file[name]
        file[name] = values


def put(index, value):
    def change(values):
        values[index] = value
        return values

    return change


def take_rows(rows, shard=TRAIN):
    for name in ("data", "normal", "faceId", "label"):
        edit(name, lambda values: values[rows], shard)
    for path in Path("out").glob("*id2file.json"):
        path.unlink()


def labels(split):
    return load_split("out", split)["label"][:, 0]


PROBLEMS = {
    "is missing": lambda: Path(TEST).unlink(),
    "not listed": lambda: shutil.copy(TRAIN, "out/ply_data_train_old.h5"),
    "torn": lambda: write(TRAIN, Path(TRAIN).read_bytes()[:9000]),
    "shapes disagree: label": lambda: edit("label", lambda values: values[:-1]),
    "shapes disagree: normal": lambda: edit("normal", lambda values: values[:, :9]),
    "not finite, from row 3": lambda: edit("data", put((3, 5, 1), np.nan)),
    "label 2, but the list of classes": lambda: edit("label", put(4, 2)),
    "id2file says": lambda: edit("label", lambda values: 1 - values),
    "id2file names 1 shapes": lambda: write("out/ply_data_test_0_id2file.json", '["a/x"]'),
}
NOTES = {
    "under one batch": lambda: take_rows(slice(9)),
    "unusual type float64": lambda: edit("data", lambda values: values.astype(float)),
    "outside the unit sphere": lambda: edit("data", lambda values: values * 2),
    "don't touch": lambda: edit("data", lambda values: values * 0.95),
    "not in FPS order": lambda: edit("data", lambda values: values[:, ::-1]),
    "repeated points": lambda: edit("data", lambda values: values[:, [*range(63), 0]]),
    "zero padding": lambda: edit("data", put((2, slice(50, None)), 0)),
    "not of unit length": lambda: edit("normal", lambda values: values * 3),
    "twins across splits": lambda: edit("data", put(7, load_split("out")["data"][1]), TEST),
    "sorted by label": lambda: take_rows(labels("train").argsort()),
    "missing from test: b": lambda: take_rows(labels("test") == 0, TEST),
    "different axes": lambda: edit("data", lambda values: values[..., [0, 2, 1]], TEST),
}


def messages(found, kind):
    return " ".join(item["message"] for item in found[kind])


@pytest.mark.parametrize("fault", PROBLEMS)
def test_each_planted_problem_is_found(foreign, fault):
    assert report("inspect", "out")["problems"] == []
    PROBLEMS[fault]()
    assert fault in messages(report("inspect", "out", status=1), "problems")


@pytest.mark.parametrize("fault", NOTES)
def test_each_planted_oddity_is_noted(foreign, fault):
    assert fault not in messages(report("inspect", "out"), "notes")
    NOTES[fault]()
    assert fault in messages(report("inspect", "out"), "notes")


def test_a_changed_shard_or_a_damaged_manifest_is_a_problem(ours):
    edit("faceId", put((0, 0), 1))
    for path in ("out", TRAIN):
        assert "checksum" in messages(report("inspect", path, status=1), "problems")
    write("out/manifest.json", (ours / "manifest.json").read_text()[:-9])
    assert "damaged" in messages(report("inspect", "out", status=1), "problems")


def test_facts_of_a_pack_and_of_a_shard(ours):
    found = report("inspect", "out")
    assert (found["kind"], found["shapes"], found["classes"]) == ("pack", 68, {"a": 34, "b": 34})
    extent = np.ptp(load_split("out")["data"], axis=1).mean(axis=0)
    assert list(found["mean_extent"]["train"].values()) == pytest.approx(extent)
    found = report("inspect", TRAIN, "--row", 2)
    assert found["radius"] == pytest.approx({"min": 1, "max": 1})
    assert found["row"]["class"] == "ab"[labels("train")[2]]
    for name, values in load_split("out").items():
        numbers = {
            "min": values.min(),
            "max": values.max(),
            "mean": pytest.approx(values.mean(dtype=float)),
        }
        assert found["datasets"][name] == {
            "shape": list(values.shape),
            "dtype": values.dtype.name,
            **numbers,
        }
    assert "(34, 64, 3)" in run("inspect", TRAIN).stdout
    run("inspect", TRAIN, "--row", 34, status=2)


def test_facts_of_a_mesh():
    vertices = [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [0, 0, 0], [0, 0, 7]]
    faces = [[0, 1, 2], [1, 2, 4], [2, 1, 0], [0, 1, 1], [0, 1, 2, 3], [3, 2, 1, 0], [0, 1]]
    found = report("inspect", write("m.off", off_text(vertices, faces).replace("7 0", "7 5", 1)))
    expected = {"kind": "mesh", "vertices": 6, "faces": 7, "triangles": 8, "edges": 5, "area": 14}
    expected |= {"bounds": [[0, 0, 0], [2, 2, 7]], "zero_area_faces": 2, "repeated_faces": 1}
    expected |= {"back_to_back_faces": 2, "unused_vertices": 1, "problems": []}
    assert {name: found[name] for name in expected} == expected


def test_a_source_shows_its_bad_files_and_its_twins(source):
    write(
        source / "b/test/twin.off",
        (source / "a/train/a_0000.off").read_text().replace("\n", "\r\n"),
    )
    write(source / "c/train/bad.off", "OFF\n3 1 0\n0 0 x\n")
    found = report("inspect", source, status=1)
    assert found["classes_by_split"]["b"] == {"train": 4, "test": 3}
    assert [(p["path"], p["line"]) for p in found["problems"]] == [("source/c/train/bad.off", 3)]
    assert "across splits and classes: a/train/a_0000.off, b/test/twin.off" in messages(
        found, "notes"
    )
    assert found["sizes"]["faces"]["median"] == 80
    json.dumps(found, allow_nan=False)


def ink(path):
    return imread(path)[..., :3].std(axis=2) > 0.05


def test_a_mesh_is_drawn_upright_and_at_true_proportions():
    vertices = [[0, 0, 0], [1, 0, 0], [1, 0, 3], [0, 0, 3]]
    run("inspect", write("m.off", off_text(vertices, [range(4)])), "--plot", "p.png")
    front = np.array_split(ink("p.png"), 4, axis=1)[1]
    assert front.any(axis=1).sum() / front.any(axis=0).sum() == pytest.approx(3, rel=0.05)


def test_every_kind_is_drawn_whatever_its_names(ours):
    make_source("odd", ["$bad^{$", "椅子"], 1, 0)
    write("c.txt", rows_text(random_cloud()[:, :2]))
    for args in (["out"], [TRAIN], [TRAIN, "--row", 1], ["odd"], ["odd", "--row", 0], ["c.txt"]):
        run("inspect", *args, "--plot", "p.png")
        assert ink("p.png").mean() > 0.003
        Path("p.png").unlink()
    run("inspect", "c.txt", "--plot", "c.txt", status=2)


def test_a_fault_far_into_a_shard_is_given_its_own_row():
    data = np.ones((400, 2048, 3), "f4")
    data[390, 7] = np.nan
    with h5py.File("big.h5", "w") as file:
        file["data"], file["label"] = data, np.zeros((400, 1), "u1")
    assert "not finite, from row 390" in messages(report("inspect", "big.h5", status=1), "problems")


def test_a_correct_pack_gets_no_note(ours):
    assert report("inspect", "out")["notes"] == []


def test_a_label_for_each_point_is_sound_and_tall_chunks_are_read_once():
    with h5py.File("blocks.h5", "w") as file:
        file.create_dataset("data", data=np.ones((300, 4096, 3), "f4"), chunks=(300, 64, 3))
        file["label"] = np.zeros((300, 4096), "u1")
    assert report("inspect", "blocks.h5")["problems"] == []
    path = Path("blocks.h5")
    with open_shard(path) as datasets:
        assert len(batches_of(path, contents_of(datasets, path))) == 1


@pytest.mark.parametrize(
    ("suffix", "said"), [("ply", "formats .off and .ply"), ("off", "4 of the 10 in b")]
)
def test_shapes_on_their_side_are_found_by_format_and_by_class(suffix, said):
    make_source("set", "ab", 6, 0)
    for number in range(4):
        vertices, faces = lump(number)
        solid = trimesh.Trimesh(vertices[:, [2, 1, 0] if suffix == "ply" else [0, 2, 1]], faces)
        write(f"set/b/train/odd{number}.{suffix}", solid.export(file_type=suffix))
    pack("set", "out", points=64, axes="x,z,y")
    for args in (["set", "--axes", "x,z,y"], ["out"]):
        notes = messages(report("inspect", *args), "notes")
        assert "their side" in notes or "its side" in notes
        assert said in notes.replace(".ply and .off", ".off and .ply")


def test_pack_says_when_a_training_shard_is_under_a_batch(source):
    assert "batch" not in run("pack", source, "small", "--points", 8).stdout
    make_source("set", "ab", 17, 1)
    summary = run("pack", "set", "out", "--points", 8, "--shard-size", 20).stdout
    assert "has 20 shapes, under one batch" in summary


def test_a_page_holds_the_points_and_needs_no_network(ours):
    run("inspect", TRAIN, "--row", 1, "--plot", "row.html")
    (text,) = re.findall('data-points="(.*?)"', Path("row.html").read_text())
    drawn, row = (
        np.frombuffer(base64.b64decode(text), "<i2").reshape(-1, 3),
        load_split("out")["data"][1],
    )
    assert np.corrcoef(drawn.ravel(), (row - (row.min(0) + row.max(0)) / 2).ravel())[0, 1] > 0.9999
    make_source("odd", ["a&b'"], 2, 0)
    run("inspect", "odd", "--plot", "sheet.html")
    page = Path("sheet.html").read_text()
    assert (
        page.count("<canvas") == 2
        and "a&amp;b&#x27;" in page
        and not re.search("https?:|src=", page)
    )
