"""The sources that the benchmarks read, made in a scratch folder."""

import os
import shutil
from functools import cached_property

import furniture
import numpy as np
import trimesh

from modelnet_tool import read_mesh
from modelnet_tool.settings import SourceSettings
from modelnet_tool.sources.selection import open_source


class Inputs:
    """meshes: the path of each OFF mesh of the source. some: about 120 of them."""

    def __init__(self, source, work, count):
        self.work, self.count = work, count
        if source is None:
            furniture.generate(source := work / "generated", most_detail=24)
        listed = open_source(source, SourceSettings())
        self.meshes = []
        for index, entry in enumerate(e for e in listed.entries if e.suffix == ".off"):
            path = work / "originals" / entry.class_name / entry.split / f"{index}.off"
            path.parent.mkdir(parents=True, exist_ok=True)
            # The peers can't read ModelNet40's glued header, so both sides get it mended.
            data = listed.store.read(entry.files[0])
            path.write_bytes(b"OFF\n" + data[3:] if data[3:4].isdigit() else data)
            self.meshes.append(path)
        self.some = self.meshes[:: len(self.meshes) // 120 + 1]

    def linked(self, name, paths, count):
        """A source of at least `count` shapes: each of `paths`, under as many names as it takes."""
        files = []
        for path in paths * -(-count // len(paths)):
            group, split = path.parts[-3:-1]
            files.append(self.work / name / group / split / f"{group}_{len(files)}{path.suffix}")
            files[-1].parent.mkdir(parents=True, exist_ok=True)
            os.link(path, files[-1])
        return self.work / name, files

    @cached_property
    def large(self):
        return self.linked("large", self.meshes, self.count)

    @cached_property
    def small(self):
        return self.linked("small", self.meshes[:: len(self.meshes) // 2000 + 1], self.count // 4)

    @cached_property
    def heavy(self):
        """The large source, but with a tail like ModelNet40's: up to a million faces."""
        rng, paths = np.random.default_rng(0), list(self.meshes)
        step = len(paths) // 20
        for index, faces in enumerate(np.geomspace(100_000, 1_000_000, 20)):
            parts = []
            while sum(len(part.faces) for part in parts) < faces:
                mesh = read_mesh(self.meshes[rng.integers(len(self.meshes))])
                part = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
                part = part.subdivide() if 8 * len(part.faces) < faces else part
                part.vertices = (part.vertices - part.bounds[0]) / part.scale + rng.random(3)
                parts.append(part)
            whole = trimesh.util.concatenate(parts)
            path = self.work.joinpath("tail", *paths[index * step].parts[-3:])
            furniture.write_off(path, whole.vertices * 100, whole.faces[: int(faces)])
            paths[index * step] = path
        return self.linked("heavy", paths, self.count)

    def converted(self, suffix, **options):
        """`some`, as trimesh saves them in another format."""
        name = "_".join(options.values())
        paths = [path.with_name(f"{path.stem}{name}{suffix}") for path in self.some]
        for path, target in zip(self.some, paths, strict=True):
            trimesh.load_mesh(path, process=False).export(target, **options)
        return paths

    def painted(self, folder, suffix, count, name=None):
        """`count` coloured models, as `all/<name>/.../<file>`: a folder's, or generated ones."""
        if folder is None:
            folder = self.work / f"painted{suffix}"
            furniture.generate(folder, each=5, most_detail=16, painted=True)
            for path in folder.rglob("*.obj") if suffix == ".glb" else ():
                trimesh.load_scene(path).export(path.with_suffix(suffix))
        models, root, files = (
            sorted(folder.rglob(f"*{suffix}")),
            self.work / (name or suffix[1:]),
            [],
        )
        for index in range(count):
            model, home = models[index % len(models)], root / "all" / f"m{index}"
            if index >= len(models):
                shutil.copytree(
                    root / "all" / f"m{index % len(models)}", home, copy_function=os.link
                )
            elif suffix == ".glb":
                (home / model.parent.name).mkdir(parents=True)
                shutil.copyfile(model, home / model.parent.name / model.name)
            else:
                # An OBJ's materials and textures lie around it, in ShapeNet one folder up.
                def others(inside, names, own=model):
                    return [n for n in names if n.endswith(suffix) and f"{inside}/{n}" != str(own)]

                shutil.copytree(
                    model.parents[1], home, ignore=others, copy_function=shutil.copyfile
                )
            files.append(home / model.parent.name / model.name)
        return root, files
