"""PointLLM opens `<name>_<points>.npy`, and takes its columns for x, y, z, r, g, b."""

from pathlib import Path

import numpy as np
import trimesh
from helpers import make_source, run

from modelnet_tool import load_split


def test_the_objaverse_preset_stands_a_coloured_model_on_z():
    tower = trimesh.creation.box([1, 6, 2])
    tower.visual.vertex_colors = np.where(tower.vertices[:, 1:2] > 0, [255, 0, 0], [0, 0, 255])
    Path("models").mkdir()
    tower.export("models/f00d.glb")
    run("pack", "models", "out", "--config", "objaverse")
    cloud = np.load("out/f00d_8192.npy")
    assert (cloud.dtype, cloud.shape) == (np.float32, (8192, 6))
    extents = np.ptp(cloud[:, :3], axis=0)
    assert np.allclose(extents / extents[0], [1, 2, 6], atol=0.01)
    assert np.allclose(cloud[cloud[:, 2].argmax(), 3:], [1, 0, 0], atol=0.05)
    assert load_split("out", "train", names=True)["name"].tolist() == ["f00d"]


def test_there_are_always_six_columns():
    make_source("source", "a", 1, 1)
    run("sample", "source", "tree", "--points", 32)
    run("pack", "tree", "out", "--layout", "pointllm")
    assert [np.load(path).shape for path in Path("out").glob("a_000?_32.npy")] == [(32, 6)] * 2
    output = run("pack", "tree", "other", "--layout", "pointllm", "--no-colors", status=2).output
    assert "six columns" in output
