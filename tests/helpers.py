"""Shapes with known answers, and ways to run the tool."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner

from modelnet_tool.cli import cli

ROOT = Path(__file__).parent.parent
TOOL = [sys.executable, "-m", "modelnet_tool"]
links = posix = pytest.mark.skipif(os.name == "nt", reason="about POSIX signals or links")


def run(*args, status=0):
    """Run a command in this process. Any exception but an exit fails the test."""
    result = CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*args, status=0):
    return json.loads(run(*args, "--json", status=status).stdout)


def shell(*args, status=0, **options):
    """Run a command as a process of its own."""
    command = [*TOOL, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_with_pypcd4(path):
    return pytest.importorskip("pypcd4", exc_type=ImportError).PointCloud.from_path(Path(path))


def rows_text(table, separator=" "):
    return "".join(separator.join(map(repr, row)) + "\n" for row in np.asarray(table).tolist())


def off_text(vertices, faces):
    lines = "".join(f"{len(face)} {' '.join(map(str, face))}\n" for face in faces)
    return f"OFF\n{len(vertices)} {len(faces)} 0\n{rows_text(vertices)}{lines}"


def lump(seed):
    """A closed mesh that differs from seed to seed, and is longest along z."""
    sphere = trimesh.creation.icosphere(1)
    bumps = np.random.default_rng(seed).uniform(0.8, 1.2, (len(sphere.vertices), 1))
    return (sphere.vertices * bumps * [1, 2, 4] + [5, -7, 11]).round(5), np.array(sphere.faces)


def make_source(folder, classes="abc", train=4, test=2):
    for label, group in enumerate(classes):
        for number in range(train + test):
            split = "train" if number < train else "test"
            path = Path(folder, group, split, f"{group}_{number:04d}.off")
            write(path, off_text(*lump([label, number])))
    return Path(folder)


def random_cloud(count=50, seed=0):
    """(count, 6): points and unit normals."""
    table = np.random.default_rng(seed).normal(size=(count, 6))
    table[:, 3:] /= np.linalg.norm(table[:, 3:], axis=1, keepdims=True)
    return table


def contents(folder, pattern="**/*"):
    """The bytes of each file that is not hidden."""
    paths = (path for path in Path(folder).glob(pattern) if path.is_file())
    files = {path.relative_to(folder).as_posix(): path for path in paths}
    found = {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}
    # A key holds the source's inodes and times, which differ between copies of it.
    return {name: re.sub(rb'"key": "[0-9a-f]{32}"', b"", data) for name, data in found.items()}


def names_in(out, split="train"):
    paths = sorted(Path(out).glob(f"ply_data_{split}_*_id2file.json"))
    return [name for path in paths for name in json.loads(path.read_text())]


def area_of(mesh):
    return trimesh.triangles.area(mesh.vertices[mesh.triangles]).sum()


def at_corners(values):
    """(t, 3, k) from a mesh's CornerValues, with NaN where there is none."""
    return np.where(values.corners[..., None] < 0, np.nan, values.values[values.corners])


def corner_colors(details):
    return at_corners(details.paint().colors)


def distance_to_faces(points, corners):
    return np.linalg.norm(trimesh.triangles.closest_point(corners, points) - points, axis=1)


def textbook_fps(points, count, start=0):
    points = np.asarray(points, np.float32)
    gaps, chosen = np.full(len(points), np.inf, np.float32), [start]
    while len(chosen) < count:
        with np.errstate(over="ignore"):
            squares = (points - points[chosen[-1]]) ** 2
            gaps = np.minimum(gaps, sum(squares.T))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return chosen


def assert_fps_order(points):
    gaps = np.full(len(points), np.inf)
    for i in range(1, len(points)):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[i - 1], axis=1))
        assert gaps[i] >= gaps.max() - 1e-5 * np.ptp(points)
