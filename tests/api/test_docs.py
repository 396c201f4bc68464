"""The manual's commands and examples run, and the project is built as it says."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import ROOT, lump, make_source, random_cloud, report, rows_text, run, write

from modelnet_tool import load_split
from modelnet_tool.messages import Flag, as_flag
from modelnet_tool.settings import OPTIONS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def examples():
    """The files that the examples name."""
    shutil.make_archive("ModelNet40", "zip", make_source("meshes", ["chair", "table"], 2, 1))
    shutil.copy("meshes/chair/train/chair_0000.off", "chair.off")
    for number, name in enumerate(("bolt/1", "bolt/2", "nut/3", "nut/4")):
        solid = trimesh.Trimesh(*lump(number))
        write(f"my_meshes/{name}.stl", solid.export(file_type="stl"))
        write(f"all_parts/{name[-1]}.stl", solid.export(file_type="stl"))
        write(f"ShapeNetCore/{name}/models/model_normalized.obj", solid.export(file_type="obj"))
        write(f"models/{name}.glb", trimesh.Scene({"body": solid}).export(file_type="glb"))
        write(f"my_scans/{name}.txt", rows_text(np.c_[random_cloud()[:, :4], np.ones((50, 3)) * 9]))
    write("labels.csv", "name,class\n1,bolt\n2,bolt\n3,nut\n4,nut\n")
    write("shapenet_part/04379243/x.txt", rows_text(np.c_[random_cloud(), np.full(50, 47)]))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "bash")], ids=lambda p: p.name)
def test_commands_run(examples, page):
    for line in "".join(blocks(page, "bash")).splitlines():
        program, *args = shlex.split(line)
        assert program == "modelnet-tool"
        run(*args)


def test_python_examples_run(examples, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch.utils.data", types.SimpleNamespace(Dataset=object))
    seeds = np.random.default_rng(0)
    torch = types.SimpleNamespace(randint=lambda high, _: seeds.integers(high))
    monkeypatch.setitem(sys.modules, "torch", torch)
    names = {}
    exec("".join(blocks(ROOT / "docs/api.md", "python")), names)
    assert names["batch"].shape == (4, 1024, 3)
    for split in ("train", "test"):
        dataset, stored = names["ModelNet"]("data/mine", split, 64), load_split("data/mine", split)
        points, label = dataset[len(dataset) - 1]
        assert points.shape == (64, 3) and label == stored["label"][-1, 0]
        assert (points == stored["data"][-1, :64]).all() == (split == "test")
    fresh = names["FreshModelNet"]("meshes", "train", 64)
    (first, label), (second, _) = fresh[3], fresh[3]
    assert label == 1 and (first != second).any() and np.ptp(first, axis=0).argmax() == 1


def test_the_readmes_lines_load_what_its_command_packs(examples):
    run(*shlex.split(blocks(PAGES[0], "bash")[0].splitlines()[0])[1:])
    exec(*blocks(PAGES[0], "python"), names := {})
    assert names["train"]["data"].shape == (4, 2048, 3)


def test_the_config_example_and_the_part_preset(examples):
    write("c.toml", *blocks(ROOT / "docs/commands.md", "toml"))
    assert report("pack", "meshes", "a", "--config", "c.toml")["points"] == 1024
    run("pack", "shapenet_part", "b", "--config", "shapenet-part")
    assert (load_split("b")["pid"] == 47).all()


with_make = pytest.mark.skipif(not shutil.which("make"), reason="there is no make")


def make(*args):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MAKEFLAGS": "", "LC_ALL": "C"}
    return subprocess.check_output(["make", *args], env=environment, text=True)


@with_make
def test_the_makefile_rule_runs_once(examples):
    write("Makefile", *blocks(ROOT / "docs/batch.md", "make"))
    assert "Wrote 6 shapes" in make() and "is up to date" in make()


@with_make
def test_a_make_target_takes_any_path(examples):
    name = 'it\'s "my" $(set) `x`.zip'
    os.rename("ModelNet40.zip", name)
    write(".venv/with-plot", "")
    ready = ["-f", ROOT / "Makefile", "-o", ".venv/with-plot", f"BIN={Path(sys.executable).parent}"]
    make(*ready, "modelnet10", f"SOURCE={name}")
    manifest = json.loads(Path("data/modelnet10_ply_hdf5_2048/manifest.json").read_text())
    assert manifest["splits"] == {"train": 4, "test": 2}


def test_the_figures_are_drawn():
    subprocess.run([sys.executable, ROOT / "docs/draw_figures.py", "."], check=True)
    assert {p.name for p in Path().glob("*.png")} == {p.name for p in ROOT.glob("docs/*.png")}


def test_links_lead_somewhere_and_every_option_is_described():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert target.startswith("https:") or (page.parent / target).exists(), (page, target)
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    assert all(f"`{as_flag(Flag(name))}" in text for name in OPTIONS)


def test_imports_go_one_way():
    order = "version messages errors axes option_kinds settings request presets results model kernels geometry"
    order += " formats shards storage execution sources recipe layouts inspection jobs"
    rank = {name: index for index, name in enumerate([*order.split(), "api", "cli"])}
    for path in ROOT.glob("modelnet_tool/**/*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for used in re.findall(r"from modelnet_tool\.(\w+)", path.read_text("utf-8")):
            assert rank[used] <= rank.get(own, len(rank)), (path, used)
