"""The files of --plot and --twins replace only our own unchanged work, and never an input."""

import csv
import errno
import os
import re
import shutil
import threading
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import links, lump, off_text, random_cloud, report, rows_text, run, write
from PIL import Image

import modelnet_tool as mt

PICTURES = ["p.png", "p.jpg", "p.pdf", "p.svg", "p.html"]
OUTPUTS = [*(("--plot", name) for name in PICTURES), ("--twins", "t.csv")]
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl wood\nf 1/1 2/2 3/3\n"


@pytest.fixture
def scans():
    """Two equal clouds, of which x is in train and y in test."""
    for path in ("train/x", "test/y"):
        write(f"set/a/{path}.txt", rows_text(random_cloud(20)[:, :3]))
    return Path("set")


@pytest.fixture
def chair():
    """An OBJ whose library names images that it uses, and images that it doesn't."""
    write("set/a/chair.obj", f"mtllib parts.mtl\n{TRIANGLE}")
    library = "newmtl wood\nmap_Kd chair.png\nmap_Bump -bm 2 fine grain.png\n"
    write("set/a/parts.mtl", library + "newmtl unused\nmap_Kd C:\\art\\Spare.JPG\n")
    Path("set/a/textures").mkdir()
    for name in ("chair.png", "fine grain.png", "textures/spare.jpg"):
        Image.new("RGB", (4, 4), "red").save(f"set/a/{name}")
    return Path("set/a/chair.obj")


def refused(*args, status):
    """Run a command whose last word is a file, which must stay as it is."""
    before = Path(args[-1]).read_bytes()
    result = run("inspect", *args, status=status)
    assert Path(args[-1]).read_bytes() == before
    assert ("part of the input" in result.stderr) == (status == 2)
    return result.stderr


@pytest.mark.parametrize(("option", "name"), OUTPUTS)
def test_our_own_file_is_replaced_only_while_it_is_unchanged(scans, option, name):
    run("inspect", scans, option, name)
    first = Path(name).read_bytes()
    write("set/b/train/z.txt", (scans / "a/test/y.txt").read_text())
    run("inspect", scans, option, name)
    ours = Path(name).read_bytes()
    assert ours != first

    middle = len(ours) // 2
    flipped = ours[:middle] + bytes([ours[middle] ^ 1]) + ours[middle + 1 :]
    for edited in (flipped, ours + b"\n", b"\n" + ours, ours[:-1], b"name,twin\na/x,a/y\n"):
        write(name, edited)
        assert "--overwrite" in refused(scans, option, name, status=1)
    run("inspect", scans, "--overwrite", option, name)
    assert len(Path(name).read_bytes()) > 90
    run("inspect", scans, option, name)


def test_marked_pictures_are_sound_in_their_formats(scans):
    for name in PICTURES[:4]:
        run("inspect", scans, "--plot", name)
    Image.open("p.png").verify()
    png, jpeg = (np.asarray(Image.open(name).convert("RGB"), float) for name in PICTURES[:2])
    assert np.abs(png - jpeg).mean() < 3 < png.std()
    assert Path("p.jpg").read_bytes()[6:10] == b"JFIF"
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")

    pdf = Path("p.pdf").read_bytes()
    table = pdf[int(re.search(rb"startxref\n(\d+)\n%%EOF\n$", pdf)[1]) :]
    offsets = re.findall(rb"(\d{10}) 00000 n", table)
    assert table.startswith(b"xref") and offsets
    for number, offset in enumerate(offsets, 1):
        assert pdf[int(offset) :].startswith(b"%d 0 obj" % number)


def test_the_marked_table_has_only_its_own_rows_and_excludes_them(scans):
    run("inspect", scans, "--twins", "t.csv")
    header, *rows = csv.reader(Path("t.csv").read_text().splitlines())
    assert header[:2] == ["name", "twin"] and rows == [["a/x", "a/y"]]
    found = report("inspect", scans, "--exclude", "t.csv")
    assert found["splits"] == {"test": 1}
    assert not any("no shape" in note["message"] for note in found["notes"])


def test_a_name_that_looks_like_a_mark_does_not_hide_the_real_one():
    shapes = [mt.Shape("modelnet-tool:sha256:" + "0" * 64, mt.Cloud(random_cloud()[:, :3]))]
    for _ in range(2):
        assert mt.inspect(shapes, plot="p.html", workers=1)["problems"] == []


