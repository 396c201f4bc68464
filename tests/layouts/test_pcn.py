"""The completion layout, read as its loaders read it."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import contents, lump, make_source, off_text, read_with_pypcd4, report, run, write

import modelnet_tool as mt

SMALL = {"layout": "pcn", "points": 512, "views": 2, "workers": 1}
FLAGS = ["--layout", "pcn", "--points", 512, "--views", 2, "--workers", 1]
SQUARE = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0.0]])
HALVES = [[0, 1, 2], [0, 2, 3]]


@pytest.fixture
def source():
    return make_source("source", "ab", 2, 1)


def read(path):
    cloud = read_with_pypcd4(path)
    assert cloud.fields == ("x", "y", "z")
    points = cloud.numpy()
    assert points.dtype == np.float32
    return points


def eye_of(path):
    return np.array(read_with_pypcd4(path).metadata.viewpoint[:3])


def table(out):
    return [json.loads(line) for line in Path(out, "shapes.jsonl").read_text().splitlines()]


def scans_of(out, row):
    return sorted(Path(out, row["split"], "partial", row["class"], row["name"]).iterdir())


def notes_of(*args):
    return " ".join(report("pack", *args)["notes"])


def assert_first_hits(points, eye, corners):
    """No triangle lies before a point, and one lies at it."""
    weights = np.einsum("nd,tdk->ntk", points - eye, np.linalg.inv(corners - eye))
    nearness = np.where(weights.min(axis=2) > -1e-4, weights.sum(axis=2), 0).max(axis=1)
    assert (np.abs(nearness - 1) < 1e-4).mean() > 0.995


def test_pointr_and_snowflakenet_find_every_file(source):
    run("pack", source, "out", "--config", "pcn", "--val-fraction", 0.5, "--workers", 1)
    names = json.loads(Path("out/shapenet_synset_dict.json").read_text())
    seen = []
    for category in json.loads(Path("out/PCN.json").read_text()):
        class_id = category["taxonomy_id"]
        assert names[class_id] == category["taxonomy_name"]
        for split in ("train", "val", "test"):
            for name in category[split]:
                seen.append((class_id, split, name))
                whole = f"out/{split}/complete/{class_id}/{name}.pcd"
                points = read(whole)
                assert points.shape == (16384, 3)
                assert np.abs(points.min(axis=0) + points.max(axis=0)).max() < 1e-6
                assert np.linalg.norm(np.ptp(points, axis=0)) == pytest.approx(1)
                for view in range(8 if split == "train" else 1):
                    scan = read(f"out/{split}/partial/{class_id}/{name}/{view:02d}.pcd")
                    assert 64 <= len(np.unique(scan, axis=0)) == len(scan) <= 2048
                if split == "test":
                    assert np.array_equal(read(whole.replace("complete", "partial")), scan)
    assert sorted(seen) == sorted((row["class"], row["split"], row["name"]) for row in table("out"))
    assert len(list(Path("out").rglob("*.pcd"))) == 2 * (9 + 2 + 3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"center": "centroid", "scale": "radius", "method": "fps"},
        {"no_normalize": True, "axes": "-z,y,x"},
        {"scale": 3, "camera": "any", "surface": "visible"},
        {"method": "face-centroid"},
    ],
)
@pytest.mark.parametrize("normalized_first", [False, True])
def test_scans_are_first_hits_in_the_frame_of_their_cloud(source, options, normalized_first):
    given = source
    if normalized_first:
        given = "unit"
        run("normalize", source, given, "--axes", "y,z,x", "--workers", 1)
    mt.pack(given, "out", **SMALL, **options)
    for row in table("out")[:2]:
        mesh = trimesh.load_mesh(source / row["source"], process=False)
        words = row["axes"].split(",")
        signs = [-1 if word[0] == "-" else 1 for word in words]
        turned = mesh.triangles[..., ["xyz".index(word[-1]) for word in words]] * signs
        corners = (turned - row["center"]) / row["scale"]
        for path in scans_of("out", row):
            assert_first_hits(read(path), eye_of(path), corners)


def test_the_camera_is_level_at_the_official_distance(source):
    mt.pack(source, "out", **SMALL)
    mt.pack(source, "any", **SMALL, camera="any")
    eyes = []
    for row in table("out"):
        points = read(f"out/{row['split']}/complete/{row['class']}/{row['name']}.pcd")
        for path in scans_of("out", row):
            eyes.append(eye_of(path))
            assert np.linalg.norm(eyes[-1]) == pytest.approx(1.4 * np.ptp(points, axis=0).max())
    assert np.abs(eyes)[:, 1].max() < 1e-9
    assert len(np.unique(eyes, axis=0)) == len(eyes)
    heights = [eye_of(path)[1] for path in Path("any/train/partial").rglob("*.pcd")]
    assert np.ptp(heights) > 0.5


def test_a_view_depends_on_the_seed_but_not_on_the_split_or_the_other_views():
    def first_scan(out, split, **options):
        shape = mt.Shape("one", mt.Mesh(*lump(0)), "a", split)
        mt.pack([shape], out, **SMALL | options)
        return Path(out, split, "partial/a/one/00.pcd").read_bytes()

    first = first_scan("a", "train")
    assert first == first_scan("b", "train", views=5) == first_scan("c", "test")
    assert first != first_scan("d", "train", seed=1)


def test_a_level_plate_is_seen_from_elsewhere_and_an_upright_one_is_thinned_evenly():
    level = mt.Shape("level", mt.Mesh(SQUARE[:, [0, 2, 1]], HALVES), "a")
    mt.pack([level, mt.Shape("upright", mt.Mesh(SQUARE, HALVES), "a")], "out", **SMALL)
    assert abs(eye_of("out/train/partial/a/level/00.pcd")[1]) > 0
    for path in Path("out/train/partial/a/upright").iterdir():
        points = read(path)
        assert len(np.unique(np.floor(points[:, :2] / 0.01), axis=0)) > 0.995 * len(points)


def test_a_far_speck_does_not_move_the_camera():
    vertices, triangles = lump(0)
    speck = np.eye(3) * 1e-4 + [900, 0, 0]
    triangles = np.vstack([triangles, len(vertices) + np.arange(3)])
    mt.pack([mt.Shape("one", mt.Mesh(np.vstack([vertices, speck]), triangles))], "out", **SMALL)
    assert all(len(scan) > 500 for scan in mt.load_split("out")["scans"][0])


def test_a_removed_part_is_neither_seen_nor_in_the_way():
    vertices = np.vstack([lump(0)[0] - [5, -7, 11], trimesh.creation.box([9, 9, 9]).vertices])
    triangles = np.vstack([lump(0)[1], trimesh.creation.box().faces + 42])
    mesh = mt.Mesh(vertices, triangles, parts=["lump"] * 80 + ["crate"] * 12)
    mt.pack([mt.Shape("one", mesh)], "out", **SMALL, part_map=write("map.csv", "crate,-\n"))
    (row,) = table("out")
    for path in scans_of("out", row):
        corners = (vertices[triangles[:80]] - row["center"]) / row["scale"]
        assert_first_hits(read(path), eye_of(path), corners)


def test_a_needle_is_a_bad_file_and_a_second_run_makes_only_what_is_missing(source):
    needle = write("source/a/train/needle.off", off_text(SQUARE * [1, 1e-7, 1], HALVES))
    assert "too thin to scan" in run("pack", source, "out", *FLAGS, status=1).output
    assert not contents("out")
    assert report("pack", source, "out", *FLAGS, "--skip-bad")["made"] == 0
    assert not any("needle" in name for name in contents("out"))
    assert b"needle" not in Path("out/PCN.json").read_bytes()

    write(needle, off_text(*lump(9)))
    assert report("pack", source, "out", *FLAGS, "--overwrite")["made"] == 1
    run("pack", source, "fresh", *FLAGS, "--workers", 2)
    assert contents("out") == contents("fresh")
    Path("out/train/partial/a/needle/01.pcd").unlink()
    assert report("pack", source, "out", *FLAGS)["made"] == 1
    assert contents("out") == contents("fresh")


def test_other_settings_need_overwrite_and_leave_no_old_scans(source):
    mt.pack(source, "out", **SMALL | {"views": 3})
    before = contents("out")
    with pytest.raises(mt.ModelNetError, match="overwrite"):
        mt.pack(source, "out", **SMALL)
    assert contents("out") == before
    mt.pack(source, "out", **SMALL, overwrite=True)
    mt.pack(source, "fresh", **SMALL)
    assert contents("out") == contents("fresh")


def test_load_split_gives_each_shape_its_scans(source):
    mt.pack(source, "out", **SMALL)
    for split, views in (("train", 2), ("test", 1)):
        loaded = mt.load_split("out", split, names=True)
        rows = [row for row in table("out") if row["split"] == split]
        assert loaded["name"].tolist() == [row["name"] for row in rows]
        for row, points, scans in zip(rows, loaded["data"], loaded["scans"], strict=True):
            whole = read(f"out/{split}/complete/{row['class']}/{row['name']}.pcd")
            assert np.array_equal(points, whole)
            assert len(scans) == views
            for scan, path in zip(scans, scans_of("out", row), strict=True):
                assert scan.dtype == np.float32 and np.array_equal(scan, read(path))


def test_as_a_source_it_is_its_whole_clouds(source):
    mt.pack(source, "out", **SMALL)
    summary = mt.pack("out", "again", layout="npy", points=512, center="box", workers=1)
    assert summary["shapes"] == 6 and summary["not_taken"] == 0
    first, second = (mt.load_split(out, names=True) for out in ("out", "again"))
    assert first["name"].tolist() == second["name"].tolist() and "scans" not in second
    assert np.allclose(np.sort(first["data"], axis=1), np.sort(second["data"], axis=1), atol=1e-6)
    assert np.allclose(first["center"], second["center"])
    assert np.allclose(first["scale"], second["scale"])


def test_inspect_checks_every_scan_and_draws_some(source):
    mt.pack(source, "out", **SMALL)
    found = report("inspect", "out", "--plot", "sheet.html", "--workers", 1)
    sizes = [len(read(path)) for path in Path("out").glob("*/partial/*/*/*.pcd")]
    assert found["shapes"] == 6 and not found["problems"]
    assert found["sizes"]["scan points"]["min"] == min(sizes)
    captions = re.findall("<figcaption>(.*?)<", Path("sheet.html").read_text())
    assert captions[:4] == ["a", "scan 00", "scan 01", "a"]
    run("inspect", "out", "--plot", "one.png", "--row", 0, "--workers", 1)

    changed = Path("out/train/partial/a/a_0000/01.pcd")
    changed.write_bytes(changed.read_bytes()[:-4] + bytes(4))
    Path("out/train/partial/b/b_0001/00.pcd").unlink()
    Path("out/test/partial/b/b_0002.pcd").unlink()
    text = run("inspect", "out", "--plot", "damaged.html", "--workers", 1, status=1).output
    assert all(str(Path(name)) in text for name in ("a_0000/01.pcd", "b_0001/00.pcd", "b_0002.pcd"))


@pytest.mark.parametrize("suffix", ["txt", "ply"])
def test_clouds_are_refused_as_a_whole(suffix):
    for name in ("one", "two"):
        Path("clouds/a/train").mkdir(parents=True, exist_ok=True)
        mt.write_cloud(f"clouds/a/train/{name}.{suffix}", lump(0)[0])
    with pytest.raises(mt.UsageError, match='layout="npy"'):
        mt.pack("clouds", "out", **SMALL, skip_bad=True)
    with pytest.raises(mt.UsageError, match='layout="npy"'):
        mt.pack([mt.Shape("one", mt.Cloud(lump(0)[0]))], "out", **SMALL)
    assert not Path("out").exists()


def test_a_cloud_among_meshes_is_a_bad_file(source):
    mt.write_cloud("source/a/train/stray.ply", lump(0)[0])
    summary = report("pack", source, "out", *FLAGS, "--skip-bad")
    assert summary["shapes"] == 6 and "--layout npy" in str(summary["skipped"])


@pytest.mark.parametrize("options", [{"augment": 1}, {"colors": True}, {"shard_size": 4}])
def test_options_that_it_has_no_use_for_are_refused(source, options):
    with pytest.raises(mt.UsageError, match="can't apply"):
        mt.pack(source, "out", **SMALL, **options)
    with pytest.raises(mt.UsageError, match="views can't apply"):
        mt.pack(source, "out", views=3)


def test_the_summary_warns_of_paths_that_loaders_would_rewrite(source):
    assert "'complete'" not in notes_of(source, "out", *FLAGS)
    assert "this folder has the word 'complete'" in notes_of(source, "incomplete/out", *FLAGS)
    write("source/a/test/incomplete.off", off_text(*lump(9)))
    assert "(a/incomplete)" in notes_of(source, "other", *FLAGS)


def test_classes_get_shapenets_names_and_lie_under_their_synsets():
    make_source("core", ["02691156", "mine"], 1, 1)
    taxonomy = [{"synsetId": "02691156", "name": "airplane,aeroplane,plane", "children": []}]
    write("core/taxonomy.json", json.dumps(taxonomy))
    mt.pack("core", "out", **SMALL)
    names = json.loads(Path("out/shapenet_synset_dict.json").read_text())
    assert names == {"02691156": "airplane", "mine": "mine"}

    Path("core/taxonomy.json").unlink()
    mt.pack("core", "again", **SMALL, labels="out/PCN.json")
    assert contents("again", "**/*.pcd") == contents("out", "**/*.pcd")
    assert Path("again/PCN.json").read_bytes() == Path("out/PCN.json").read_bytes()


def test_names_that_would_share_a_path_are_kept_apart():
    names = ["one", "one.pcd"]
    shapes = [mt.Shape(name, mt.Mesh(*lump(k)), "a", "test") for k, name in enumerate(names)]
    mt.pack(shapes, "out", **SMALL)
    (category,) = json.loads(Path("out/PCN.json").read_text())
    assert category["train"] == category["val"] == []
    assert all(Path(f"out/test/partial/a/{name}.pcd").is_file() for name in category["test"])
    assert mt.load_split("out", "test", names=True)["name"].tolist() == names
