"""A failure of the machine stops a job. It never counts as a bad file, even with --skip-bad."""

import builtins
import contextlib
import errno
import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import deflate
import h5py
import numpy as np
import pytest
from helpers import lump, off_text, posix, random_cloud, shell, write
from PIL import ImageFile
from scenes import TRIANGLE, encoded, las, model_3mf, package_3mf

import modelnet_tool as mt

TEXTURED = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl paint\nf 1/1 2/1 3/1\n"


def pack(source="set", out="out", **options):
    return mt.pack(source, out, workers=1, skip_bad=True, points=4, axes="x,y,z", **options)


def textured_source():
    """Two red shapes with parts, whose every kind of file can be made to fail."""
    for folder in ("set/a", "set/b"):
        write(f"{folder}/m.obj", TEXTURED + "v 0 0 1\nf 1/1 2/1 4/1\n")
        write(f"{folder}/m.mtl", "newmtl paint\nmap_Kd m.png\n")
        write(f"{folder}/m.png", encoded([[[255, 0, 0]]]))
        write(f"{folder}/m.seg", "1\n2\n")


def write_shard(path, **storage):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as shard:
        rows = np.random.default_rng(0).normal(size=(40, 512, 3)).astype("f4")
        shard.create_dataset("data", data=rows, **storage)
        shard["label"] = np.zeros((40, 1), "u1")


@contextlib.contextmanager
def failing_once(owners, name, error, when=lambda *arguments: True):
    """Make the first fitting call of the owners' function raise, and check that there was one."""
    failed = []

    def wrapped(original):
        def fail(*arguments, **options):
            if not failed and when(*arguments):
                failed.append(True)
                raise error
            return original(*arguments, **options)

        return fail

    with pytest.MonkeyPatch.context() as patch:
        for owner in owners:
            patch.setattr(owner, name, wrapped(getattr(owner, name)))
        yield
    assert failed


def assert_job_stops(**options):
    with pytest.raises((MemoryError, OSError, mt.JobError)) as caught:
        pack(**options)
    assert not isinstance(caught.value, mt.BadFilesError)
    assert not Path("out/manifest.json").exists()


def assert_next_run_is_whole(shapes, **options):
    summary = pack(**options)
    assert (summary["shapes"], summary["skipped"]) == (shapes, [])


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError("out of memory when reading image file")], ids=repr
)
def test_lack_of_memory_for_a_texture_does_not_make_a_shape_grey(error):
    textured_source()
    with failing_once([ImageFile.ImageFile], "load", error):
        assert_job_stops(colors=True)
    assert_next_run_is_whole(2, colors=True)
    assert (mt.load_split("out")["color"] == [255, 0, 0]).all()


@pytest.mark.parametrize(
    ("suffix", "owner", "function"),
    [("las", "LasHeader", "read_from"), ("laz", "LasReader", "read_points")],
)
def test_lack_of_memory_for_a_scan_does_not_leave_it_out(suffix, owner, function):
    for name in "pq":
        write(f"set/a/{name}.{suffix}", las(compress=suffix == "laz"))
    with failing_once([getattr(pytest.importorskip("laspy"), owner)], function, MemoryError()):
        assert_job_stops()
    assert_next_run_is_whole(2)


@pytest.mark.parametrize(
    ("suffix", "owner", "function"),
    [
        ("npz", zipfile.ZipExtFile, "read"),
        ("npy", np.lib.format, "read_magic"),
        ("3mf", zipfile.ZipFile, "open"),
    ],
)
def test_lack_of_memory_in_a_library_is_not_damage(suffix, owner, function):
    stream = io.BytesIO()
    if suffix == "3mf":
        stream.write(package_3mf(model_3mf(TRIANGLE)))
    else:
        {"npz": np.savez, "npy": np.save}[suffix](stream, random_cloud())
    for name in "pq":
        write(f"set/a/{name}.{suffix}", stream.getvalue())
    with failing_once([owner], function, MemoryError()):
        assert_job_stops()
    assert_next_run_is_whole(2)


def test_lack_of_memory_for_a_member_of_a_zip_is_not_damage():
    for name in "pq":
        write(f"set/a/{name}.off", off_text(*lump(0)))
    archive = shutil.make_archive("set", "zip", "set")
    with failing_once([deflate], "deflate_decompress", MemoryError()):
        assert_job_stops(source=archive)
    assert_next_run_is_whole(2, source=archive)


def test_lack_of_memory_for_json_labels_is_not_damage():
    textured_source()
    for folder in "ab":
        write(f"set/{folder}/m.json", "[1, 2]")
    options = {"layout": "part", "parts": "{class}/{name}.json"}
    with failing_once([json], "loads", MemoryError(), lambda text: text in (b"[1, 2]", "[1, 2]")):
        assert_job_stops(**options)
    assert_next_run_is_whole(2, **options)


@pytest.mark.parametrize("code", [errno.EIO, errno.EMFILE, errno.ENOMEM], ids=errno.errorcode.get)
@pytest.mark.parametrize("suffix", ["obj", "mtl", "png", "seg"])
def test_a_file_that_cannot_be_opened_for_a_moment_is_not_bad(code, suffix):
    textured_source()
    options = {"layout": "part", "colors": True}
    error = OSError(code, os.strerror(code))
    with failing_once(
        [builtins, os], "open", error, lambda path, *_: str(path).endswith(f".{suffix}")
    ):
        assert_job_stops(**options)
    assert_next_run_is_whole(2, **options)
    assert (mt.load_split("out")["color"] == [255, 0, 0]).all()


@pytest.mark.parametrize(("function", "ending"), [("scandir", "b"), ("stat", "m.png")])
def test_a_disk_error_in_looking_for_files_is_not_their_absence(function, ending):
    textured_source()
    error = OSError(errno.EIO, os.strerror(errno.EIO))

    def is_sought(path=""):
        return "set" in Path(str(path)).parts and Path(str(path)).name == ending

    with failing_once([os], function, error, is_sought):
        assert_job_stops(colors=True)
    assert_next_run_is_whole(2, colors=True)


@pytest.mark.parametrize("code", [errno.EIO, errno.EMFILE])
def test_a_lone_file_that_cannot_be_opened_for_a_moment_is_not_bad(code):
    write("m.off", off_text(*lump(0)))
    error = OSError(code, os.strerror(code))
    with (
        failing_once([builtins, os], "open", error, lambda path, *_: str(path).endswith("m.off")),
        pytest.raises((OSError, mt.JobError)),
    ):
        mt.read_mesh("m.off")


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_shard_that_the_caller_has_open_is_not_torn(mode):
    write_shard("set/ply_data_train0.h5")
    with h5py.File("set/ply_data_train0.h5", mode):
        try:
            assert len(mt.load_split("set")["data"]) == 40
            assert_next_run_is_whole(40)
            assert not mt.inspect("set")["problems"]
        except mt.JobError as error:
            assert "close" in str(error) and not isinstance(error, mt.BadFilesError)


@posix
def test_a_full_disk_is_not_blamed_on_a_shard_that_is_being_unpacked():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    write_shard("set/ply_data_train0.h5", chunks=(20, 64, 1), compression="gzip")
    flags = ["--skip-bad", "--quiet", "--workers", 1]
    message = shell("pack", "set", "out", *flags, status=1, preexec_fn=limit).stderr
    assert "disk space" in message and "torn" not in message
    assert not Path("out/manifest.json").exists()
