import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import lump, random_cloud, write

import modelnet_tool as mt


def test_importing_and_help_load_neither_numpy_nor_numba():
    script = "import sys, modelnet_tool.cli; assert not {'numpy', 'numba', 'h5py'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(callable(getattr(mt, name)) for name in mt.__all__)


def test_rotation_is_about_y_by_a_uniform_angle_and_turns_normals():
    turned = mt.rotate(np.tile([[[2.0, 5, 0, 1, 0, 0]]], (8000, 1, 1)), np.random.default_rng(0))[
        :, 0
    ]
    np.testing.assert_allclose(np.hypot(turned[:, 0], turned[:, 2]), 2)
    assert (turned[:, 1] == 5).all() and (turned[:, [3, 5]] * 2 == turned[:, [0, 2]]).all()
    counts = np.histogram(np.arctan2(turned[:, 2], turned[:, 0]), 16, (-np.pi, np.pi))[0]
    assert ((counts - 500) ** 2 / 500).sum() < 37.7  # p = 0.001
    assert np.linalg.det(mt.rotate(np.eye(3), 1)) == pytest.approx(1)


def test_jitter_is_gaussian_and_clipped_and_spares_normals():
    moved = mt.jitter(np.zeros((100, 1000, 6)), 0)
    noise = moved[..., :3].ravel() / 0.01
    assert not moved[..., 3:].any()
    assert [np.mean(noise**k) for k in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.04)
    assert np.mean(np.abs(noise) < 1) == pytest.approx(0.6827, abs=0.003)
    assert np.abs(mt.jitter(np.zeros((999, 3)), 0, sigma=1)).max() == 0.05


def test_a_generator_moves_on_and_a_seed_repeats():
    rng, points = np.random.default_rng(0), random_cloud()
    for function in (mt.rotate, mt.jitter):
        assert (function(points, rng) != function(points, rng)).any()
        assert (function(points, 3) == function(points, 3)).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda points: mt.farthest_point_sample(points, 9),
        lambda points: mt.rotate(points, 0),
        lambda points: mt.jitter(points, 0),
        lambda points: mt.normalize_cloud(points).points,
        lambda points: mt.sample_mesh(mt.Mesh(points, [[0, 1, 2]]), 9).points,
    ],
)
def test_any_kind_of_array_is_taken_and_none_is_changed(function):
    points = np.random.default_rng(0).integers(0, 99, (30, 3)).astype(float)
    frozen = np.frombuffer(points.tobytes()).reshape(30, 3)
    expected = function(points)
    assert (points == frozen).all()
    kinds = [points.astype(kind) for kind in ("f2", "f4", ">f8", np.longdouble, int)]
    for variant in (
        points.tolist(),
        frozen,
        np.asfortranarray(points),
        points.repeat(2, 0)[::2],
        *kinds,
    ):
        np.testing.assert_allclose(function(variant), expected, atol=1e-4)


def test_float32_stays_float32():
    points = np.ones((4, 3), np.float32)
    assert mt.rotate(points, 0).dtype == mt.jitter(points, 0).dtype == np.float32


def changed_mesh():
    mesh = mt.Mesh(*lump(0))
    mesh.triangles[0] = 999
    return mesh


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mt.farthest_point_sample(np.ones((5, 4)), 2), r"\(5, 4\)"),
        (lambda: mt.farthest_point_sample(np.ones((5, 3)), 6), "only 5"),
        (lambda: mt.farthest_point_sample(np.ones((5, 3)), 2.5), "whole number"),
        (lambda: mt.farthest_point_sample(np.ones((5, 3)), 2, start=5), "0 to 4"),
        (lambda: mt.farthest_point_sample([[0, np.nan]], 1), "finite"),
        (lambda: mt.rotate([["a", "b", "c"]], 0), "real numbers"),
        (lambda: mt.rotate([[1, 2, 3], [1]], 0), "one length"),
        (lambda: mt.rotate(np.ones((5, 3)), None), "Generator"),
        (lambda: mt.jitter(np.ones((5, 3)), 0, sigma=-1), "sigma"),
        (lambda: mt.sample_mesh("m.off"), "read_mesh"),
        (lambda: mt.sample_mesh(mt.Mesh(*lump(0)), method="best"), "fps, area"),
        (lambda: mt.sample_mesh(changed_mesh()), "outside 0 to 41"),
        (lambda: mt.pack(".", "out", point=5), "no option 'point'"),
        (lambda: mt.read_mesh("missing.off"), "missing.off: can't be read"),
        (lambda: mt.load_split(".", "test"), "no shard"),
    ],
)
def test_wrong_arguments_get_clear_errors(call, cause):
    with pytest.raises(mt.ModelNetError, match=cause):
        call()


def test_pack_prints_nothing_and_reports_progress(source, capfd):
    seen = []
    assert mt.pack(source, "out", progress=lambda *step: seen.append(step))["shapes"] == 18
    assert seen == [(done, 18) for done in range(1, 19)] and capfd.readouterr() == ("", "")


def test_load_split_reads_the_official_form_in_listed_order():
    for index in range(11):
        with h5py.File(f"ply_data_train{index}.h5", "w") as file:
            file["data"], file["label"] = np.zeros((1, 4, 3), "f4"), np.uint8([[index]])
    assert mt.load_split(".")["label"][:, 0].tolist() == list(range(11))
    write("train_files.txt", "data/x/ply_data_train3.h5\r\ndata/x/ply_data_train1.h5\r\n")
    assert mt.load_split(".")["label"][:, 0].tolist() == [3, 1]
    Path("ply_data_train1.h5").unlink()
    with pytest.raises(mt.DataError, match="missing"):
        mt.load_split(".")
