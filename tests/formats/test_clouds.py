import io
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, random_cloud, report, rows_text, run, textbook_fps, write

from modelnet_tool import (
    Cloud,
    DataError,
    UsageError,
    read_cloud,
    read_mesh,
    sample_mesh,
    write_cloud,
)
from modelnet_tool.formats.files import read_shape

TABLE = random_cloud()
CSV, SPACED = rows_text(TABLE, ","), rows_text(TABLE)
COLOURS = np.random.default_rng(0).integers(0, 256, (50, 3))
LABELS = np.arange(50)[:, None] % 3


def saved(function, *args, **arrays):
    stream = io.BytesIO()
    function(stream, *args, **arrays)
    return stream.getvalue()


def with_a_wrong_byte(data):
    return data[:9000] + bytes([data[9000] ^ 1]) + data[9001:]


SPELLINGS = {
    "commas.txt": CSV,
    "commas and spaces.txt": rows_text(TABLE, ", "),
    "semicolons.csv": rows_text(TABLE, ";"),
    "decimal commas.csv": "X;Y;Z;Nx;Ny;Nz\n" + rows_text(TABLE, ";").replace(".", ","),
    "dates.csv": "day;x;y;z;nx;ny;nz\n"
    + "".join(f"1.2.2024;{row}\n" for row in rows_text(TABLE, ";").replace(".", ",").split()),
    "cloudcompare.asc": f"//X Y Z Nx Ny Nz\n50\n{SPACED}",
    "no return.txt": f"nan nan nan 0 0 0\n{SPACED}-1.#IND 1.#QNAN NaN 0 0 1\n",
    "batch.npy": saved(np.save, TABLE[None]),
    "fields.npy": saved(np.save, np.rec.fromarrays(TABLE.T[::-1], names="nz,ny,nx,z,y,x")),
    "coords.npz": saved(np.savez, coord=TABLE[:, :3].T, normal=TABLE[:, 3:], label=3, R=np.eye(3)),
    "tabs.xyz": rows_text(TABLE, "\t"),
    "count.pts": f"50\n{SPACED}",
    "header.csv": f"\ufeffX,Y,Z,Nx,Ny,Nz\n{CSV}".replace("\n", "\r\n"),
    "title.csv": f"Scan 7 of 2024,,,,,\n\nx,y,z,nx,ny,nz\n{CSV},,,,,\n",
    "comment.txt": f"# x y z nx ny nz\n{SPACED}",
    "quoted.csv": "".join('"' + '","'.join(line.split()) + '"\n' for line in SPACED.splitlines()),
    "reordered.csv": "//nz,ny,nx,z,y,x\n" + rows_text(TABLE[:, ::-1], ","),
    "index.csv": ",x,y,z,nx,ny,nz\n" + "".join(f"{i},{row}\n" for i, row in enumerate(CSV.split())),
    "names.csv": "id,x,y,z,nx,ny,nz\n" + "".join(f"p,{row}\n" for row in CSV.split()),
    "table.npy": saved(np.save, np.asfortranarray(TABLE)),
    "arrays.npz": saved(np.savez_compressed, points=TABLE[:, :3], normals=TABLE[:, 3:]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_cloud(name):
    cloud = read_shape(write(name, SPELLINGS[name]))
    assert (cloud.points == TABLE[:, :3]).all()
    assert (cloud.normals == TABLE[:, 3:].astype(np.float32)).all()


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("c.txt", SPACED.replace(".", ","), 1, "decimal comma"),
        ("c.txt", "1.234;5;6\n1,5;2;3\n", 2, "decimal comma"),
        ("c.txt", SPACED[:-45], 50, "truncated"),
        ("c.txt", f"60\n{SPACED}", 1, "count says 60"),
        ("c.txt", f"1 x 3 0 0 1\n{SPACED}", 1, "'x' is text"),
        ("c.txt", f"{SPACED}inf 0 0 0 0 1\n", 51, "finite"),
        ("c.txt", "nan nan nan\n0 0 0\n0 0 0\n", 1, "no points"),
        ("c.txt", f"{CSV}1,,3,0,0,1\n", 51, "5 numbers"),
        ("c.txt", f"{CSV}#DIV/0!,2,3,0,0,1\n", 51, "spreadsheet"),
        ("c.txt", f"1.5 m,2,3,0,0,1\n{CSV}", 1, "'m' is text"),
        ("c.txt", f"x,y,z\n{CSV}", 1, "header names 3"),
        ("c.txt", f"0,1,2,3,4,5\n{CSV}", 1, "columns' numbers"),
        ("c.txt", rows_text(np.c_[np.arange(50), TABLE]), 1, "index"),
        ("c.npy", saved(np.save, TABLE)[:-8], None, "truncated"),
        ("c.npy", saved(np.save, TABLE.T), None, "a point a row"),
        ("c.npy", saved(np.save, np.array([{}])), None, "objects"),
        ("c.npz", saved(np.savez, points=TABLE)[:-30], None, "damaged"),
        ("c.npz", with_a_wrong_byte(saved(np.savez, points=np.tile(TABLE, (9, 1)))), None, "CRC"),
        ("c.npz", saved(np.savez, points=TABLE, steps='{"format_version": 99}'), None, "later"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused(name, content, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_shape(write(name, content))
    assert caught.value.line == line


def test_an_array_that_is_not_used_is_not_unpacked():
    with zipfile.ZipFile("c.npz", "w") as archive:
        archive.writestr("xyz.npy", saved(np.save, TABLE[:, :3]))
        archive.writestr("rgb.npy", saved(np.save, COLOURS.astype(np.uint8)))
        archive.writestr("seg.npy", saved(np.save, LABELS))
        archive.writestr("features.npy", b"no array")
        archive.writestr("normals.npy", saved(np.save, np.ones((5000, 3))))
    cloud = read_cloud("c.npz")
    assert (cloud.colors == COLOURS).all() and (cloud.parts == LABELS[:, 0]).all()
    assert cloud.notes == {"columns": ("label = seg",), "unused": ("features", "normals")}
    assert "'normals'" in cloud.unusable["normals"]
    assert read_cloud("c.npz", "z,y,x").points.tolist() == TABLE[:, 2::-1].tolist()


UP = np.tile([0.0, 0, 1], (50, 1))
WRITTEN = {
    "points": {},
    "normals": {"normals": TABLE[:, 3:]},
    "a flat sheet": {"normals": UP, "parts": LABELS[:, 0]},
    "a sheet but for rounding": {"normals": UP - [1e-9, 0, 0]},
    "labels": {"parts": LABELS[:, 0]},
    "dark colours": {"colors": COLOURS % 2},
    "everything": {"normals": TABLE[:, 3:], "colors": COLOURS, "parts": LABELS[:, 0]},
    "x that counts": {"points": np.c_[np.arange(50), TABLE[:, :2]], "parts": LABELS[:, 0]},
    "padding": {"points": np.tile([[0, 0, 0], [1, 0, 0], [0, 1, 0]], (17, 1))[:50]},
}


@pytest.mark.parametrize("suffix", ["npz", "ply", "txt", "npy"])
@pytest.mark.parametrize("name", WRITTEN)
def test_a_written_cloud_reads_back(name, suffix):
    cloud = Cloud(**{"points": TABLE[:, :3], **WRITTEN[name]})
    write_cloud(f"c.{suffix}", cloud)
    expected = {"points": cloud.points, **cloud.point_data}
    back = read_cloud(f"c.{suffix}")
    found = {"points": back.points, **back.point_data}
    assert found.keys() == expected.keys() - ({"normals", "parts"} if suffix == "npy" else set())
    for key in found:
        np.testing.assert_allclose(found[key], expected[key], atol=1e-6)


def test_text_has_a_header_only_if_it_needs_one_and_numpy_reads_it():
    write_cloud("c.txt", Cloud(TABLE[:, :3], TABLE[:, 3:], parts=LABELS[:, 0]))
    assert "x" not in Path("c.txt").read_text()
    write_cloud("c.txt", Cloud(TABLE[:, :2], parts=LABELS[:, 0]))
    assert read_cloud("c.txt").points.shape == (50, 2)
    assert np.loadtxt("c.txt", delimiter=",").shape == (50, 3)


def test_our_npz_keeps_every_row_and_has_no_timestamp(monkeypatch):
    cloud = Cloud([[0, 0, 0]] * 9 + [[1, 2, 3]], [[0, 0, 0]] + [[0, 0, 1]] * 9)
    write_cloud("a.npz", cloud)
    assert len(read_cloud("a.npz").normals) == len(read_cloud("a.npz", "x,y,z").points) == 10
    monkeypatch.setattr(time, "time", lambda: 1e9)
    write_cloud("b.npz", cloud)
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()


def test_npy_is_float32_unless_that_would_spoil_the_shape():
    write_cloud("c.npy", Cloud(TABLE[:, :3] + 1000, colors=COLOURS))
    assert np.load("c.npy").dtype == "f4"
    np.testing.assert_allclose(np.load("c.npy")[:, 3:], COLOURS / 255, 1e-6)
    for points in (TABLE[:, :3] + 5.4e6, TABLE[:, :3] * 1e-60, TABLE[:, :3] * 1e200):
        with pytest.raises(DataError, match="doesn't fit float32"):
            write_cloud("c.npy", points)


def test_the_api_tells_clouds_from_meshes():
    with pytest.raises(DataError, match="read_mesh"):
        read_cloud(write("m.off", off_text(*lump(0))))
    with pytest.raises(DataError, match="read_cloud"):
        read_mesh(write("c.txt", SPACED))
    with pytest.raises(UsageError, match="can be written as"):
        write_cloud("c.stl", TABLE[:, :3])


@pytest.mark.parametrize("suffix", ["npz", "ply", "txt"])
def test_thinning_starts_at_the_first_point_and_keeps_columns_in_step(suffix):
    run(
        "sample",
        write("c.txt", rows_text(np.hstack([TABLE, LABELS]))),
        f"t.{suffix}",
        "--points",
        20,
    )
    cloud, chosen = read_shape(Path(f"t.{suffix}")), textbook_fps(TABLE[:, :3], 20)
    np.testing.assert_allclose(np.hstack([cloud.points, cloud.normals]), TABLE[chosen], atol=1e-6)
    assert (cloud.parts == LABELS[chosen, 0]).all()


def test_points_in_the_plane_are_thinned_and_normalised():
    run("sample", write("c.csv", rows_text(TABLE[:, :2], ",")), "t.txt", "--points", 10)
    expected = TABLE[textbook_fps(TABLE[:, :2], 10), :2]
    np.testing.assert_allclose(np.loadtxt("t.txt", delimiter=","), expected, atol=1e-6)
    run("normalize", "t.txt", "u.npz")
    assert np.hypot(*np.load("u.npz")["points"].T).max() == pytest.approx(1)


def test_area_takes_a_random_subset_and_a_short_cloud_repeats():
    write("c.txt", SPACED)
    assert report("sample", "c.txt", "t.npz", "--method", "area", "--points", 60)["padded"] == 1
    points = np.load("t.npz")["points"].tolist()
    assert points[:50] != TABLE[:, :3].tolist() and points[50:] == points[:10]
    assert sorted(points[:50]) == sorted(TABLE[:, :3].tolist())


@pytest.mark.parametrize("scale", [1, 1e-9, 1e-30, 1e12])
def test_written_clouds_keep_the_points_of_the_api_at_any_size(scale):
    vertices, faces = lump(0)
    cloud = sample_mesh(read_mesh(write("m.off", off_text(vertices * scale, faces))), 30)
    for name in ("c.npz", "c.ply", "c.txt"):
        run("sample", "m.off", name, "--points", 30)
    arrays = np.load("c.npz", allow_pickle=False)
    assert [arrays[n].dtype for n in ("points", "normals", "face_ids")] == ["f8", "f4", "i4"]
    assert (arrays["points"] == cloud.points).all()
    assert (trimesh.load("c.ply", process=False).vertices == cloud.points).all()
    text = np.loadtxt("c.txt", delimiter=",")
    np.testing.assert_allclose(text[:, :3] / scale, cloud.points / scale, atol=1e-5)
