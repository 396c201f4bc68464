"""Turn a mesh into a cloud, and thin a cloud to the number of points that is wanted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelnet_tool.errors import UsageError
from modelnet_tool.execution.workers import Rehearsal
from modelnet_tool.geometry.back_to_back import has_two_sides
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.random import key_of, shuffled
from modelnet_tool.geometry.rehearsals import sampling_rehearsals
from modelnet_tool.geometry.sampling import FARTHEST, sample_surface
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.step import Item, Sampled, Step, require_as_inherited
from modelnet_tool.recipe.transparency import without_clear_faces
from modelnet_tool.settings import MESH_OPTIONS


@dataclass(frozen=True)
class Sample(Step):
    """Draw points on a mesh, each with a normal and a face id. A cloud passes unchanged.

    options: the value of each of SAMPLING_OPTIONS, which is recorded in the cloud's history.
    stores_normals: whether the output keeps normals. If not, they seldom need turning outward.
    """

    options: dict[str, Any]
    stores_normals: bool

    def __call__(self, item: Item) -> Item:
        if not isinstance(item.shape, Mesh):
            return item
        return self.sampled(item, item.shape, self.options["points"])

    def rehearsals(self) -> list[Rehearsal]:
        return sampling_rehearsals(
            outward=self.options["normals"] == "outward" and self.stores_normals,
            visible=self.options["surface"] == "visible",
            fps=self.options["method"] in FARTHEST,
            colors=self.options["colors"],
        )

    def sampled(self, item: Item, mesh: Mesh, count: int) -> Item:
        """The item with its mesh replaced by a cloud of `count` points on it."""
        mesh, opaque = without_clear_faces(mesh)
        samples, normals = sample_surface(
            mesh,
            count,
            key_of("sample", self.options["seed"], mesh.name),
            method=self.options["method"],
            oversample=self.options["oversample"],
            outward=self._needs_outward_normals(mesh),
            visible=self.options["surface"] == "visible",
            opaque=opaque,
        )
        padded = len(normals) < count
        if padded:
            rows = _repeated_rows(len(normals), count)
            samples = samples.take(rows)
            normals = normals[rows]
        point_data = {"normals": normals, "face_ids": mesh.face_ids[samples.triangle_ids]}
        cloud = Cloud.unchecked(samples.points, point_data).updated(
            name=mesh.name,
            center=mesh.center,
            scale=mesh.scale,
            history=mesh.history._replace(sample=self.options, center=None, padded=padded),
            notes=mesh.notes,
        )
        return item._replace(shape=cloud, sampled=Sampled(mesh, samples, opaque))

    def _needs_outward_normals(self, mesh: Mesh) -> bool:
        if self.options["normals"] != "outward":
            return False
        if self.stores_normals:
            return True
        # Where two faces lie back to back, the normal tells whose colour a point shows.
        return self.options["colors"] and has_two_sides(mesh)


@dataclass(frozen=True)
class Thin(Step):
    """Bring a cloud to the wanted size, by farthest point sampling or as a random subset.

    A cloud that `Sample` has just made passes unchanged. One with too few points repeats some.

    options: as for `Sample`.
    required: the options that the user set and that apply only to meshes. A cloud must have been
    sampled with the same values already.
    inherited: the options that the user did not set, and so follow the source's first cloud.
    """

    options: dict[str, Any]
    required: dict[str, Any]
    inherited: dict[str, Any]

    def __call__(self, item: Item) -> Item:
        if item.sampled:
            return item
        cloud = item.cloud
        sampled_with = cloud.history.sample or {}
        for name, value in self.required.items():
            if sampled_with.get(name) != value:
                reason = f" can't apply to clouds as {value}, which needs the meshes; leave it out"
                raise UsageError(Flag(name) + reason)
        require_as_inherited(cloud, self.inherited)
        if self._is_done(cloud):
            return item
        return item.with_shape(self._thinned(cloud))

    def _is_done(self, cloud: Cloud) -> bool:
        sampled_with = cloud.history.sample
        if not sampled_with or len(cloud) != self.options["points"]:
            return False
        if sampled_with["method"] is None:
            # Another project's pack doesn't say how it was sampled. Keep it unless --method is set.
            return "method" in self.inherited
        return sampled_with["method"] == self.options["method"]

    def _thinned(self, cloud: Cloud) -> Cloud:
        wanted = self.options["points"]
        count = min(wanted, len(cloud))
        if self.options["method"] in FARTHEST:
            rows = farthest_points(cloud.points, count)
        else:
            rows = shuffled(len(cloud), key_of("thin", self.options["seed"], cloud.name))[:count]
        if count < wanted:
            rows = rows[_repeated_rows(count, wanted)]
        thinned = cloud.take(rows)

        padded = False
        if count < wanted or cloud.history.padded:
            padded = not is_first(thinned.points).all()
        # The options that say how the points were drawn on their mesh stay as they were recorded.
        sampled_with = cloud.history.sample or {}
        sample = self.options | {name: sampled_with.get(name) for name in MESH_OPTIONS}
        history = cloud.history._replace(sample=sample, center=None, padded=padded)
        return thinned.updated(history=history)


@dataclass(frozen=True)
class FillNormals(Step):
    """Fill in 0, 0, 0 if a cloud has no normals, since loaders read columns 4 to 6 as normals."""

    def __call__(self, item: Item) -> Item:
        cloud = item.cloud
        if cloud.normals is not None:
            return item
        cloud = cloud.with_data({"normals": np.zeros((len(cloud), 3), np.float32)})
        return item.with_shape(cloud.noting({Note.NO_NORMAL: len(cloud)}))


def _repeated_rows(available: int, count: int) -> Array:
    """`count` indices that go through the available rows over and over."""
    return np.arange(count) % available
