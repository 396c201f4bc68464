"""Copies of a shape are found however they were changed, and different shapes are not."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, random_cloud, report, rows_text, run, write

from modelnet_tool import Mesh, load_split, pack
from modelnet_tool.geometry.proximity import distances_to_surface
from modelnet_tool.geometry.twins import (
    MOST_LOOK_ALIKES,
    are_twins,
    likely_pairs,
    signature,
    turns_between,
)


def twins(one, other):
    one, other = Mesh(*one), Mesh(*other)
    signatures = np.array([signature(one), signature(other)])
    return bool([*likely_pairs(signatures)]) and are_twins(one, other, turns_between(*signatures))


def table_rows(path):
    header, *rows = Path(path).read_text().splitlines()
    assert header.split(",")[:2] == ["name", "twin"]
    return rows


def diagonal(vertices):
    return np.linalg.norm(np.ptp(vertices, axis=0))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_copy_is_a_twin_however_it_is_turned_cut_and_shaken(order):
    vertices, faces = lump(0)
    rng = np.random.default_rng(order)
    finer, pieces = trimesh.remesh.subdivide(vertices, faces)
    shake = rng.normal(size=finer.shape)
    finer = finer + shake / np.linalg.norm(shake, axis=1)[:, None] * 0.0009 * diagonal(vertices)
    pieces = rng.permutation(np.vstack([pieces, pieces[:99, ::-1]]))
    for signs in itertools.product((1, -1), repeat=3):
        copy = np.vstack([finer[:, order] * signs * 2540 + 1e6, [0, 0, 0]])
        assert twins((vertices, faces), (copy, pieces))


def test_a_rough_copy_is_a_twin_though_its_box_has_grown():
    box = trimesh.creation.box([1, 2, 3])
    fine = box.subdivide().subdivide().subdivide()
    for seed in range(5):
        shake = np.random.default_rng(seed).normal(size=fine.vertices.shape)
        shake *= 0.0009 * diagonal(box.vertices) / np.linalg.norm(shake, axis=1)[:, None]
        assert twins((box.vertices, box.faces), (fine.vertices + shake, fine.faces))


def test_a_box_is_a_twin_whichever_way_its_sides_are_cut():
    box = trimesh.creation.box([1, 2, 3])
    assert twins((box.vertices, box.faces), (box.vertices * [-1, 1, 1] + 5, box.faces[::-1]))


def test_a_difference_of_over_half_a_percent_anywhere_is_no_twin():
    box = trimesh.creation.box([1, 1, 1])
    vertices, faces = box.vertices, box.faces
    for _ in range(5):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    whole = (box.vertices, box.faces)
    assert twins(whole, (vertices, faces))
    spot = np.linalg.norm(vertices - [0.5, 0.125, 0.3125], axis=1).argmin()
    dented = vertices.copy()
    dented[spot, 0] -= 0.0051 * 3**0.5
    inner = box + trimesh.creation.box([0.01] * 3).apply_translation([0.48, 0.1, 0.4])
    holed = (vertices, faces[(faces != spot).all(axis=1)])
    for other in (
        (dented, faces),
        holed,
        (inner.vertices, inner.faces),
        (vertices * [1, 1, 1.03], faces),
    ):
        assert not twins(whole, other) and not twins(other, whole)


def test_one_moved_vertex_is_noticed_in_a_copy_with_the_same_triangles():
    sphere = trimesh.creation.icosphere(2)
    vertices, faces = sphere.vertices, sphere.faces
    doubled = np.vstack([faces, faces[:, ::-1]])
    assert twins((vertices, faces), (vertices.round(4), doubled))
    for spot in np.flatnonzero(np.abs(vertices).max(axis=1) < 0.9):
        dented = vertices.copy()
        dented[spot] *= 1 - 0.0051 * diagonal(vertices)
        assert not are_twins(Mesh(vertices, faces), Mesh(dented, doubled), [0])
        assert not are_twins(Mesh(dented, doubled), Mesh(vertices, faces), [0])


def test_distances_equal_trimeshs():
    (vertices, faces), points = lump(3), random_cloud(27)[:, :3] * 3 + [5, -7, 11]
    expected = trimesh.proximity.closest_point_naive(trimesh.Trimesh(vertices, faces), points)[1]
    np.testing.assert_allclose(distances_to_surface(points, vertices, faces.astype("i4")), expected)


def test_many_copies_make_as_many_pairs():
    copies = signature(Mesh(*lump(0))) + np.random.default_rng(0).uniform(0, 1e-3, (500, 3, 27))
    assert len([*likely_pairs(copies.astype("f4"))]) == 499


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
