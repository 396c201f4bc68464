"""What a run may remove or replace: the pure plan as a table, and then real folders."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import contents, links, make_source, report, run, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from modelnet_tool.cli import cli
from modelnet_tool.storage.plan import CACHE, EDITED, FOREIGN, plan_changes


@pytest.mark.parametrize(
    ("listed", "wanted", "present", "role", "fate", "needs"),
    [
        ("1", "1", "1", None, "keep", None),
        ("1", "2", "1", None, "remove", "change"),
        ("1", None, "1", None, "remove", "change"),
        ("1", "1", None, None, None, None),
        ("1", "2", None, None, None, "change"),
        (None, "1", None, None, None, "change"),
        ("1", "2", "1", "is_path_list", "remove", None),
        ("1", "1", "x", None, "remove", EDITED),
        ("1", "2", "x", None, "remove", EDITED),
        ("1", None, "x", None, "remove", EDITED),
        ("1", "2", "x", "is_path_list", "remove", EDITED),
        (None, "1", "x", None, "remove", FOREIGN),
        (None, "1", "x", "is_path_list", "remove", FOREIGN),
        (None, None, "x", "rivals", "remove", FOREIGN),
        ("1", "1", "1", "rivals", "keep", None),
        (None, None, "x", "caches", None, None),
        (None, None, "x", None, None, None),
    ],
)
def test_the_fate_of_one_file(listed, wanted, present, role, fate, needs):
    plan = plan_changes(
        {"f": listed} if listed else {},
        [("f", wanted)] if wanted else [],
        {"f": present}.get,
        **({role: {"f"}.issuperset if role == "is_path_list" else ["f"]} if role else {}),
    )
    assert (plan.keep, plan.remove) == (
        {"f"} if fate == "keep" else set(),
        ["f"] * (fate == "remove"),
    )
    assert (plan.losses.get("f") or ("change" if plan.changes else None)) == needs


@pytest.mark.parametrize("listed", [None, {"cloud": "1"}])
def test_a_cache_goes_when_the_clouds_are_new_or_change(listed):
    plan = plan_changes(listed, [("cloud", "2")], (listed or {}).get, caches=["cache"])
    assert plan.losses == {"cache": CACHE} and "cache" in plan.remove


STAYS = [
    *("notes.txt", "train.txt.bak", "notes/notes_2024.txt", "checkpoints/train/weights.npz"),
    *("a/train/mine.npz", "a/train/mine.ply", "a/train/mine.txt", "a/test/a_0000.npz.old"),
    *("a/a_9999.txt", "b/b_1.txt", "modelnet_ckpts_best.dat", "modelnet7_train.txt"),
    *("modelnet40_train_best.pth", "modelnet40_train_1024pts_fps.dat.bak", "modelnet40_val.txt"),
    *("ply_data_train_backup.h5", "ply_data_train.h5", "ply_data_train0.h5.bak", "val_files.txt"),
    *("ply_data_train_x_id2file.json", "ply_data_all_0.h5", "old/ply_data_train0.h5"),
    *("old/manifest.json", ".hidden", "val_hdf5_file_list.txt", "shapenet_pc/a-mine.npy"),
]
# Each of these may go in some layout, but only with --overwrite, and not in silence.
AT_RISK = [
    *("manifest.json", "train_files.txt", "shape_names.txt", "ply_data_test7.h5", "train.txt"),
    *("ply_data_val_3_id2file.json", "modelnet40_train_8192points_uniform.pth", "a/a_0000.txt"),
    *("modelnet10_test_1024pts.dat", "a/train/a_0000.npz", "filelist.txt"),
]
COMMANDS = [
    ["normalize"],
    *(["sample", "--points", "4", "--format", form] for form in ("npz", "npy", "ply", "txt")),
    *(["pack", "--points", "4", "--layout", layout] for layout in ("pointnet", "text", "npy")),
    ["pack", "--points", "4", "--layout", "text", "--cache", "2"],
    ["pack", "--points", "5", "--shard-size", "1", "--classes", "b"],
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(COMMANDS), st.booleans(), st.sets(st.sampled_from(AT_RISK), max_size=2)
        ),
        min_size=1,
        max_size=3,
    )
)
def test_no_command_loses_a_file_that_is_not_ours(runs):
    os.chdir(tempfile.mkdtemp(dir="."))
    before = contents(make_source("out/meshes", "ab", 1, 1))
    for name in STAYS:
        write(f"out/{name}", f"mine: {name}")
    for (command, *flags), overwrite, planted in runs:
        for name in planted:
            write(f"out/{name}", "mine")
        words = [
            command,
            "out/meshes",
            "out",
            *flags,
            "--workers",
            "1",
            *["--overwrite"] * overwrite,
        ]
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0 or (not overwrite and "--overwrite" in result.stderr)
        found = contents("out")
        assert all(Path("out", name).read_text() == f"mine: {name}" for name in STAYS)
        assert contents("out/meshes") == before
        for name in planted:
            assert found.get(name) == b"mine" or (overwrite and name in result.stdout)
    os.chdir("..")


def test_a_line_added_to_our_list_is_not_erased(source):
    run("pack", source, "out", "--points", 8)
    edited = Path("out/train_files.txt").read_text() + "more/shard.h5\n"
    write("out/train_files.txt", edited)
    assert (
        f"train_files.txt: {EDITED}" in run("pack", source, "out", "--points", 8, status=1).stderr
    )
    assert Path("out/train_files.txt").read_text() == edited
    assert "train_files.txt" in run("pack", source, "out", "--points", 8, "--overwrite").stdout


def test_an_edit_of_the_same_size_is_seen_even_under_a_later_manifest(source):
    run("sample", source, "out", "--points", 8, "--format", "txt")
    cloud = Path("out/a/train/a_0000.txt")
    write(cloud, cloud.read_bytes().replace(b"1", b"2"))
    os.utime("out/manifest.json", (2e9, 2e9))
    assert EDITED in run("sample", source, "out", "--points", 8, "--format", "txt", status=1).stderr


def test_a_refusal_comes_before_the_work_and_lists_ten_files(source):
    for number in range(10, 25):
        write(f"out/ply_data_train{number}.h5", "theirs")
    message = run("pack", source, "out", status=1).stderr
    assert "These 15 would" in message and message.count(FOREIGN) == 10
    assert not Path("out/.modelnet-tool").exists()


def test_a_file_that_a_glob_would_take_stays_and_is_named(source):
    write("out/ply_data_train_backup.h5", "mine")
    assert "ply_data_train_backup.h5" in report("pack", source, "out", "--points", 8)["notes"][-1]


@pytest.mark.parametrize("name", ["modelnet40_train_8192points_uniform.pth", "modelnet40_test.pth"])
def test_pointcepts_cache_does_not_outlive_its_clouds(source, name):
    flags = ["pack", source, "out", "--layout", "text", "--points", 8]
    cache = write(f"out/{name}", "old")
    assert CACHE in run(*flags, status=1).stderr and cache.exists()
    assert name in run(*flags, "--overwrite").stdout and not cache.exists()


@links
def test_nothing_is_written_or_removed_through_a_link_in_out(source):
    run("sample", source, "out", "--points", 8)
    os.rename("out/c", "elsewhere")
    os.symlink("../elsewhere", "out/c")
    before = contents("elsewhere")
    assert not report("sample", source, "out", "--points", 8)["changed"]
    assert "link" in run("sample", source, "out", "--points", 9, "--overwrite", status=1).stderr
    shutil.rmtree(source / "c")
    assert "link" in run("sample", source, "out", "--points", 8, "--overwrite", status=1).stderr
    os.symlink("../mine.txt", write("mine.txt", "mine").with_name("out") / "shape_names.txt")
    os.unlink("out/c")
    run("pack", source, "out", "--points", 8, "--overwrite")
    assert contents("elsewhere") == before and Path("mine.txt").read_text() == "mine"


def test_nothing_is_written_inside_the_source():
    before = contents(make_source("out/a"))
    assert "in the source" in run("sample", "out/a", "out", "--overwrite", status=2).stderr
    assert contents("out/a") == before


def test_a_file_where_a_folder_must_go_stops_the_run_before_anything_is_removed(source):
    run("pack", source, "out", "--points", 8)
    write("out/b", "mine")
    before = contents("out")
    assert "needs a folder" in run("sample", source, "out", "--overwrite", status=1).stderr
    assert contents("out") == before
