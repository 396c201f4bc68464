"""The last step of a scene: shift it to the origin, thin it, and cut it into pieces.

These are one step so that a large scan is never copied whole. Rows are chosen first, and only
the points that stay are then shifted, in float64, and converted to float32.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.geometry.frame import bounds, to_float32
from modelnet_tool.geometry.grid import Columns, drawn_rows, first_in_each_cube
from modelnet_tool.geometry.random import key_of
from modelnet_tool.messages import Flag, counted
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.notes import Note, Notes
from modelnet_tool.recipe.batches import batches, take_rows
from modelnet_tool.recipe.scene import round_up
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.settings import SAMPLING_OPTIONS

# `CutIntoRows` leaves out a block with fewer points than this.
LEAST_IN_A_BLOCK = 100
# It refuses a scene that would lose more than this share of its points that way.
_MOST_LOST = 0.1
# Up to here, float32 moves a point by less than a thousandth of a unit.
_FLOAT32_REACH = 16384.0


class Piece(Cloud):
    """A scene, or a block of one, as it is stored. Its points are float32, and its scale is 1.

    in_scene: (n, 3) float32, each point's place in the scene's box, from 0 to 1 along each axis.
    Only `CutIntoRows` sets it.
    """

    in_scene: Array | None = None


class Scene:
    """A cloud with its bounding box, thinned to one point in each voxel if `voxel` is given.

    box: (2, 3), the least and greatest coordinates of the cloud's points.
    rows: (m,) int32, the indices of the points that thinning keeps; None if all are kept.
    size: (3,), the sides of the box. Like `voxel` and `block`, it is in the units of the original
    file, even if the cloud has been normalised since.
    """

    def __init__(self, cloud: Cloud, voxel: float | None) -> None:
        self.cloud = cloud
        self.scale = cloud.scale or 1.0
        self.box = bounds(cloud.points)
        with np.errstate(over="ignore"):
            self.size = (self.box[1] - self.box[0]) * self.scale
        if self.size.max() > np.finfo(np.float32).max:
            raise DataError("its size is beyond what float32 can hold; scale it")
        self.rows = None
        if voxel:
            self.rows = first_in_each_cube(cloud.points, self.box, voxel / self.scale)

    def __len__(self) -> int:
        return len(self.cloud) if self.rows is None else len(self.rows)

    def columns(self, block: float, span: int) -> Columns:
        """The kept points, sorted into square columns of side `block`.

        span: 1 for blocks that lie side by side, or 2 for one at every half block.
        """
        return Columns(self.cloud.points, self.box, block / self.scale, span, self.rows)

    def piece(self, rows: Array | None, origin: Array, notes: Notes) -> Piece:
        """The points at these rows, or all, relative to a (3,) origin in the cloud's frame."""
        cloud = self.cloud
        if rows is None:
            points = to_float32(cloud.points, origin, self.scale)
            return self.placed(points, cloud.point_data, origin, notes)
        points = np.empty((len(rows), 3), np.float32)
        for batch in batches(len(rows)):
            batch_points = cloud.points.take(rows[batch], axis=0)
            points[batch] = to_float32(batch_points, origin, self.scale)
        point_data = {name: take_rows(values, rows) for name, values in cloud.point_data.items()}
        return self.placed(points, point_data, origin, notes)

    def placed(
        self, points: Array, point_data: dict[str, Array], origin: Array, notes: Notes
    ) -> Piece:
        """A piece of (m, 3) float32 points that are relative to `origin` already."""
        cloud = self.cloud
        center = origin * self.scale
        if cloud.center is not None:
            center += cloud.center
        # "colors" is the only sampling option that applies to a scene. A later job inherits it.
        sample = dict.fromkeys(SAMPLING_OPTIONS) | {"colors": cloud.colors is not None}
        history = cloud.history.without_steps()._replace(sample=sample)
        piece = Piece.unchecked(points, point_data)
        assert isinstance(piece, Piece)
        return piece.updated(
            name=cloud.name, center=center, scale=1.0, history=history, notes=notes
        )


