"""Compare our clouds with those of modelnet40_normal_resampled, for docs/fidelity.md."""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from modelnet_tool import sample_mesh
from modelnet_tool.settings import OPTIONS
from modelnet_tool.sources.selection import open_source

UP = [0, 2, 1]


def nearest(points, others):
    return cKDTree(others).query(points)


def chamfer(one, other):
    return (nearest(one, other)[0].mean() + nearest(other, one)[0].mean()) / 2


def fitted(points, reference):
    """The points, moved and scaled so that their box has the reference's centre and diagonal."""
    (low, high), (lo, hi) = ((p.min(axis=0), p.max(axis=0)) for p in (points, reference))
    return (points - (low + high) / 2) * np.linalg.norm(hi - lo) / np.linalg.norm(high - low) + (
        lo + hi
    ) / 2


def frames(pairs):
    """The Chamfer distance for each way to order and sign the axes."""
    clouds = [(sample_mesh(m, surface="visible").points, table[:2048, :3]) for m, table in pairs]
    for order, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        name = ",".join(
            "-" * (sign < 0) + "xyz"[axis] for axis, sign in zip(order, signs, strict=True)
        )
        yield np.mean([chamfer(fitted(a[:, order] * signs, b), b) for a, b in clouds]), name


def agreement(mesh, table, **options):
    theirs, their_normals = table[:, :3], table[:, 3:]
    cloud, second = (sample_mesh(mesh, len(table), seed=seed, **options) for seed in (0, 1))
    ours, again = fitted(cloud.points[:, UP], theirs), fitted(second.points[:, UP], theirs)
    distances, index = nearest(theirs, ours)
    spacing = cKDTree(ours).query(ours, 2)[0][:, 1].min()

    def same_side(normals, index):
        cosines = (normals * cloud.normals[index][:, UP]).sum(axis=1)
        return np.mean(cosines[np.abs(cosines) > 0.9] > 0)

    return (
        chamfer(ours, theirs),
        chamfer(ours, again),
        np.mean(distances <= 2 * spacing),
        same_side(their_normals, index),
        same_side(second.normals[:, UP], nearest(again, ours)[1]),
    )


def covering(mesh, table):
    """The farthest that any visible surface is from the first 1024 points, by each method."""
    dense = sample_mesh(mesh, 100_000, method="area", surface="visible", seed=9).points[:, UP]
    scaled = fitted(dense, table[:, :3])
    factor = np.linalg.norm(np.ptp(scaled, axis=0)) / np.linalg.norm(np.ptp(dense, axis=0))
    yield "official", nearest(scaled, table[:1024, :3])[0].max()
    choices = {"`fps --surface visible`": {"surface": "visible"}}
    for name, options in (
        choices | {f"`{m}`": {"method": m} for m in OPTIONS["method"].kind.choices}
    ).items():
        yield name, factor * nearest(dense, sample_mesh(mesh, **options).points[:1024, UP])[0].max()


def main(official, sources):
    clouds = {path.stem: path for path in official.glob("*/*.txt")}
    meshes = {
        entry.name: source.reader.read(entry)
        for source in map(open_source, sources)
        for entry in source.entries
        if entry.name in clouds
    }
    pairs = [(mesh, np.loadtxt(clouds[name], delimiter=",")) for name, mesh in meshes.items()]
    print(f"{len(pairs)} meshes have an official cloud.\n\n| axes | Chamfer distance |\n|---|--:|")
    for distance, name in sorted(frames(pairs))[:4]:
        print(f"| `{name}` | {distance:.4f} |")

    print(
        "\n| settings | Chamfer, official | Chamfer, own seed | covered (worst shape) "
        "| normals, official | normals, own seed |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for surface, normals in (("visible", "outward"), ("all", "outward"), ("all", "winding")):
        rows = np.array([agreement(*pair, surface=surface, normals=normals) for pair in pairs])
        a, b, c, d, e = rows.mean(axis=0)
        print(
            f"| `{surface}`, `{normals}` | {a:.4f} | {b:.4f} "
            f"| {c:.2%} ({rows[:, 2].min():.2%}) | {d:.1%} | {e:.1%} |"
        )

    print("\n| points | covering radius, median | worst |\n|---|--:|--:|")
    radii = [dict(covering(*pair)) for pair in pairs]
    for name in radii[0]:
        column = [row[name] for row in radii]
        print(f"| {name} | {np.median(column):.3f} | {max(column):.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("official", type=Path, help="the folder modelnet40_normal_resampled")
    parser.add_argument("sources", nargs="+", help="folders or zips of ModelNet meshes")
    main(**vars(parser.parse_args()))
