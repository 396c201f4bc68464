"""Other people's shards, in the forms that they come in."""

import json
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import report, run, write

from modelnet_tool import DataError, load_split, pack

ROWS, POINTS = 6, 20
LABELS = np.array([2, 0, 1, 2, 0, 1])


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """Starting them would take longer than these small jobs."""
    monkeypatch.setattr("modelnet_tool.execution.workers.usable_cores", lambda: 1)


def unit_clouds(seed=0):
    data = np.random.default_rng(seed).normal(size=(ROWS, POINTS, 3))
    data -= data.mean(axis=1, keepdims=True)
    return (data / np.linalg.norm(data, axis=2).max(axis=1)[:, None, None]).astype("f4")


def save(path="set/train.h5", **arrays):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values


def packed(source="set", split="train", **options):
    """The arrays of a pack of the source, in the order of the source's rows."""
    pack(source, "out", overwrite=True, **options)
    arrays = load_split("out", split, names=True)
    order = arrays["name"].argsort()
    return {key: values[order] for key, values in arrays.items()}


@pytest.mark.parametrize("points_name", ["points", "point_cloud", "XYZ"])
@pytest.mark.parametrize("channels_first", [False, True])
def test_other_names_and_either_order_of_axes_give_the_same(points_name, channels_first):
    data, normals = unit_clouds(), unit_clouds(1)
    parts = np.arange(ROWS * POINTS).reshape(ROWS, POINTS) % 2 + 2 * LABELS[:, None]
    turn = (0, 2, 1) if channels_first else (0, 1, 2)
    arrays = {points_name: data.transpose(turn), "normals": normals.transpose(turn)}
    save(**arrays, labels=LABELS, label_seg=parts)
    for found in (load_split("set"), packed()):
        assert (found["data"] == data).all() and (found["normal"] == normals).all()
        assert (found["label"].ravel() == LABELS).all() and (found["pid"] == parts).all()
    inspected = report("inspect", "set")
    assert inspected["classes"] == {"0": 2, "1": 2, "2": 2} and not inspected["problems"]
    assert inspected["radius"] == pytest.approx({"min": 1, "max": 1})


@pytest.mark.parametrize("kind", ["S8", h5py.string_dtype()])
def test_text_labels_get_the_same_numbers_in_every_split(kind):
    words = ["mug", "bowl", "cup", "mug", "bowl", "cup"]
    save(data=unit_clouds(), label=np.array(words, kind))
    save("set/test.h5", data=unit_clouds(1), label=np.array(["mug"] * ROWS, kind))
    assert packed()["class_name"].tolist() == words
    assert load_split("set")["label"].tolist() == LABELS[:, None].tolist()
    assert (load_split("set", "test")["label"] == 2).all()
    assert report("inspect", "set")["classes"] == {"bowl": 2, "cup": 2, "mug": 8}


def test_one_hot_labels_are_read_and_other_rows_of_numbers_refused():
    parts = np.arange(ROWS * POINTS).reshape(ROWS, POINTS) % 2 + 2 * LABELS[:, None]
    save(data=unit_clouds(), label=np.eye(3)[LABELS], pid=np.eye(6)[parts])
    for found in (load_split("set"), packed()):
        assert (found["label"] == LABELS[:, None]).all() and (found["pid"] == parts).all()
    save(data=unit_clouds(), label=np.eye(3)[LABELS] + np.eye(3)[0])
    assert "not one-hot" in run("pack", "set", "other", status=1).stderr
    assert "not one-hot" in run("inspect", "set", status=1).stderr


def test_parts_and_further_fields_are_taken_from_the_datasets_named():
    rng = np.random.default_rng(0)
    mask = np.tile(np.arange(POINTS) % 2, (ROWS, 1)).astype("f4")
    heat = rng.random((ROWS, POINTS), "f4")
    save(data=unit_clouds(), label=np.zeros(ROWS, "u1"), mask=mask, heat=heat[..., None])
    found = packed(layout="part", parts="mask", keep="heat")
    assert (found["pid"] == mask).all() and (found["heat"] == heat).all()
    pack("out", "again")
    assert (load_split("again")["heat"] == load_split("out")["heat"]).all()
    refusal = run("pack", "set", "other", "--keep", "cold", status=1).stderr
    run("pack", "set", "other", *shlex.split(refusal)[-2:])
    assert "heat" in load_split("other")


def test_a_label_for_each_point_is_the_parts_and_point_ids_stay_with_their_points():
    data = unit_clouds()
    ids = np.tile(np.arange(POINTS), (ROWS, 1))
    save(data=data, label=(ids % 3).astype("u1"), pointId=ids)
    run("sample", "set", "tree", "--points", 9)
    found = load_split("tree")
    places = found["data"] * found["scale"][:, None, None] + found["center"][:, None]
    chosen = np.take_along_axis(data, found["pointId"][..., None], 1)
    np.testing.assert_allclose(places, chosen, atol=1e-6)
    assert (found["pid"] == found["pointId"] % 3).all()
    assert load_split("set")["label"].shape == (ROWS, POINTS)


