"""Steps and layouts from outside the package work, and whatever can change bytes decides reuse."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import contents, report, run, write

from modelnet_tool import DataError, load_split, pack
from modelnet_tool.layouts.files import FileEncoder, FileLayout
from modelnet_tool.layouts.layout import lines
from modelnet_tool.layouts.pointnet import PointNetLayout
from modelnet_tool.layouts.table import LAYOUTS, LayoutInfo
from modelnet_tool.recipe.step import Step
from modelnet_tool.settings import options_of
from modelnet_tool.sources.store import Store


@dataclass(frozen=True)
class AddHeight(Step):
    """Gives each point of a cloud its z, times a factor, as a further value."""

    factor: float

    def __call__(self, item):
        height = (item.shape.points[:, 2] * self.factor).astype(np.float32)
        return item.with_shape(item.shape.with_data({"height": height}))


class WithHeight(PointNetLayout):
    name = "with-height"
    factor = 1.0

    @classmethod
    def recipe(cls, steps):
        return [AddHeight(cls.factor), *super().recipe(steps)]


@pytest.fixture
def scans(monkeypatch):
    monkeypatch.setitem(LAYOUTS, "with-height", LayoutInfo(f"{__name__}:WithHeight"))
    for number in range(3):
        np.save(write(f"scans/a/{number}.npy", ""), np.random.default_rng(number).random((99, 3)))
    return "scans"


def test_a_step_from_outside_gives_a_value_that_survives_thinning_and_turning(scans):
    pack(scans, "out", layout="with-height", points=20, axes="x,z,-y")
    pack("out", "smaller", points=7)
    for folder, points in (("out", 20), ("smaller", 7)):
        train = load_split(folder)
        up = train["data"][..., 1] * train["scale"][:, None] + train["center"][:, 1:2]
        assert train["height"].shape == (3, points) and train["height"].dtype == np.float32
        np.testing.assert_allclose(train["height"], up, atol=1e-6)


def test_shards_are_made_again_when_a_field_of_a_step_changes(scans, monkeypatch):
    pack(scans, "out", layout="with-height", points=20)
    before = load_split("out")["height"]
    assert pack(scans, "out", layout="with-height", points=20)["made"] == 0
    monkeypatch.setattr(WithHeight, "factor", 2.0)
    pack(scans, "out", layout="with-height", points=20, overwrite=True)
    assert (load_split("out")["height"] == 2 * before).all()


@dataclass(frozen=True)
class Slices(Step):
    """Follows a cloud with an extra one for each two of its points."""

    def __call__(self, item):
        yield item
        for start in range(0, len(item.cloud), 2):
            if start == 4 and Path(f"{item.entry.name}.fails").exists():
                raise DataError("it fails halfway")
            piece = item.cloud.take(np.arange(start, start + 2))
            yield item._replace(shape=piece, tag=f"piece{start}", is_extra=True)


@dataclass(frozen=True)
class ToyEncoder(FileEncoder):
    def encode(self, item, label, stem):
        text = lines(" ".join(map(repr, point)) for point in item.cloud.points.tolist())
        return {f"{stem}/{item.tag or 'whole'}.xyz": text}


class Toy(FileLayout):
    """A folder for each shape, with the whole cloud and its pieces."""

    name = "toy"
    stores = ()

    @classmethod
    def recipe(cls, steps):
        return [*super().recipe(steps), Slices()]

    def encoder(self):
        return ToyEncoder()

    def stems(self, shapes):
        return [f"toys/{entry.name}" for entry, _ in shapes]

    def sidecars(self, units):
        yield "index/all.list", lines(unit.first_entry.name for unit in units)


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(LAYOUTS, "toy", LayoutInfo(f"{__name__}:Toy", defaults={"points": 16}))


def listed(folder):
    manifest = json.loads(Path(folder, "manifest.json").read_text())
    return {
        *(record["file"] for record in manifest["files"]),
        *manifest["sidecars"],
        "manifest.json",
    }


def test_a_layout_with_nine_files_a_shape_lists_each_and_resumes(source, toy):
    run("pack", source, "clean", "--layout", "toy")
    assert len(contents("clean", "toys/*/*")) == 18 * 9 and listed("clean") == set(
        contents("clean")
    )
    assert load_split("clean")["data"].shape == (12, 16, 3)

    def stop(done, _):
        if done == 14:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(source, "out", layout="toy", progress=stop)
    assert contents("out") == {}
    assert pack(source, "out", layout="toy")["made"] == 5 and contents("out") == contents("clean")


def test_such_a_layout_is_mended_and_replaced_with_no_stale_file(source, toy):
    pack(source, "out", layout="toy")
    whole = contents("out")
    Path("out/toys/b_0001/piece6.xyz").unlink()
    assert pack(source, "out", layout="toy")["made"] == 1 and contents("out") == whole

    pack(source, "out", layout="toy", classes="c", points=4, overwrite=True)
    pack(source, "fresh", layout="toy", classes="c", points=4)
    assert contents("out") == contents("fresh") and len(contents("out", "toys/*/*")) == 6 * 3
    assert len(list(Path("out/toys").iterdir())) == 6


def test_a_shape_that_fails_halfway_leaves_none_of_its_files(source, toy):
    write("a_0002.fails", "")
    assert pack(source, "out", layout="toy", skip_bad=True)["shapes"] == 17
    assert listed("out") == set(contents("out")) and not Path("out/toys/a_0002").exists()


def test_an_unknown_layout_is_refused(source):
    assert "must be one of" in run("pack", source, "out", "--layout", "toy", status=2).stderr


@pytest.mark.parametrize("options", [{"shard_size": 5}, {"layout": "npy"}])
def test_each_mesh_is_read_once_whatever_its_copies(source, monkeypatch, options):
    reads = []
    read = Store.read
    monkeypatch.setattr(
        Store, "read", lambda self, file: reads.append(file.path) or read(self, file)
    )
    summary = pack(source, "out", points=8, augment=8, workers=1, **options)
    assert summary["splits"] == {"train": 108, "test": 6}
    assert sorted(reads) == sorted(contents(source))


BASE = {"points": 8, "augment": 1, "axes": "x,y,z", "workers": 1}
OTHER_VALUES = {"axes": "z,x,y", "layout": "text", "scale": 3, "parts": "material"}
# These choose shapes, place them, run the job, or belong to clouds or to layouts with other tests.
ELSEWHERE = {"pattern", "labels", "exclude", "classes", "test_fraction", "val_fraction"}
ELSEWHERE |= {"shard_size", "no_shuffle", "list_prefix", "cache", "augment"}
ELSEWHERE |= {"skip_bad", "overwrite", "workers", "scheduler"}
ELSEWHERE |= {"columns", "keep", "part_map", "views", "camera", "voxel", "block"}
TWO_PARTS = (
    "v 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\ng one\nusemtl z\nf 1 2 3\ng two\nusemtl y\nf 1 2 4\n"
)


def another_value(name):
    option = options_of("pack")[name]
    if name in OTHER_VALUES:
        return OTHER_VALUES[name]
    if option.kind.choices:
        return next(choice for choice in option.kind.choices if choice != option.default)
    return True if option.kind.type is bool else BASE.get(name, option.default) + 1


@pytest.mark.parametrize("name", [name for name in options_of("pack") if name not in ELSEWHERE])
def test_no_shape_is_reused_once_an_option_changes(name):
    write("set/a/m.obj", TWO_PARTS)
    base = BASE | {"layout": "part" if name == "parts" else "pointnet"}
    pack("set", "out", **base)
    changed = base | {name: another_value(name)}
    assert pack("set", "out", overwrite=True, **changed)["made"] == 2
    pack("set", "fresh", **changed)
    assert contents("out", "*.h5") == contents("fresh", "*.h5")


@pytest.mark.parametrize("layout", ["part", "part-text"])
def test_a_shape_is_made_again_when_another_shifts_its_part_ids(layout):
    write("set/a/train/m.obj", TWO_PARTS)
    pack("set", "out", layout=layout, points=8)
    assert set(load_split("out")["pid"].ravel()) == {0, 1}
    write("set/a/test/n.obj", TWO_PARTS.replace("one", "arm"))
    pack("set", "out", layout=layout, points=8, overwrite=True)
    assert set(load_split("out")["pid"].ravel()) == {1, 2}


def test_colours_without_stored_normals_are_still_those_of_the_side_that_is_seen():
    box = trimesh.creation.box()
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in box.vertices.tolist())
    inward = "".join(f"f {c} {b} {a}\n" for a, b, c in (box.faces + 1).tolist())
    outward = "".join(f"f {a} {b} {c}\n" for a, b, c in (box.faces + 1).tolist())
    write("set/a/m.mtl", "newmtl in\nKd 0 0 1\nnewmtl out\nKd 1 0 0\n")
    write("set/a/m.obj", f"mtllib m.mtl\n{vertices}usemtl in\n{inward}usemtl out\n{outward}")
    pack("set", "out", layout="npy", colors=True, points=200)
    assert (np.load("out/shapenet_pc/a-m.npy")[:, 3:] == [1, 0, 0]).all()


def test_a_shard_is_made_again_when_its_labels_change(source):
    pack(source, "out", points=8, no_shuffle=True, shard_size=4, classes=["a", "b", "c"])
    pack(source, "out", points=8, no_shuffle=True, shard_size=4, classes="c,b,a", overwrite=True)
    assert load_split("out")["label"][:, 0].tolist() == [2] * 4 + [1] * 4 + [0] * 4


def test_a_record_that_lacks_an_option_has_its_default(source):
    run("sample", source / "a/train/a_0000.off", "c.npz", "--points", 8)
    arrays = dict(np.load("c.npz"))
    record = json.loads(str(arrays["steps"]))
    del record["sample"]["oversample"]
    np.savez("c.npz", **arrays | {"steps": json.dumps(record)})
    assert report("inspect", "c.npz")["steps"]["oversample"] == 5

    pack(source, "out", points=8)
    manifest = json.loads(Path("out/manifest.json").read_text())
    del manifest["settings"]["jitter"]
    write("out/manifest.json", json.dumps(manifest))
    assert pack(source, "out", points=8)["made"] == 0


def test_only_train_is_augmented(source):
    (source / "a/test").rename(source / "a/val")
    assert pack(source, "out", points=8, augment=2)["splits"] == {"train": 36, "test": 4, "val": 2}