def test_a_file_of_the_users_is_refused_before_any_shape_is_read():
    def never():
        raise AssertionError("the work began")

    write("index.html", "<p>mine</p>")
    with pytest.raises(mt.JobError, match="overwrite=True"):
        mt.inspect([mt.Shape("x", never)], plot="index.html", workers=1)


def test_a_file_that_appears_during_the_work_is_kept():
    def slow():
        write("index.html", "<p>mine</p>")
        return mt.Cloud(random_cloud()[:, :3])

    with pytest.raises(mt.JobError):
        mt.inspect([mt.Shape("x", slow)], plot="index.html", workers=1)
    assert Path("index.html").read_text() == "<p>mine</p>"


@pytest.mark.parametrize("image", ["chair.png", "fine grain.png", "textures/spare.jpg"])
def test_a_meshs_images_are_never_replaced(chair, image):
    for source in (chair, "set"):
        refused(source, "--overwrite", "--plot", f"set/a/{image}", status=2)


def test_an_image_that_a_lone_mesh_does_not_name_may_be_replaced(chair):
    shutil.copy("set/a/chair.png", "set/a/armchair.png")
    run("inspect", chair, "--overwrite", "--plot", "set/a/armchair.png")
    assert Image.open("set/a/armchair.png").width > 100


def test_our_own_picture_is_an_input_once_it_is_a_texture(chair):
    run("inspect", write("c.txt", "0 0\n1 1\n"), "--plot", "p.png")
    shutil.copy("p.png", "set/a/chair.png")
    for source in (chair, "set"):
        refused(source, "--overwrite", "--plot", "set/a/chair.png", status=2)


def test_no_file_of_a_source_or_of_its_tables_is_replaced(scans):
    run("inspect", scans, "--twins", "t.csv")
    write("labels.csv", "name,class\nx,c\ny,c\n")
    write("set/readme.md", "notes")
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.write("set/a/train/x.txt")
    refused(scans, "--overwrite", "--exclude", "t.csv", "--twins", "./t.csv", status=2)
    refused(scans, "--overwrite", "--labels", "labels.csv", "--twins", "labels.csv", status=2)
    refused(scans, "--overwrite", "--twins", "set/a/train/x.txt", status=2)
    refused(scans, "--overwrite", "--twins", "set/readme.md", status=2)
    refused("set.zip", "--overwrite", "--twins", "set.zip", status=2)


def test_our_own_picture_in_the_inspected_folder_is_replaced(scans):
    for _ in range(2):
        run("inspect", scans, "--plot", "set/sheet.html")


@links
def test_links_do_not_hide_an_input(chair):
    os.symlink("set/a/chair.png", "soft.png")
    os.link("set/a/chair.png", "hard.png")
    os.rename("set/a/textures", "store")
    os.symlink("../../store", "set/a/textures")
    for source in (chair, "set"):
        for name in ("soft.png", "hard.png", "store/spare.jpg"):
            refused(source, "--overwrite", "--plot", name, status=2)


@links
def test_a_link_or_a_pipe_is_written_through(scans):
    os.symlink("results/t.csv", "link.csv")
    run("inspect", scans, "--twins", "link.csv")
    assert Path("link.csv").is_symlink()

    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    run("inspect", scans, "--twins", "pipe")
    reader.join(10)
    assert Path("pipe").is_fifo() and received == [Path("results/t.csv").read_text()]


def test_a_folder_or_one_name_for_both_files_is_refused(scans):
    Path("folder.png").mkdir()
    assert "folder" in run("inspect", scans, "--plot", "folder.png", status=2).stderr
    run("inspect", scans, "--plot", "p.html", "--twins", "./p.html", status=2)
    assert not Path("p.html").exists()


def test_a_failed_write_leaves_the_old_file(scans, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run("inspect", scans, "--plot", "out/p.html")
    write("m.off", off_text(*lump(0)))
    monkeypatch.setattr(os, "fsync", full)
    assert "disk space" in refused("m.off", "--plot", "out/p.html", status=1)
    assert os.listdir("out") == ["p.html"]
