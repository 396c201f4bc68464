import io
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import lump, off_text, random_cloud, report, rows_text, run, textbook_fps, write

from modelnet_tool import DataError, read_mesh, sample_mesh
from modelnet_tool.formats.files import read_shape

TABLE = random_cloud()
CSV, SPACED = rows_text(TABLE, ","), rows_text(TABLE)
COLOURS = np.random.default_rng(0).integers(0, 256, (50, 3))
LABELS = np.arange(50)[:, None] % 3


def saved(function, *args, **arrays):
    stream = io.BytesIO()
    function(stream, *args, **arrays)
    return stream.getvalue()


SPELLINGS = {
    "commas.txt": CSV,
    "commas and spaces.txt": rows_text(TABLE, ", "),
    "semicolons.csv": rows_text(TABLE, ";"),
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
        ("c.txt", rows_text(TABLE, ";").replace(".", ","), 1, "decimal comma"),
        ("c.txt", SPACED[:-45], 50, "truncated"),
        ("c.txt", f"60\n{SPACED}", 1, "count says 60"),
        ("c.txt", f"1 x 3 0 0 1\n{SPACED}", 1, "'x' is text"),
        ("c.txt", f"nan nan nan 0 0 1\n{SPACED}", 1, "finite"),
        ("c.txt", f"{CSV}1,,3,0,0,1\n", 51, "5 numbers"),
        ("c.txt", f"{CSV}#DIV/0!,2,3,0,0,1\n", 51, "spreadsheet"),
        ("c.txt", f"1.5 m,2,3,0,0,1\n{CSV}", 1, "'m' is text"),
        ("c.txt", f"x,y,z\n{CSV}", 1, "header names 3"),
        ("c.txt", f"0,1,2,3,4,5\n{CSV}", 1, "columns' numbers"),
        ("c.txt", rows_text(np.c_[np.arange(50), TABLE]), 1, "index"),
        ("c.npy", saved(np.save, TABLE)[:-8], None, "truncated"),
        ("c.npy", saved(np.save, TABLE[:, :3].T), None, "a point a row"),
        ("c.npy", saved(np.save, np.array([{}])), None, "objects"),
        ("c.npz", saved(np.savez, points=TABLE)[:-30], None, "damaged"),
        ("c.npz", saved(np.savez, points=TABLE, steps='{"format_version": 99}'), None, "later"),
    ],
)
def test_what_is_damaged_or_ambiguous_is_refused(name, content, line, cause):
    with pytest.raises(DataError, match=cause) as caught:
        read_shape(write(name, content))
    assert caught.value.line == line


@pytest.mark.parametrize("colours", [COLOURS, COLOURS / 255])
def test_colours_become_neither_normals_nor_labels_and_are_named(colours):
    write("c.txt", rows_text(np.hstack([TABLE[:, :3], colours])))
    assert "column 4, column 5, column 6" in run("sample", "c.txt", "c.npz", "--points", 9).stdout
    assert not {"normals", "parts"} & set(np.load("c.npz"))


def test_a_header_decides_what_columns_are():
    assert read_shape(write("c.csv", f"x,y,z,r,g,b\n{CSV}")).normals is None
    doubled = rows_text(TABLE * [1, 1, 1, 2, 2, 2], ",")
    normals = read_shape(write("c.csv", f"x,y,z,nx,ny,nz\n{doubled}")).normals
    np.testing.assert_allclose(normals, TABLE[:, 3:], atol=1e-6)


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
