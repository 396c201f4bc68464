"""What holds for other layouts holds for scenes: splits, resuming, bad files and inspection."""

import os
import re
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from helpers import contents, report, run, write
from surveys import scan, table_of, write_las, write_tiles

from modelnet_tool import JobError, pack
from modelnet_tool.formats import reading
from modelnet_tool.sources.readers import file_reader

OPTIONS = {
    "pointcept": {"layout": "pointcept", "block": 1.5, "colors": True},
    "blocks": {"layout": "blocks", "points": 128, "shard_size": 7, "colors": True},
}
each_layout = pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)


@each_layout
def test_splits_go_by_scene_so_one_scan_cannot_be_split(options):
    write_tiles(names="abcd")
    pack("tiles", "out", test_fraction=0.5, workers=1, **options)
    pairs = {(row["name"], row["split"]) for row in table_of("out")}
    assert sorted(split for _, split in pairs) == ["test", "test", "train", "train"]

    write_tiles("one", names="a")
    flags = ["--layout", options["layout"], "--test-fraction", 0.2]
    assert "Splits go by scene" in run("pack", "one", "other", *flags, status=2).output


@each_layout
def test_an_interrupted_pack_resumes_to_the_same_bytes(options):
    write_tiles()
    whole = pack("tiles", "whole", workers=2, **options)
    staged = Path("out/.modelnet-tool")

    def stop_once_two_are_written(done, _):
        if done == 3 and any(staged.rglob("*.h5")) | any(staged.rglob("*.npy")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack("tiles", "out", workers=1, progress=stop_once_two_are_written, **options)
    assert pack("tiles", "out", workers=1, **options)["made"] < whole["made"]
    assert contents("out") == contents("whole")
    assert pack("tiles", "out", workers=1, **options)["made"] == 0


@each_layout
def test_skipping_a_bad_scene_gives_the_pack_of_the_others(options):
    write_tiles()
    pack("tiles", "clean", workers=1, **options)
    write("tiles/train/ab.las", Path("tiles/train/a.las").read_bytes()[:5000])
    with pytest.raises(JobError, match=r"ab\.las"):
        pack("tiles", "out", workers=1, **options)
    assert len(pack("tiles", "out", workers=1, skip_bad=True, **options)["skipped"]) == 1
    assert contents("out") | {"manifest.json": 0} == contents("clean") | {"manifest.json": 0}


def test_fewer_blocks_replace_all_the_earlier_shards():
    write_tiles()
    pack("tiles", "out", workers=1, **OPTIONS["blocks"])
    with pytest.raises(JobError, match="overwrite"):
        pack("tiles", "out", workers=1, block=2, **OPTIONS["blocks"])
    pack("tiles", "out", workers=1, block=2, overwrite=True, **OPTIONS["blocks"])
    pack("tiles", "fresh", workers=1, block=2, **OPTIONS["blocks"])
    assert contents("out") == contents("fresh")


@each_layout
def test_inspect_finds_no_fault_and_draws_by_label(options):
    write_tiles()
    write("map.csv", "2,ground\n5,tree\n6,-1\n")
    pack("tiles", "out", workers=1, part_map="map.csv", **options)
    found = report("inspect", "out", "--plot", "out.html")
    assert found["problems"] == []
    assert [note for note in found["notes"] if "PointNet opens" not in str(note)] == []
    legend = re.findall(r"</span>([^<]+)", Path("out.html").read_text())
    assert legend == ["no label", "ground", "tree"]


@pytest.fixture
def mapping_all_files(monkeypatch):
    monkeypatch.setattr(reading, "LEAST_MAPPED_BYTES", 1000)


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"layout": "pointcept", "voxel": 0.01}, {"layout": "blocks", "points": 64}],
    ids=["pointcept", "blocks"],
)
def test_a_scan_takes_under_70_bytes_a_point(options, is_zipped, mapping_all_files):
    count = 600_000
    write_las("tiles/a.las", *scan(count))
    with zipfile.ZipFile("tiles.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write("tiles/a.las")
    write_tiles("small", names="a")
    pack("small", "warm", workers=1, colors=True, **options)
    tracemalloc.start()
    pack("tiles.zip" if is_zipped else "tiles", "out", workers=1, colors=True, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 70 * count


@pytest.mark.parametrize("start", [b"LASF", b"junk"])
def test_a_scan_that_changes_while_it_is_mapped_stops_the_job(
    start, mapping_all_files, monkeypatch
):
    write_tiles(names="a")
    parse = file_reader.parse

    def parse_after_a_change(*arguments):
        with open("tiles/a.las", "r+b") as stream:
            stream.write(start)
        os.utime("tiles/a.las", ns=(1, 1))
        return parse(*arguments)

    monkeypatch.setattr(file_reader, "parse", parse_after_a_change)
    with pytest.raises(JobError, match="changed during the run"):
        pack("tiles", "out", workers=1, layout="pointcept", skip_bad=True)
