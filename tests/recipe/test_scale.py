"""--scale: by the radius, by the box's diagonal, or by one number that keeps sizes apart."""

import numpy as np
import pytest
import trimesh
from helpers import run, write

from modelnet_tool import load_split, normalize_cloud, pack

LENGTHS = [40, 80]


@pytest.fixture
def bolts():
    for length in LENGTHS:
        bolt = trimesh.creation.box([length / 4, length, length / 2]).apply_translation([9, 5, 70])
        write(f"bolts/bolt/m{length}.stl", bolt.export(file_type="stl"))
    return "bolts"


def heights(folder):
    return sorted(np.ptp(load_split(folder)["data"][..., 1], axis=1).tolist())


def test_a_number_divides_every_shape_and_each_is_centred(bolts):
    pack(bolts, "out", scale=100, points=512)
    train = load_split("out")
    assert heights("out") == pytest.approx([0.4, 0.8]) and (train["scale"] == 100).all()
    assert np.abs(train["data"].mean(axis=1)).max() < 1e-6
    corner = (train["data"] * 100 + train["center"][:, None]).max(axis=(0, 1))
    np.testing.assert_allclose(corner, [19, 45, 90], atol=1e-4)


def test_the_diagonal_becomes_one(bolts):
    pack(bolts, "out", scale="diagonal", center="box", points=512)
    data = load_split("out")["data"]
    np.testing.assert_allclose(np.linalg.norm(np.ptp(data, axis=1), axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(data.min(axis=1), -data.max(axis=1), atol=1e-7)


@pytest.mark.parametrize(
    "steps",
    [
        [["normalize", "--scale", 100]],
        [["sample", "--points", 600], ["normalize", "--scale", 100, "--format", "txt"]],
        [["pack", "--scale", 100, "--points", 600]],
        [["pack", "--scale", 100, "--points", 600, "--layout", "npy"]],
        [["pack", "--scale", 100, "--points", 600], ["sample", "--points", 550]],
    ],
    ids=["meshes", "text tree", "shards", "npy", "thinned"],
)
def test_a_tree_or_pack_keeps_its_scale_and_a_new_number_is_in_the_first_units(bolts, steps):
    source = bolts
    for index, (command, *flags) in enumerate(steps):
        run(command, source, source := f"step{index}", *flags)
    pack(source, "kept", points=512)
    assert heights("kept") == pytest.approx([0.4, 0.8], abs=1e-5)
    pack(source, "other", points=512, scale=200)
    assert heights("other") == pytest.approx([0.2, 0.4], abs=1e-5)
    pack(source, "unit", points=512, scale="radius")
    radii = np.linalg.norm(load_split("unit")["data"], axis=2).max(axis=1)
    np.testing.assert_allclose(radii, 1, rtol=1e-6)


def test_a_number_after_the_unit_sphere_brings_sizes_back(bolts):
    pack(bolts, "unit", points=512)
    pack("unit", "out", scale=100)
    assert heights("out") == pytest.approx([0.4, 0.8], abs=1e-6)


def test_normalize_cloud_takes_a_scale():
    cloud = normalize_cloud([[0, 0, 0], [3, 4, 12]], scale="diagonal")
    assert cloud.scale == 13 and np.allclose(cloud.points[1], [1.5 / 13, 2 / 13, 6 / 13])


@pytest.mark.parametrize("flags", [["0"], ["-1"], ["nan"], ["big"], ["2", "--no-normalize"]])
def test_a_scale_that_means_nothing_is_refused(bolts, flags):
    assert "--scale" in run("pack", bolts, "out", "--scale", *flags, status=2).stderr
