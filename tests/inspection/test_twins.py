"""Copies of a shape are found however they were changed, and different shapes are not."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, random_cloud, report, rows_text, run, write

from modelnet_tool import load_split, pack
from modelnet_tool.geometry.twins import (
    MOST_LOOK_ALIKES,
)


def table_rows(path):
    header, *rows = Path(path).read_text().splitlines()
    assert header.split(",")[:2] == ["name", "twin"]
    return rows


def test_twins_with_exclude_leave_a_training_set_that_leaks_nothing(source):
    def copy(path, seed, scale):
        vertices, faces = lump(seed)
        write(source / path, off_text((vertices[:, ::-1] * scale).round(4), faces))

    copy("a/train/leak.off", [1, 4], 3)
    copy("b/test/also.off", [1, 4], 7)
    copy("c/train/same.off", [2, 0], 2)
    copy("c/train/c_0005.off", [2, 5], 2)
    found = report("inspect", source, "--twins", "twins.csv")
    assert found["leaked"] == 3 and sorted(found["twins"]) == [
        ["a/train/leak.off", "b/test/also.off", "b/test/b_0004.off"],
        ["c/test/c_0005.off", "c/train/c_0005.off"],
        ["c/train/c_0000.off", "c/train/same.off"],
    ]
    assert table_rows("twins.csv") == [
        *("a/leak,b/also", "c/same,c/c_0000", "c/train/c_0005.off,c/test/c_0005.off")
    ]
    lines = run("inspect", source, "--twins", "twins.csv").stdout.splitlines()
    assert "3 groups" in lines[1] and "3 test shapes" in lines[2]
    assert report("inspect", source, "--exclude", "twins.csv")["leaked"] == 0
    assert pack(source, "out", exclude="twins.csv", points=8)["splits"] == {"train": 12, "test": 7}
    run("inspect", source, "--twins", write("mine.csv", "name,class\n"), status=1)


def test_twins_behind_a_look_alike_are_found():
    box = trimesh.creation.box([1, 2, 3])
    for name, height in (("a", 0.3), ("b", 0.6), ("c", 0.6)):
        marked = box + trimesh.creation.box([0.01] * 3).apply_translation([0.47, 0.97, height])
        write(f"set/{name}.off", off_text(marked.vertices * ord(name), marked.faces))
    assert report("inspect", "set")["twins"] == [["b.off", "c.off"]]


def test_among_clouds_and_rows_only_equal_ones_are_sought():
    for path, scale in (("train/x", 1), ("test/y", 1), ("test/z", 1.5)):
        write(f"set/a/{path}.txt", rows_text(random_cloud()[:, :3] * scale))
    pack("set", "out", points=8, no_normalize=True)
    for path in ("set", "out"):
        assert "only equal rows" in run("inspect", path, "--twins", "t.csv").stdout
        assert report("inspect", path)["leaked"] == 1
        assert table_rows("t.csv") == ["a/x,a/y"]


def test_a_twin_in_val_is_kept_in_place_of_one_in_train():
    # Whichever way names or splits are sorted, a shape of train comes first.
    for path in ("train/a", "val/m", "train/z"):
        write(f"set/c/{path}.txt", rows_text(random_cloud()[:, :3]))
    run("inspect", "set", "--twins", "t.csv")
    assert table_rows("t.csv") == ["c/a,c/m", "c/z,c/m"]
    assert report("inspect", "set", "--exclude", "t.csv")["splits"] == {"val": 1}


def test_the_table_holds_no_formula_and_excludes_under_other_labels_too():
    for path in ("=a/train/-x", "=a/train/@y", "+b/test/z"):
        write(f"set/{path}.txt", rows_text(random_cloud()[:, :3]))
    run("inspect", "set", "--twins", "t.csv")
    cells = [cell for row in table_rows("t.csv") for cell in row.split(",")]
    assert len(cells) == 4 and not any(cell.lstrip('"')[0] in "=+-@" for cell in cells)
    write("labels.csv", "name,class\n-x,c\n@y,c\nz,c\n")
    for labels in ([], ["--labels", "labels.csv"]):
        assert report("inspect", "set", *labels, "--exclude", "t.csv")["splits"] == {"test": 1}


@pytest.mark.parametrize("layout", ["pointnet", "npy"])
def test_an_augmented_copy_is_a_shape_but_no_twin_of_its_original(layout):
    for seed, path in enumerate(("train/x", "train/y", "test/z")):
        write(f"set/a/{path}.txt", rows_text(random_cloud(seed=seed)[:, :3]))
    pack("set", "out", layout=layout, points=8, augment=2, no_rotate=True, jitter=1e-30)
    assert len(np.unique(load_split("out")["data"], axis=0)) < 6
    found = report("inspect", "out", "--twins", "t.csv")
    assert (found["shapes"], found["twins"], table_rows("t.csv")) == (7, [], [])


def test_the_report_says_when_a_mesh_had_too_many_look_alikes():
    def notes_on_plates(count):
        plate = trimesh.creation.box([1, 2, 3])
        for number in range(count):
            stud = trimesh.creation.box([0.01] * 3).apply_translation(
                [0.47, 0.97, number / 20 + 0.3]
            )
            marked = plate + stud
            write(f"set/a/{number}.off", off_text(marked.vertices, marked.faces))
        return " ".join(note["message"] for note in report("inspect", "set")["notes"])

    assert "look-alikes" not in notes_on_plates(MOST_LOOK_ALIKES + 1)
    assert "compared with: 2;" in notes_on_plates(MOST_LOOK_ALIKES + 3)
