"""A list of shapes from Python as a source."""

import pickle
import threading

import numpy as np
import pytest
import trimesh
from helpers import lump, make_source, random_cloud

import modelnet_tool as mt
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.python_shapes import Shape, list_shapes, shared

MESH = mt.Mesh(*lump(0), name="own")


def read_all(shapes, **options):
    with shared(shapes, remote=False) as shape_list:
        source = list_shapes(shape_list, SourceSettings(**options))
        return [source.reader.read(entry) for entry in source.entries]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((7, MESH), "name must be text"),
        (("", MESH), "name must be text"),
        (("a/b", MESH), "slash"),
        (("m", MESH, 3), "class_name must be text"),
        (("m", MESH, "a", "dev"), "train, test or val"),
        (("m", np.eye(3)), r"ndarray.*Cloud\(points\)"),
        (("m", trimesh.Scene()), r"to_mesh\(\)"),
    ],
)
def test_wrong_arguments_are_refused_at_once(arguments, cause):
    with pytest.raises(mt.UsageError, match=cause):
        Shape(*arguments)


@pytest.mark.parametrize(
    ("shapes", "options", "cause"),
    [
        ([], {}, "empty"),
        ([MESH], {}, "item 0 .* is a Mesh"),
        ([Shape("m", MESH), Shape("m", MESH)], {}, "two shapes .* called 'm'"),
        ([Shape("m", lambda: None)], {}, "gave a NoneType"),
        ([Shape("m", MESH)], {"pattern": "{name}.off"}, "pattern"),
        ([Shape("m", MESH)], {"columns": "x,y,z"}, "columns"),
        ([Shape("m", MESH)], {"parts": "{name}.txt"}, "parts"),
    ],
)
def test_a_wrong_list_or_option_is_refused(shapes, options, cause):
    with pytest.raises(mt.UsageError, match=cause):
        read_all(shapes, **options)


def test_a_name_may_be_in_several_classes_and_splits():
    places = [("10", "train"), ("9", "train"), ("9", "test")]
    with shared([Shape("m", MESH, *place) for place in places], remote=False) as shape_list:
        source = list_shapes(shape_list, SourceSettings())
    assert sorted(entry.id for entry in source.entries) == ["10/m", "9/test/m", "9/train/m"]
    assert source.classes == ["9", "10"] and source.has_splits


def test_the_callers_objects_are_checked_and_left_as_they_are():
    [mesh] = read_all([Shape("m", MESH)])
    assert (mesh.name, MESH.name) == ("m", "own")
    spoilt = mt.Cloud(random_cloud()[:, :3])
    spoilt.points[3] = np.nan
    with pytest.raises(mt.DataError, match=r"^unlabeled/c: points must be finite"):
        read_all([Shape("c", spoilt)])


def test_a_cloud_that_was_moved_since_it_was_normalised_is_normalised_again():
    cloud = mt.normalize_cloud(mt.Cloud(random_cloud()[:, :3]))
    cloud.points *= 30
    mt.pack([Shape("c", cloud)], "out", points=50, workers=1)
    assert np.linalg.norm(mt.load_split("out")["data"], axis=2).max() == pytest.approx(1)


def test_a_field_of_a_cloud_can_give_its_parts():
    cloud = mt.Cloud(np.eye(3), fields={"tooth": [11, 12, 11]})
    assert read_all([Shape("c", cloud)], parts="tooth")[0].parts.tolist() == [11, 12, 11]
    with pytest.raises(mt.DataError, match="it has tooth"):
        read_all([Shape("c", cloud)], parts="teeth")


@pytest.mark.parametrize("workers", [1, 2])
def test_shapes_give_the_rows_of_their_files_and_need_not_be_picklable(workers):
    lock = threading.Lock()

    def read(path):
        with lock:
            mesh = mt.read_mesh(path)
        return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)

    paths = sorted(make_source("set", "ab", 2, 1).glob("*/*/*.off"))
    shapes = [Shape(p.stem, lambda p=p: read(p), p.parts[1], p.parts[2]) for p in paths]
    options = {"points": 16, "axes": "x,z,y", "no_shuffle": True, "workers": workers}
    mt.pack(shapes, "out", **options)
    mt.pack("set", "files", **options)
    for split in ("train", "test"):
        np.testing.assert_equal(mt.load_split("out", split), mt.load_split("files", split))


def test_shapes_are_made_afresh_on_every_run():
    points = random_cloud()[:, :3]
    shapes = [Shape("c", lambda: mt.Cloud(points))]
    for _ in range(2):
        points += 5
        mt.pack(shapes, "out", points=50, workers=1, overwrite=True)
        np.testing.assert_allclose(mt.load_split("out")["center"][0], points.mean(axis=0))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("kind", [mt.DataError, KeyError, FileNotFoundError])
def test_only_a_data_error_makes_a_bad_shape(kind, workers):
    def fail():
        raise kind("no teeth")

    shapes = [Shape("good", MESH), Shape("bad", fail)]
    if kind is mt.DataError:
        summary = mt.pack(shapes, "out", points=8, skip_bad=True, workers=workers)
        assert summary["shapes"] == 1 and "unlabeled/bad" in str(summary["skipped"])
    else:
        with pytest.raises(kind, match="no teeth"):
            mt.pack(shapes, "out", points=8, skip_bad=True, workers=workers)


def test_for_a_cluster_each_shape_travels_with_its_own_entry():
    pytest.importorskip("cloudpickle")
    big, lock = random_cloud(5000)[:, :3], threading.Lock()
    shapes = [Shape("big", lambda: mt.Cloud(big)), Shape("locked", lambda: lock), Shape("m", MESH)]
    with shared(shapes, remote=True) as shape_list:
        source = list_shapes(shape_list, SourceSettings())
        reader = pickle.dumps(source.reader)
        sent = pickle.dumps(source.entries[0])
        assert len(reader) + len(pickle.dumps(source.entries[2])) < big.nbytes / 10
        with pytest.raises(mt.UsageError, match="'locked' can't be sent"):
            pickle.dumps(source.entries[1])
    assert (pickle.loads(reader).read(pickle.loads(sent)).points == big).all()
