"""Rays cast by Embree: how the baseline turns normals outward, and a check of any normals."""

import numpy as np
from embreex import mesh_construction, rtcore_scene

_FURTHER_PAIRS = 11
# Rays start this far off the surface, in units of the shape's size.
_OFFSET = 1e-4


class Caster:
    """A mesh in Embree, moved into the unit cube so that float32 holds it."""

    def __init__(self, vertices, faces):
        self.corner = vertices.min(axis=0)
        self.size = np.ptp(vertices, axis=0).max()
        self.scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self.scene, self.inside(vertices), faces.astype(np.int32))

    def inside(self, points):
        return ((points - self.corner) / self.size).astype(np.float32)

    def escapes(self, points, sides, directions):
        """Whether each ray gets away, which starts at a point on the given side of its face."""
        origins = points + np.float32(_OFFSET) * sides
        return self.scene.run(origins, directions, query="OCCLUDED") == -1


def random_directions(rng, sides):
    """For each unit vector, a random direction on its side."""
    noise = rng.standard_normal(sides.shape, np.float32)
    return 1.001 * sides + noise / np.linalg.norm(noise, axis=1, keepdims=True)


def turned_outward(vertices, faces, points, normals):
    """Cast a ray along each normal and one against it, and further pairs while both are blocked."""
    caster = Caster(vertices, faces)
    rng = np.random.default_rng(0)
    points = caster.inside(points)
    normals = normals.astype(np.float32)
    undecided = np.arange(len(points))
    for attempt in range(1 + _FURTHER_PAIRS):
        places, sides = points[undecided], normals[undecided]
        directions = random_directions(rng, sides) if attempt else sides
        ahead = caster.escapes(places, sides, directions)
        behind = caster.escapes(places, -sides, -directions)
        normals[undecided[behind & ~ahead]] *= -1
        undecided = undecided[~(ahead | behind)]
        if not len(undecided):
            break
    return normals


def count_outward(vertices, faces, points, normals, rays=32):
    """Of the points that have a clearly open side: how many face it, and how many there are.

    A side is clearly open if a quarter of its rays escape, and four times as many as on the other.
    """
    caster = Caster(vertices, faces)
    rng = np.random.default_rng(1)
    places = caster.inside(points).repeat(rays, axis=0)
    shares = []
    for sign in (1, -1):
        sides = sign * normals.astype(np.float32).repeat(rays, axis=0)
        escaped = caster.escapes(places, sides, random_directions(rng, sides))
        shares.append(escaped.reshape(-1, rays).mean(axis=1))
    ahead, behind = shares
    right = np.count_nonzero((ahead >= 0.25) & (ahead >= 4 * behind))
    wrong = np.count_nonzero((behind >= 0.25) & (behind >= 4 * ahead))
    return right, right + wrong