@dataclass(frozen=True)
class CutIntoTiles(Step):
    """Keep a point in each voxel, and give the scene whole or as blocks that don't overlap."""

    voxel: float | None
    block: float | None

    def __call__(self, item: Item) -> Iterator[Item]:
        scene = Scene(item.cloud, self.voxel)
        is_vast = scene.size.max() > _FLOAT32_REACH
        notes = item.cloud.notes
        if self.block is None:
            piece = scene.piece(scene.rows, scene.box[0], notes)
            yield item.with_shape(piece.noting({Note.VAST_SCENES: int(is_vast)}))
            return
        columns = scene.columns(self.block, 1)
        for i, j, rows in columns.blocks(columns.corners()):
            origin = scene.box[0]
            if is_vast:
                # Each block gets its corner as its origin, so that float32 stays precise.
                origin = origin + np.array([i, j, 0]) * (self.block / scene.scale)
            yield item._replace(shape=scene.piece(rows, origin, notes), tag=f"{i}_{j}")
            # Only the first block carries the scene's notes, so that they are counted once.
            notes = {}


@dataclass(frozen=True)
class CutIntoRows(Step):
    """Keep a point in each voxel, and draw `points` points from each block, as PointNet does.

    Each block becomes one row of a shard. In train, blocks overlap by half; elsewhere they don't.
    """

    voxel: float | None
    block: float
    points: int
    seed: int

    def __call__(self, item: Item) -> Iterator[Item]:
        scene = Scene(item.cloud, self.voxel)
        columns, corners = self._full_blocks(scene, item)
        left_out = len(columns.corners()) - len(corners)
        notes = item.cloud.noting({Note.SMALL_BLOCKS: left_out}).notes
        for i, j, rows in columns.blocks(corners):
            key = key_of("block", self.seed, item.cloud.name, i, j)
            row = self._row(scene, drawn_rows(rows, self.points, key), notes)
            row.history = row.history._replace(padded=len(rows) < self.points)
            yield item._replace(shape=row, tag=f"{i}_{j}")
            notes = {}

    def count_results(self, item: Item) -> int:
        """How many rows a scene gives, without making them."""
        _, corners = self._full_blocks(Scene(item.cloud, self.voxel), item)
        return len(corners)

    def _full_blocks(self, scene: Scene, item: Item) -> tuple[Columns, Array]:
        """The scene's columns, and the corners of the blocks that have enough points."""
        if len(scene) < LEAST_IN_A_BLOCK:
            raise self._too_few_points(scene)
        span = 2 if item.entry.split == "train" else 1
        columns = scene.columns(self.block, span)
        corners = columns.corners(LEAST_IN_A_BLOCK)
        lost = columns.share_outside(corners)
        if lost <= _MOST_LOST:
            return columns, corners
        del columns
        raise DataError(
            f"{lost:.0%} of its points lie only in blocks of side {self.block:g} that have under "
            f"{LEAST_IN_A_BLOCK} points, and would be lost; use "
            + Flag("block", self._larger_block(scene))
            + " or more"
        )

    def _larger_block(self, scene: Scene) -> float:
        """The smallest round block size that would lose few enough points, in any split."""
        block = self.block
        while True:
            block = round_up(block * 1.01)
            columns = scene.columns(block, 1)
            if columns.share_outside(columns.corners(LEAST_IN_A_BLOCK)) <= _MOST_LOST:
                return block
            del columns

    def _too_few_points(self, scene: Scene) -> DataError:
        problem = f"it has {counted(len(scene), 'point')}, and a block needs {LEAST_IN_A_BLOCK}"
        if len(scene.cloud) >= LEAST_IN_A_BLOCK:
            return DataError(f"once thinned, {problem}; lower " + Flag("voxel"))
        return DataError(f"{problem}; leave it out, or use " + Flag("layout", "pointcept"))

    def _row(self, scene: Scene, rows: Array, notes: Notes) -> Piece:
        """A shard's row, of the points at the indices `rows`.

        x and y start at minus half a block, and z is the height above the scene's lowest point.
        """
        drawn = scene.cloud.take(rows)
        origin = bounds(drawn.points)[0] + self.block / scene.scale / 2
        origin[2] = scene.box[0, 2]
        points = to_float32(drawn.points, origin, scene.scale)
        row = scene.placed(points, drawn.point_data, origin, notes)
        row.in_scene = to_float32(drawn.points, scene.box[0], scene.scale)
        for axis, side in enumerate(scene.size.astype(np.float32)):
            # A scene that is flat along an axis has 0 there.
            row.in_scene[:, axis] /= side or 1
        return row
