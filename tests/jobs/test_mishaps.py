"""What a newcomer does by mistake is refused, or shown in the summary, and never passes quietly."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import make_source, report, run, write
from manual import box
from surveys import label_names, table_of, write_room, write_tiles

import modelnet_tool as mt


@pytest.fixture
def chairs():
    pieces = {"seat": box((1, 1, 1)), "leg": box((1, 1, 1), (0, -2, 0))}
    for name in "ab":
        write(f"chairs/{name}.glb", trimesh.Scene(pieces).export(file_type="glb"))
    return "chairs"


@pytest.mark.parametrize("flag", ["--exclude", "--labels", "--pattern", "--classes", "--part-map"])
def test_a_second_list_does_not_silently_replace_the_first(source, flag):
    output = run("pack", source, "out", flag, "one", flag, "other", status=2).output
    assert f"{flag} can be given only once" in output


def test_parts_that_the_map_misses_are_named(chairs):
    write("map.csv", "seat,top\nlegs,base\n")
    output = run("pack", chairs, "out", "--layout", "part", "--part-map", "map.csv").output
    assert "no row of --part-map fits, and that keep their names: 1 (leg)" in output


def test_a_map_that_should_remove_a_part_says_if_it_did_not(chairs):
    write("map.csv", "legs,-\n")
    assert "removed nothing" in run("pack", chairs, "out", "--part-map", "map.csv").output
    write("map.csv", "leg,-\n")
    assert "removed nothing" not in run("pack", chairs, "out2", "--part-map", "map.csv").output


def test_no_label_is_only_for_scenes(chairs):
    write("map.csv", "seat,seat\n*,-1\n")
    result = run("pack", chairs, "out", "--layout", "part", "--part-map", "map.csv", status=2)
    assert "only in scenes" in result.output


@pytest.mark.parametrize(
    ("parts", "advice"), [("../labels/{name}.txt", "holds both"), ("a_labels.txt", "{name}")]
)
def test_a_path_of_labels_that_cannot_work_says_why(chairs, parts, advice):
    write("labels/a.txt", "0\n")
    result = run("pack", chairs, "out", "--layout", "part", "--parts", parts, status=2)
    assert advice in result.output


def test_a_workbook_is_to_be_saved_as_csv(chairs):
    with zipfile.ZipFile("facts.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    assert "CSV UTF-8" in run("pack", chairs, "out", "--labels", "facts.xlsx", status=1).output


def test_empty_cells_of_a_measurement_are_counted(chairs):
    write("facts.csv", "name,mass\na,1.5\nb,#N/A\n")
    assert "mass (numbers, 1 missing)" in run("pack", chairs, "out", "--labels", "facts.csv").output


def test_an_unfinished_pack_is_called_that(source):
    write(source / "a/train/bad.off", "OFF\n")
    run("pack", source, "out", status=1)
    assert "run that command again" in run("inspect", "out", status=1).output
    with pytest.raises(mt.DataError, match="run that command again"):
        mt.load_split("out", "train")


def test_colors_are_not_offered_where_they_are_refused():
    ball = trimesh.creation.icosphere(1)
    ball.visual.vertex_colors = [200, 0, 0, 255]
    write("balls/a.ply", ball.export(file_type="ply"))
    assert "see --colors" in run("pack", "balls", "shards").output
    output = run("pack", "balls", "scans", "--layout", "pcn").output
    assert "--colors" not in output and "no place for colours" in output


@pytest.mark.parametrize("name", ["TRAİN", "traın"])  # noqa: RUF001
def test_a_folder_that_only_looks_like_a_split_is_none(name):
    source = make_source("source", "a", train=1, test=1)
    (source / "a/train").rename(source / "a" / name)
    write(source / f"{name}.txt", "")
    summary = report("pack", source, "out", "--pattern", "{class}/{split}/{name}.off")
    assert summary["splits"] == {"test": 1}


def write_areas():
    for seed, room in enumerate(["Area_1/office_1", "Area_2/office_1", "Area_2/lobby_1"]):
        write_room(f"raw/{room}", ["chair_1", "chair_2", "wall_1"], seed)
    write_room("raw/Area_2/hall_1", ["door_1", "wall_1"], 9)


def test_the_first_pattern_offered_for_s3dis_keeps_rooms_apart_and_joins_chairs():
    write_areas()
    output = run("pack", "raw", "out", "--layout", "pointcept", status=1).output
    pattern = output.split("--pattern ")[1].split()[0].strip("'\"")
    assert (
        report("pack", "raw", "out", "--layout", "pointcept", "--pattern", pattern)["shapes"] == 4
    )
    assert label_names("out").tolist() == ["chair", "door", "wall"]
    assert report("inspect", "raw", "--config", "s3dis")["shapes"] == 4


def test_rooms_of_one_name_get_different_lines():
    write_areas()
    write("splits.csv", "name,split\nArea_1/office_1,test\nArea_2/office_1,test\nhall_1,train\n")
    run("pack", "raw", "out", "--config", "s3dis", "--labels", "splits.csv")
    rooms = set(Path("out/room_filelist.txt").read_text().split())
    assert rooms == {"Area_5_Area-1_office_1", "Area_5_Area-2_office_1", "Area_1_hall_1"}


@pytest.mark.parametrize(
    "flags",
    [["pointcept", "--voxel", 0.2], ["pointcept", "--block", 2], ["blocks", "--points", 99]],
)
def test_a_scene_that_was_cut_is_packed_again_as_the_whole_scene(flags):
    write_tiles()
    run("pack", "tiles", "cut", "--layout", "pointcept", "--block", 1)
    run("pack", "tiles", "whole", "--layout", "pointcept")
    for source in ("cut", "whole"):
        run("pack", source, f"from_{source}", "--layout", *flags)
    assert table_of("from_cut") == table_of("from_whole")
    for split in ("train", "test"):
        found, wanted = (mt.load_split(out, split) for out in ("from_cut", "from_whole"))
        for key in ("data", "label", "pointId"):
            assert np.array_equal(np.concatenate(found[key]), np.concatenate(wanted[key]))


def test_blocks_are_not_cut_from_blocks():
    write_tiles()
    output = run("pack", "tiles", "out", "--layout", "blocks").output
    assert " blocks of 4,096 points" in output and "unlabeled" not in output
    assert "pack the scans" in run("pack", "out", "again", "--layout", "blocks", status=2).output
