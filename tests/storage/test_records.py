"""Work is reused, and steps are skipped, only where the record still tells the truth."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import contents, lump, off_text, random_cloud, report, rows_text, run, write

from modelnet_tool import JobError, load_split, pack


def settings_of(out):
    return json.loads(Path(out, "manifest.json").read_text())["settings"]


def test_a_file_with_the_same_name_size_and_time_is_not_taken_for_the_old_one():
    for version, height in (("v1", 2), ("v2", 7)):
        text = off_text(np.eye(4, 3) * [1, 1, height], [[0, 1, 2], [0, 1, 3]])
        os.utime(write(f"{version}/a/m.off", text), (5, 5))
    pack("v1", "out", points=8)
    pack("v2", "out", points=8, overwrite=True)
    pack("v2", "fresh", points=8)
    assert contents("out", "*.h5") == contents("fresh", "*.h5")


@pytest.mark.parametrize("zipped", [False, True])
def test_a_changed_buffer_makes_its_shape_again(zipped):
    def packed():
        source = shutil.make_archive("set", "zip", "set") if zipped else "set"
        return pack(source, "out", points=8, overwrite=True)["made"]

    for name, data in trimesh.exchange.gltf.export_gltf(trimesh.Trimesh(*lump(0))).items():
        write(f"set/a/{name}", data)
    assert (packed(), packed()) == (1, 0)
    write("set/a/gltf_buffer_1.bin", (np.fromfile("set/a/gltf_buffer_1.bin", "f4") * 2).tobytes())
    assert (packed(), packed()) == (1, 0)


def test_a_changed_seg_file_makes_its_shape_again():
    write("set/04379243/points/t.pts", rows_text(random_cloud(9)[:, :3]))
    for label in (1, 2):
        write("set/04379243/points_label/t.seg", f"{label}\n" * 9)
        pack("set", "out", layout="part", points=8, overwrite=True)
        assert (load_split("out")["pid"] == 46 + label).all()


def test_a_source_that_changes_during_the_run_fails_the_job(source):
    def change(done, _):
        if done == 1:
            write(source / "c/test/c_0005.off", off_text(*lump(99)))

    with pytest.raises(JobError, match="changed during the run"):
        pack(source, "out", workers=1, no_shuffle=True, skip_bad=True, progress=change)


@pytest.mark.parametrize("form", ["txt", "npz", "bare npz"])
def test_an_edited_cloud_is_normalised_again(source, form):
    run("sample", source, "clouds", "--points", 16)
    run("normalize", "clouds", "unit", "--format", form[-3:])
    path = Path(f"unit/a/train/a_0000.{form[-3:]}")
    if form == "txt":
        write(path, rows_text(np.loadtxt(path, delimiter=",") * [45, 45, 45, 1, 1, 1], ","))
        assert "--axes" in run("pack", "unit", "out", status=2).stderr
    else:
        arrays = dict(np.load(path))
        np.savez(path, **arrays | {"points": arrays["points"] * 45})
    if form == "bare npz":
        os.unlink("unit/manifest.json")
    summary = pack("unit", "out", axes="x,z,y", no_shuffle=True)
    assert ("edited" in str(summary["notes"])) == (form != "bare npz")
    sets = load_split("out")
    np.testing.assert_allclose(np.linalg.norm(sets["data"], axis=2).max(axis=1), 1, atol=1e-5)
    assert sets["scale"][0] == pytest.approx(45, rel=1e-4)


def test_a_thinned_scan_claims_nothing_about_normals():
    write("set/a/scan.txt", rows_text(random_cloud()[:, :3]))
    run("sample", "set/a/scan.txt", "thin.npz", "--points", 8)
    assert not {"normals", "surface", "oversample"} & set(report("inspect", "thin.npz")["steps"])
    for command in ("sample", "pack"):
        run(command, "set", command, "--points", 8)
        assert settings_of(command)["normals"] is None
        assert not report(command, "set", command, "--points", 8)["changed"]


def test_a_mix_of_normals_is_recorded_as_neither(source):
    for name, normals in (("x", "outward"), ("y", "winding")):
        run("sample", source / "a/train/a_0000.off", f"set/a/{name}.npz", "--normals", normals)
    run("sample", "set", "thin", "--points", 8)
    assert report("inspect", "thin/a/train/y.npz")["steps"]["normals"] == "winding"
    pack("thin", "out")
    assert (settings_of("out")["normals"], settings_of("out")["surface"]) == (None, "all")
