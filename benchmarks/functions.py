"""Time the API's readers and FPS beside their fastest peers."""

from functools import partial

import checks
import fpsample
import numpy as np
import pyvista_miniply
import pyvista_stl
import trimesh
from harness import call_peer, calls, medians, print_ratio
from inputs import Inputs

import modelnet_tool


class FunctionBench(Inputs):
    repeats = 3

    def reading(self):
        for name, paths, target in (("OFF", self.some, 8), ("OBJ", self.converted(".obj"), 4)):
            for path, (vertices, faces) in zip(paths, call_peer("meshes", paths), strict=True):
                mesh = modelnet_tool.read_mesh(path)
                same = np.allclose(mesh.vertices[mesh.triangles], vertices[faces], 1e-6)
                checks.require(same, f"{path}: the readers disagree")
            peers = {"point-cloud-utils": partial(call_peer, "seconds_to_read", paths)}
            if name == "OBJ":
                peers["trimesh"] = calls(partial(trimesh.load_mesh, process=False), paths)
            ours = calls(modelnet_tool.read_mesh, paths)
            self.print_beside_fastest(f"`read_mesh`, {name}", ours, peers, target)

        for name, paths, library in (
            ("text PLY", self.converted(".ply", encoding="ascii"), pyvista_miniply),
            ("binary PLY", self.converted(".ply"), pyvista_miniply),
            ("text STL", self.converted(".stl", file_type="stl_ascii"), pyvista_stl),
            ("binary STL", self.converted(".stl"), pyvista_stl),
        ):
            for path in paths:
                mesh, (vertices, faces, *_) = modelnet_tool.read_mesh(path), library.read(str(path))
                areas = (
                    trimesh.triangles.area(v[f]).sum()
                    for v, f in ((mesh.vertices, mesh.triangles), (vertices, faces))
                )
                checks.require(np.isclose(*areas, 1e-3), f"{path}: the readers disagree")
            timers = calls(modelnet_tool.read_mesh, paths), calls(library.read, [*map(str, paths)])
            times = medians(self.repeats + 4, *timers)
            print_ratio(
                f"`read_mesh`, {name}", library.__name__.replace("_", "-"), *times, faster=1
            )

    def fps(self):
        sizes = [
            (10_240, 2048, 10),
            (151_185, 1024, 4),
            (10**6, 8192, 2),
            (1024, 512, 2),
            (50_000, 10_000, 2),
        ]
        for size, count, target in sizes:
            meshes = map(modelnet_tool.read_mesh, self.some[:: 3 if size < 10**5 else 20])
            draw = partial(modelnet_tool.sample_mesh, points=size, method="area", normals="winding")
            clouds = [draw(mesh).points.astype(np.float32) for mesh in meshes]
            options = {"n_samples": count, "start_idx": 0}
            peers = {"fpsample kdtree": partial(fpsample.bucket_fps_kdtree_sampling, **options)}
            for h in (3, 5, 7, 9):
                peers[f"fpsample kdline h={h}"] = partial(
                    fpsample.bucket_fps_kdline_sampling, h=h, **options
                )
            if size * count < 10**6:
                peers["fpsample plain"] = partial(fpsample.fps_sampling, **options)
            ours = partial(modelnet_tool.farthest_point_sample, count=count)
            for function in (ours, *peers.values()):
                chosen = function(clouds[0])
                checks.check_fps(np.vstack([clouds[0][chosen], clouds[0]]), 32)
            work = f"`farthest_point_sample`, {size:,} to {count:,}"
            self.beside_fastest(work, ours, peers, clouds, target)

    def beside_fastest(self, work, ours, peers, inputs, target):
        timers = {name: calls(function, inputs) for name, function in peers.items()}
        self.print_beside_fastest(work, calls(ours, inputs), timers, target)

    def print_beside_fastest(self, work, ours, peers, target):
        """`ours` is a timer, and `peers` has one for each name."""
        mine, *theirs = medians(self.repeats + 2, ours, *peers.values())
        best, name = min(zip(theirs, peers, strict=True))
        print_ratio(work, name, mine, best, faster=target)