def test_fractions_for_each_point_stop_only_a_job_that_needs_parts():
    save(data=unit_clouds(), label=unit_clouds(1)[..., 0])
    assert "must be whole numbers" in run("pack", "set", "out", status=1).stderr
    assert "pid" not in packed(layout="pointnet")


def test_further_columns_of_the_points_are_read_by_their_given_names():
    data, heat = unit_clouds(), unit_clouds(1)[..., :1]
    save(data=np.concatenate([heat, data], axis=2), label=LABELS)
    found = packed(columns="heat,x,y,z", keep="heat", no_normalize=True)
    assert (found["data"] == data).all() and (found["heat"] == heat[..., 0]).all()


def test_normals_of_zero_are_no_fault():
    normals = np.zeros((ROWS, POINTS, 3), "f4")
    normals[:, ::2, 0] = 1
    save(data=unit_clouds(), label=LABELS, normal=normals)
    assert (packed()["normal"] == normals).all()
    assert "unit length" not in run("inspect", "set").stdout


def test_rows_are_normalised_unless_they_are_already():
    data = unit_clouds().astype(float)
    data -= (data.min(axis=1, keepdims=True) + data.max(axis=1, keepdims=True)) / 2
    data = (data / np.linalg.norm(data, axis=2).max(axis=1)[:, None, None]).astype("f4")
    given = data.copy()
    given[4] *= 25
    save(data=given, label=LABELS)
    found = packed()
    assert (np.delete(found["data"], 4, 0) == np.delete(data, 4, 0)).all()
    np.testing.assert_allclose(found["data"][4], data[4], atol=1e-6)
    assert found["scale"].tolist() == pytest.approx([1, 1, 1, 1, 25, 1])
    assert json.loads(Path("out/manifest.json").read_text())["settings"]["center"] == "box"


def test_rows_of_one_class_and_name_move_together():
    save("set/ply_data_train0.h5", data=unit_clouds(), label=np.zeros(ROWS, "u1"))
    write("set/ply_data_train_0_id2file.json", json.dumps([f"0/{n}.ply" for n in "abcabc"]))
    pack("set", "out", test_fraction=0.34)
    train, test = (load_split("out", split, names=True)["name"] for split in ("train", "test"))
    assert (len(train), len(test)) == (4, 2) and not set(train) & set(test)


def test_a_shard_beside_the_listed_ones_is_taken_if_certain_and_otherwise_named():
    for name in ("ply_data_train0.h5", "test.h5", "train.h5", "test_noisy.h5"):
        save(f"set/{name}", data=unit_clouds(len(name)), label=LABELS)
    done = run("pack", "set", "out").stdout
    assert "Files not taken: 2 (train.h5, test_noisy.h5)" in done
    assert (load_split("set", "test")["data"] == unit_clouds(len("test.h5"))).all()
    assert report("inspect", "out")["splits"] == {"train": ROWS, "test": ROWS}
    inspected = report("inspect", "set")
    assert inspected["splits"] == {"train": ROWS, "test": ROWS}
    assert any("train.h5, test_noisy.h5" in note["message"] for note in inspected["notes"])


def test_shards_of_one_name_in_two_folders_hold_different_shapes():
    for seed, folder in enumerate(("one", "two")):
        save(f"set/{folder}/train.h5", data=unit_clouds(seed), label=LABELS)
    assert len(set(packed(pattern="*/{split}.h5")["name"])) == 2 * ROWS


def link_externally(file):
    file["data"] = h5py.ExternalLink("../other.h5", "data")


def link_softly_to_a_link(file):
    file.create_group("links")["far"] = h5py.ExternalLink("../other.h5", "/")
    file["real"] = unit_clouds(1)
    file["data"] = h5py.SoftLink("/links/far/real")


def make_virtual(file):
    layout = h5py.VirtualLayout((ROWS, POINTS, 3), "f4")
    layout[:] = h5py.VirtualSource("../other.h5", "data", (ROWS, POINTS, 3))
    file.create_virtual_dataset("data", layout)


def store_externally(file):
    file.create_dataset("data", data=unit_clouds(), external="raw.bin")


@pytest.mark.parametrize(
    "add_data", [link_externally, link_softly_to_a_link, make_virtual, store_externally]
)
def test_a_dataset_that_lies_in_another_file_is_refused_by_name(add_data):
    save("other.h5", data=unit_clouds(), real=unit_clouds())
    save(label=LABELS)
    with h5py.File("set/train.h5", "a") as file:
        add_data(file)
    assert "`data` is " in run("pack", "set", "out", status=1).stderr
    assert "`data` is " in run("inspect", "set", status=1).stderr
    with pytest.raises(DataError, match="`data` is "):
        load_split("set")
