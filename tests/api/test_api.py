import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, random_cloud, report, write

import modelnet_tool as mt


def test_importing_and_help_load_neither_numpy_nor_numba():
    script = "import sys, modelnet_tool.cli; assert not {'numpy', 'numba', 'h5py'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(callable(getattr(mt, name)) for name in mt.__all__)


def test_rotation_is_about_y_by_a_uniform_angle_and_turns_normals():
    turned = mt.rotate(np.tile([[[-2.0, 5, 0, -1, 0, 0]]], (8000, 1, 1)), np.random.default_rng(0))[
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
        (lambda: mt.farthest_point_sample(np.ones((5, 1)), 2), r"\(5, 1\)"),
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
        (lambda: mt.load_split(".", "test"), "no shapes"),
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


def test_a_seed_of_none_or_a_generator_gives_fresh_points():
    mesh, rng = mt.Mesh(*lump(0)), np.random.default_rng(5)
    first, second, again, *fresh = (
        mt.sample_mesh(mesh, 9, seed=seed).points.tobytes()
        for seed in (rng, rng, np.random.default_rng(5), None, None)
    )
    assert first == again and len({first, second, *fresh}) == 4


def test_sample_mesh_can_stand_its_points_as_pack_does(source):
    mt.pack(source, "out", points=9, no_shuffle=True, no_normalize=True)
    mesh, packed = mt.read_mesh(source / "a/train/a_0000.off"), mt.load_split("out")
    for axes in ("auto", "x,z,y"):
        cloud = mt.sample_mesh(mesh, 9, axes=axes)
        assert (cloud.points.astype("f4") == packed["data"][0]).all()
        assert (cloud.normals == packed["normal"][0]).all()


def test_a_trimesh_is_sampled_with_its_colours():
    from PIL import Image

    path = write("m.off", off_text(*lump(0)))
    ours, theirs = (
        mt.sample_mesh(m, 9) for m in (mt.read_mesh(path), trimesh.load_mesh(path, process=False))
    )
    assert (ours.points == theirs.points).all()
    sheet = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])
    sheet.visual.vertex_colors = [[0, 0, 9], [255, 0, 9], [0, 255, 9]]
    cloud = mt.sample_mesh(sheet, 50, colors=True)
    np.testing.assert_allclose(cloud.colors, cloud.points * 255 + [0, 0, 9], atol=0.51)
    image = Image.fromarray(np.arange(256, dtype="u1")[::-1, None].repeat(2, 1))
    sheet.visual = trimesh.visual.TextureVisuals(sheet.vertices[:, :2] * 0.9 + 0.05, image=image)
    cloud = mt.sample_mesh(sheet, 50, colors=True)
    np.testing.assert_allclose(
        cloud.colors[:, 0], (cloud.points[:, 1] * 0.9 + 0.05) * 255, atol=1.1
    )


def test_further_columns_ride_along_also_in_batches():
    batch = np.stack([random_cloud(40, seed) * 9 for seed in range(3)]).astype("f4")
    assert (mt.farthest_point_sample(batch, 7) == mt.farthest_point_sample(batch[..., :3], 7)).all()
    unit = mt.normalize_cloud(batch, center="sphere")
    assert unit.dtype == np.float32 and (unit[..., 3:] == batch[..., 3:]).all()
    alone = mt.normalize_cloud(batch[1, :, :3], center="sphere").points
    np.testing.assert_allclose(unit[1, :, :3], alone, atol=1e-6)
    assert (mt.normalize_cloud(batch[1], center="sphere") == unit[1]).all()
    assert mt.normalize_cloud(batch[:, :3, :3]).shape == (3, 3, 3)


def test_inspect_gives_what_json_prints(source):
    assert mt.inspect(source, row=1) == report("inspect", source, "--row", 1)
    assert mt.inspect(write("bad.off", "OFF\n3 1 0\n"))["problems"][0]["path"] == "bad.off"


def test_progress_true_draws_a_bar(source, capfd):
    mt.pack(source, "out", points=8, progress=True)
    assert "/18 [" in capfd.readouterr().err


def test_messages_name_arguments(source):
    assert "test_fraction" in mt.pack(source / "a/train", "--points", points=8)["notes"][0]
    write("set/m.obj", trimesh.Trimesh(*lump(0)).export(file_type="obj"))
    write("bad/m.off", "OFF")
    write("bad/n.off", off_text(*lump(0)))
    for call, said in (
        (lambda: mt.pack(source, "x", shard_size=0), "shard_size must be"),
        (lambda: mt.pack(source, "--points", points=9), "^--points: (?s:.*)Add overwrite=True to"),
        (lambda: mt.pack("set", "x", augment=1), 'add axes="x,y,z" if .* or axes="x,z,-y" if'),
        (lambda: mt.pack("bad", "x"), r"add skip_bad=True\.$"),
        (
            lambda: mt.pack(source, "x", layout="npy", cache=8),
            """cache can't apply to layout="npy";""",
        ),
        (lambda: mt.sample_mesh(mt.Mesh(*lump(0)), 0), "^points must"),
    ):
        with pytest.raises(mt.ModelNetError, match=said):
            call()
