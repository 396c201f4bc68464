"""Find the examples in the manual, and run them as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import trimesh
from helpers import ROOT, make_source, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)


def page(name):
    return (ROOT / name).read_text("utf-8")


def recipe(title):
    """The text under one heading of the recipes."""
    (text,) = re.findall(rf"^### {title}\n(.*?)(?=^##|\Z)", page("docs/recipes.md"), re.M | re.S)
    return text


def blocks(text, language):
    return [code for kind, code in _BLOCK.findall(text) if kind == language]


def commands(script):
    """The words of each command of a shell script."""
    return [shlex.split(line) for line in script.replace("\\\n", " ").splitlines()]


def run_commands(text):
    """Run the commands of a text's bash blocks."""
    for program, *args in commands("".join(blocks(text, "bash"))):
        assert program == "modelnet-tool"
        run(*args)


def run_python(text):
    """Run a text's Python blocks, and give the names that they define."""
    names = {}
    exec("".join(blocks(text, "python")), names)
    return names


def make_modelnet():
    """ModelNet40.zip and the folder `meshes`: 2 training and 1 test mesh of a chair and a table."""
    shutil.make_archive("ModelNet40", "zip", make_source("meshes", ["chair", "table"], 2, 1))


def box(sides, centre=(0, 0, 0)):
    return trimesh.creation.box(sides).apply_translation(centre)


def read_json(path):
    return json.loads(Path(path).read_text())


def part_names(out):
    """(ids,) the name of each part id of a pack."""
    return np.array([name for _, name in read_json(f"{out}/part_names.json")])


def split_sizes(out):
    return read_json(f"{out}/manifest.json")["splits"]


def source_points(arrays):
    """(n, points, 3): a split's points at their source's place and size, in the pack's axes."""
    return arrays["data"][..., :3] * arrays["scale"][:, None, None] + arrays["center"][:, None]
