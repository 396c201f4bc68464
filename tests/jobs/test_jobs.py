"""Bad files, resuming and replacing, for every kind of output."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import contents, links, lump, make_source, off_text, report, run, write

from modelnet_tool import BadFilesError, JobError, load_split, pack
from modelnet_tool.jobs import reuse

JOBS = {
    "shards": ["pack", "--points", 16, "--shard-size", 4, "--list-prefix", "p"],
    "text": ["pack", "--points", 16, "--layout", "text"],
    "cached text": ["pack", "--points", 16, "--layout", "text", "--cache", 8],
    "npy": ["pack", "--points", 16, "--layout", "npy"],
    "tree": ["sample", "--points", 16],
}


@pytest.fixture(params=JOBS)
def job(request, source):
    def job(out, *flags, status=0):
        command, *own = JOBS[request.param]
        return report(command, source, out, *own, *flags, status=status)

    return job


def spoil(path):
    kept = path.with_name(f".{path.name}")
    path.rename(kept)
    write(path, "OFF\n3 1 0\n")
    return lambda: kept.replace(path)


def test_bad_files_are_all_listed_and_mending_them_redoes_little(source, job):
    job("clean")
    menders = [spoil(source / name) for name in ("a/train/a_0001.off", "c/test/c_0005.off")]
    problems = job("out", status=1)["problems"]
    assert [Path(problem["path"]).name for problem in problems] == ["a_0001.off", "c_0005.off"]
    assert contents("out") == {}
    for mend in menders:
        mend()
    assert 2 <= job("out")["made"] <= 8
    assert contents("out") == contents("clean") and not list(Path("out").glob(".*"))


def test_skip_bad_publishes_the_rest_and_says_what_it_skipped(source, job):
    spoil(source / "a/train/a_0001.off")
    job("out", status=1)
    summary = job("out", "--skip-bad")
    assert (summary["shapes"], summary["made"]) == (17, 0)
    (skipped,) = json.loads(Path("out/manifest.json").read_text())["skipped"]
    assert skipped["file"] == "a/train/a_0001.off" and "truncated" in skipped["message"]
    job("fresh", "--skip-bad")
    assert contents("out") == contents("fresh")
    assert not job("out", "--skip-bad")["changed"]
    job("out", status=1)
    assert report("inspect", "out")["shapes"] == 17


@pytest.mark.parametrize(
    ("bad", "rows"),
    [
        (range(3), [61, 64, 32]),
        (range(64), [64, 32]),
        ([159], [64, 63, 32]),
        (range(50), [32, 46, 32]),
    ],
)
def test_skipping_never_leaves_a_shard_under_a_batch(bad, rows):
    source = make_source("set", "a", 160, 0)
    for number in bad:
        write(source / f"a/train/a_{number:04d}.off", "")
    pack(source, "out", points=4, shard_size=64, no_shuffle=True, skip_bad=True)
    assert [shard["rows"] for shard in report("inspect", "out")["shards"].values()] == rows


def test_nothing_is_published_if_every_file_is_bad():
    write("set/a/train/x.off", "")
    with pytest.raises(BadFilesError, match="1 of 1"):
        pack("set", "out", skip_bad=True)


def test_the_same_command_only_touches_the_manifest(job):
    def times():
        return {p.name: p.stat().st_mtime_ns for p in Path("out").rglob("*") if p.is_file()}

    job("out")
    os.utime("out/manifest.json", (1, 1))
    before = times()
    summary = job("./out/")
    assert (summary["made"], summary["changed"]) == (0, False)
    assert [name for name, time in times().items() if before[name] != time] == ["manifest.json"]


def test_a_moved_pack_gets_new_lists_and_nothing_else(source):
    pack(source, "out", points=8)
    os.rename("out", "moved")
    assert pack(source, "moved", points=8)["made"] == 0
    assert Path("moved/test_files.txt").read_text() == "moved/ply_data_test0.h5\n"


def test_other_output_needs_overwrite_which_removes_stale_files_and_no_others(source, job):
    job("out")
    write("out/notes.txt", "mine")
    before = contents("out")
    assert "--overwrite" in job("out", "--seed", 1, status=1)["error"]
    shutil.rmtree(source / "c")
    assert "--overwrite" in job("out", status=1)["error"]
    assert contents("out") == before
    job("out", "--overwrite")
    job("fresh")
    assert contents("out") == contents("fresh") | {"notes.txt": b"mine"}
    assert not Path("out/c").exists()


def test_a_changed_file_is_redone_and_a_touched_one_changes_nothing(source, job):
    job("out")
    os.utime(source / "a/train/a_0000.off", (5, 5))
    assert not job("out")["changed"]
    write(source / "a/train/a_0000.off", off_text(*lump(77)))
    job("out", status=1)
    assert job("out", "--overwrite")["made"] == 0
    job("fresh")
    assert contents("out") == contents("fresh")


def test_a_new_recipe_or_setting_reuses_nothing(source, job, monkeypatch):
    mend = spoil(source / "a/train/a_0001.off")
    job("out", status=1)
    mend()
    assert job("out", "--seed", 1)["made"] == 18
    monkeypatch.setattr(reuse, "RECIPE_VERSION", -1)
    assert job("out", "--seed", 1)["made"] == 18


def test_damaged_files_are_never_reused(source, job):
    job("clean")
    mend = spoil(source / "a/train/a_0001.off")
    job("out", status=1)
    mend()
    for path in Path("out").glob(".*/*/**/*"):
        if path.is_file():
            write(path, path.read_bytes()[::-1])
    assert job("out")["made"] == 18
    first, second, *_ = (
        Path("out", r["file"]) for r in json.loads(Path("out/manifest.json").read_text())["files"]
    )
    first.unlink()
    job("out")
    write(second, second.read_bytes()[::-1])
    job("out", status=1)
    job("out", "--overwrite")
    assert contents("out") == contents("clean")


def test_a_failed_overwrite_leaves_the_old_output_whole(source, job):
    job("out")
    before = contents("out")
    spoil(source / "a/train/a_0001.off")
    job("out", "--overwrite", "--seed", 1, status=1)
    assert contents("out") == before


def test_someone_elses_shards_need_overwrite_too(source):
    write("out/ply_data_train7.h5", "theirs")
    with pytest.raises(JobError, match=r"ply_data_train7\.h5: not written by this tool"):
        pack(source, "out")
    pack(source, "out", overwrite=True)
    assert not Path("out/ply_data_train7.h5").exists()


@links
def test_out_may_lie_in_the_source_or_be_a_link(source, job):
    job(source / "out")
    assert job(source / "out")["made"] == 0
    os.mkdir("real")
    os.symlink("real", "link")
    assert job("link")["shapes"] == 18
    assert Path("link").is_symlink() and contents("real") == contents(source / "out")


def test_no_input_is_ever_replaced(source, job):
    before = contents(source)
    for out in (source, source / "a", source / "a/train/a_0000.off"):
        job(out, "--overwrite", status=2)
    assert contents(source) == before


@links
def test_an_input_that_links_into_out_is_not_replaced(source):
    run("sample", source, "out", "--points", 16)
    os.makedirs("set/a/train")
    os.symlink(os.path.abspath("out/a/train/a_0000.npz"), "set/a/train/a_0000.npz")
    before = contents("out")
    run("sample", "set", "out", "--points", 8, "--overwrite", status=2)
    assert contents("out") == before


@pytest.mark.parametrize("form", ["npz", "txt"])
def test_a_tree_that_lost_part_of_itself_is_not_packed(source, form):
    run("sample", source, "tree", "--points", 16, "--format", form)
    shutil.rmtree("tree/c")
    cut = Path(f"tree/a/train/a_0000.{form}")
    write(cut, cut.read_bytes()[:200])
    assert len(report("pack", "tree", "out", "--axes", "x,z,y", status=1)["problems"]) == 7


def test_a_second_run_on_one_out_refuses(source):
    def meanwhile(done, _):
        if done == 1:
            assert "another run" in run("pack", source, "out", status=1).stderr

    pack(source, "out", progress=meanwhile)
    assert len(load_split("out")["data"]) == 12


def test_a_manifest_cannot_name_files_outside_its_folder(source):
    pack(source, "out", points=8)
    victim, manifest = write("victim.txt", "mine"), Path("out/manifest.json")
    write(manifest, manifest.read_text().replace("shape_names.txt", "../victim.txt"))
    pack(source, "out", points=9, overwrite=True)
    assert victim.exists()
