"""The cache of kernels, and the sharing of their compiling among processes."""

import ast
import os
import shutil
import subprocess
import sys

import numba
import numpy as np
import pytest
from helpers import ROOT, lump, posix, write

from modelnet_tool import Mesh, sample_mesh
from modelnet_tool.geometry.rehearsals import sampling_rehearsals
from modelnet_tool.kernels.cache import LAYERS_WITHOUT_KERNELS

RACE = """
import os, numpy
from modelnet_tool.geometry import frame
others = [os.fork(), os.fork()]
assert frame.bounds(numpy.eye(3)).tolist() == [[0, 0, 0], [1, 1, 1]]
os.write(1, b"compiled " if frame._bounds.stats.cache_misses else b"loaded ")
"""


def python(script, **environment):
    env = os.environ | {"NUMBA_CACHE_DIR": "cache"} | environment
    return subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()


@posix
def test_of_processes_that_share_a_cache_only_one_compiles_a_kernel():
    assert sorted(python(RACE)) == ["compiled", "loaded", "loaded", "loaded"]


def test_kernels_run_where_no_cache_can_be_written():
    script = """
import numpy, numba.core.caching
numba.core.caching.CacheImpl._locator_classes = []
from modelnet_tool.geometry.frame import bounds
print(bounds(numpy.eye(3)).max())
"""
    assert python(script) == ["1.0"]
    assert not os.path.exists("cache")


def test_an_edit_to_a_constant_in_another_layer_is_noticed():
    shutil.copytree(
        ROOT / "modelnet_tool", "modelnet_tool", ignore=shutil.ignore_patterns("__pycache__")
    )
    write(
        "modelnet_tool/recipe/step.py",
        "from modelnet_tool.kernels.compiled import kernel\n"
        "from modelnet_tool.model.limit import LIMIT\n"
        "@kernel\ndef limit():\n    return LIMIT\n",
    )
    for value in ("1", "22"):
        write("modelnet_tool/model/limit.py", f"LIMIT = {value}\n")
        assert python("from modelnet_tool.recipe.step import limit; print(limit())") == [value]


def test_the_layers_that_the_cache_ignores_have_no_kernels():
    package = ROOT / "modelnet_tool"
    for path in package.rglob("*.py"):
        if path.relative_to(package).with_suffix("").parts[0] in LAYERS_WITHOUT_KERNELS:
            for node in ast.walk(ast.parse(path.read_bytes())):
                assert getattr(node, "module", None) != "modelnet_tool.kernels.compiled", path


def kernel_calls(run, monkeypatch):
    """Each kernel of `geometry` that a function calls, with the types of its arguments."""
    calls = set()

    def recording(kernel):
        def call(*args):
            calls.add((kernel, *map(numba.typeof, args)))
            return kernel(*args)

        return call

    with monkeypatch.context() as patch:
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("modelnet_tool.geometry."):
                for name, value in list(vars(module).items()):
                    if hasattr(value, "py_func"):
                        patch.setattr(module, name, recording(value))
        run()
    return calls


@pytest.mark.parametrize("surface", ["all", "visible"])
def test_rehearsals_compile_most_of_what_sampling_needs_and_nothing_else(surface, monkeypatch):
    vertices, faces = lump(0)
    hidden = (vertices + vertices.mean(axis=0)) / 2
    faces = np.vstack([faces, faces[:, ::-1], faces + len(vertices)])
    mesh = Mesh(np.vstack([vertices, hidden]), faces, colors=np.full(faces.shape, 200))
    rehearsals = sampling_rehearsals(
        outward=True, visible=surface == "visible", fps=True, colors=True
    )
    rehearsed = kernel_calls(lambda: [rehearsal() for rehearsal in rehearsals], monkeypatch)
    needed = kernel_calls(lambda: sample_mesh(mesh, 64, surface=surface, colors=True), monkeypatch)
    assert rehearsed <= needed
    assert len(rehearsed) > 0.75 * len(needed)
