import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, TOOL, links, posix, report, run, write

from modelnet_tool.cli import progress
from modelnet_tool.layouts.table import LAYOUTS


@pytest.mark.parametrize(
    "flags",
    [
        "--points 0",
        "--axes x,x,y",
        "--test-fraction 1",
        "--jitter 0.02",
        "--method area --oversample 2",
        "--no-normalize --center box",
        "--layout text --shard-size 5",
        "--layout part --list-prefix x",
        "--layout npy --cache 8",
        "--layout text --points 8 --cache 9",
        "--layout text --parts group",
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(source, flags):
    assert flags.split()[-2] in run("pack", source, "out", *flags.split(), status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "flags", ["--normals winding", "--surface visible", "--oversample 2", "--method vertex"]
)
def test_options_for_meshes_cannot_apply_to_clouds(source, flags):
    run("sample", source, "clouds", "--points", 8)
    assert flags.split()[0] in run("pack", "clouds", "out", *flags.split(), status=2).stderr


def test_clouds_of_differing_counts_need_points(source):
    for name, points in (("x", 8), ("y", 9)):
        run("sample", source / "a/train/a_0000.off", f"set/a/{name}.npz", "--points", points)
    assert "--points" in run("pack", "set", "out", status=2).stderr
    assert report("pack", "set", "out", "--points", 8)["shapes"] == 2


@links
def test_one_file_is_replaced_only_with_overwrite_and_never_if_it_is_the_source(source):
    mesh = source / "a/train/a_0000.off"
    assert [report("sample", mesh, "c.npz")["changed"] for _ in range(2)] == [True, False]
    run("sample", mesh, "c.npz", "--seed", 1, status=1)
    run("sample", mesh, "c.npz", "--seed", 1, "--overwrite")
    os.symlink(mesh, "link.off")
    run("normalize", mesh, "link.off", "--overwrite", status=2)
    run("sample", mesh, "c.obj", status=2)
    run("sample", mesh, "c.ply", "--format", "txt", status=2)
    run("pack", mesh, "out", status=2)


def test_flags_win_over_the_config(source):
    write("c.toml", '\ufeff[pack]\r\npoints = 8\r\nno-shuffle = true\r\nclasses = ["b", "a"]\r\n')
    summary = report("pack", source, "one", "--config", "c.toml")
    assert (summary["points"], list(summary["classes"])) == (8, ["b", "a"])
    assert report("pack", source, "two", "--config", "c.toml", "--points", 9)["points"] == 9


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("[pack]\n\npoint = 8", 3),
        ("[pack]\npoints = 'many'", 2),
        ("[pack]\npoints = 8.5", 2),
        ("points = 8", 1),
        ("[pack]\n[pakc]", 2),
        ("[pack]\npoints 8\n", 2),
    ],
)
def test_a_wrong_config_is_refused_with_its_line(source, text, line):
    result = run("pack", source, "out", "--config", write("c.toml", text), status=2)
    assert result.stderr.startswith(f"c.toml:{line}: ")


@pytest.mark.parametrize(
    ("preset", "points"),
    [
        ("modelnet40", 2048),
        ("modelnet10", 2048),
        ("pointnet-1024", 1024),
        ("point-bert", 10_000),
        ("modelnet40-text", 10_000),
    ],
)
def test_presets(source, preset, points):
    summary = report("pack", source, "out", "--config", preset)
    assert (summary["points"], summary["axes"]) == (points, "x,z,y")


def test_the_summary_goes_to_standard_output_unless_quiet(source):
    text = run("pack", source, "out").stdout
    assert "train 12, test 6" in text and "x,z,y: y is up, as in the official" in text
    assert run("pack", source, "quiet", "--quiet").output == ""


def test_a_log_gets_a_plain_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count().__next__)
    with progress.reporting("pack", quiet=False) as meter:
        for done in range(1, 601):
            meter(done, 600)
    lines = capsys.readouterr().err.splitlines()
    assert 10 < len(lines) < 20 and lines[1] == "pack: 2 of 600 shapes (0%) after 2 s"


@posix
def test_a_terminal_gets_a_bar(source):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([*TOOL, "pack", source, "out"], stderr=terminal, check=True)
    assert b"/18 [" in os.read(screen, 9999)


def test_help_groups_the_options_and_lists_the_presets():
    text = run("pack", "--help").stdout
    topics = ["Source", "Points", "Frame", "Output", "Job", "Layouts"]
    assert "Presets" not in run("sample", "--help").stdout
    assert all(re.search(rf"^  {name}  +[A-Z]", text, re.M) for name in LAYOUTS)
    assert re.findall(r"^(\w+):$", text, re.M) == topics
    listed = re.sub(r"-\n\s+", "-", text)
    assert all(path.stem in listed for path in ROOT.glob("configs/*.toml"))
    assert text.count("  modelnet-tool pack ") == 3
