"""Each thing has one place: a layout from outside works, and each option decides reuse."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, report, run, write

from modelnet_tool import load_split, pack
from modelnet_tool.layouts.layout import Layout, Unit, Written, lines
from modelnet_tool.layouts.table import LAYOUTS, Listing
from modelnet_tool.settings import BYTES, NOTHING, options_of


class Toy(Layout):
    """A file for each class, with a line for each shape."""

    name, suffix, stores = "toy", ".toy", ()

    def plan(self, entries, bad):
        good = [entry for entry in entries if entry.id not in bad]
        return [Unit(name, [e for e in good if e.class_name == name]) for name in self.classes]

    def encode(self, shape, entry):
        return f"{entry.name} {len(shape.points)} {shape.points[0, 0]}"

    def write(self, stem, encoded, most):
        return Written(self.suffix, Path(stem + self.suffix).write_bytes(lines(encoded)))

    def sidecars(self, units):
        yield "index/all.list", lines(unit.name for unit in units)


def test_a_layout_from_outside_packs_resumes_and_publishes(source, monkeypatch):
    monkeypatch.setitem(LAYOUTS, "toy", Listing(f"{__name__}:Toy", defaults={"points": 7}))
    run("pack", source, "clean", "--layout", "toy")
    assert set(contents("clean")) == {"a.toy", "b.toy", "c.toy", "index/all.list", "manifest.json"}
    assert Path("clean/b.toy").read_text().startswith("b_0000 7 ")

    def stop(done, _):
        if done == 14:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(source, "out", layout="toy", progress=stop)
    assert contents("out") == {}
    assert pack(source, "out", layout="toy")["made"] == 6 and contents("out") == contents("clean")
    pack(source, "out", layout="toy", classes="c", overwrite=True)
    assert set(contents("out", "*.toy")) == {"c.toy"}


def test_an_unknown_layout_is_refused(source):
    assert "must be one of" in run("pack", source, "out", "--layout", "toy", status=2).stderr


BASE = {"points": 8, "augment": 1, "layout": "pointnet", "workers": 1}
OTHER = {"parts": "group", "columns": "x,y,z", "axes": "z,x,y", "layout": "text"}


def another_value(name, option):
    if name in OTHER:
        return OTHER[name]
    if option.kind.choices:
        return next(choice for choice in option.kind.choices if choice != option.default)
    return True if option.kind.type is bool else BASE.get(name, option.default) + 1


@pytest.mark.parametrize("name", [n for n, o in options_of("pack").items() if o.changes == BYTES])
def test_no_shape_is_reused_once_an_option_changes(name):
    text = "g one\nv 0 0 0\nv 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 3\ng two\nf 1 2 4\n"
    source = write("set/a/m.obj", text).parent.parent
    base = BASE | {"axes": "x,y,z", "layout": "part" if name == "parts" else "pointnet"}
    pack(source, "out", **base)
    changed = base | {name: another_value(name, options_of("pack")[name])}
    assert pack(source, "out", overwrite=True, **changed)["made"] == 2
    pack(source, "fresh", **changed)
    assert contents("out", "*.h5") == contents("fresh", "*.h5")


def test_only_these_options_leave_a_shapes_bytes_alone():
    exempt = {name for name, option in options_of("pack").items() if option.changes != BYTES}
    assert exempt == {
        *(
            "classes",
            "test_fraction",
            "val_fraction",
            "pattern",
            "labels",
            "exclude",
            "augment",
            "shard_size",
            "no_shuffle",
            "list_prefix",
            "cache",
        ),
        *("skip_bad", "overwrite", "workers", "scheduler"),
    }
    assert options_of("pack")["workers"].changes == NOTHING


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
