"""Read the scenes of a pointcept pack, which differ in size, into lists."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from modelnet_tool.execution.cores import usable_cores
from modelnet_tool.model.arrays import Array
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.point_data import attribute_of
from modelnet_tool.sources.entry import Entry
from modelnet_tool.sources.reader import Reader


def load_scenes(reader: Reader, rows: list[Entry]) -> dict[str, Array | list[Array | None]]:
    """`center` (n, 3) and `scale` (n,), and a list of n arrays for each per-point value.

    As in the blocks layout, `label` has the label of each point. A scene that lacks what others
    have, such as normals, has None in that list.
    """
    with ThreadPoolExecutor(usable_cores()) as threads:
        scenes = list(threads.map(partial(_arrays_of_scene, reader), rows))
    keys = dict.fromkeys(key for scene in scenes for key in scene)
    arrays: dict[str, Array | list[Array | None]] = {}
    for key in keys:
        if key in ("center", "scale"):
            arrays[key] = np.array([scene[key] for scene in scenes])
        else:
            arrays[key] = [scene.get(key) for scene in scenes]
    return arrays


def _arrays_of_scene(reader: Reader, entry: Entry) -> dict[str, Array]:
    cloud = reader.read(entry)
    assert isinstance(cloud, Cloud)
    arrays = arrays_of_cloud(cloud)
    arrays["label"] = arrays.pop(attribute_of("parts").dataset)
    return arrays


def arrays_of_cloud(cloud: Cloud) -> dict[str, Array]:
    """A cloud's points, per-point data, centre and scale, under the names that shards give them."""
    arrays: dict[str, Array] = {"data": cloud.points.astype(np.float32)}
    for name, values in cloud.point_data.items():
        arrays[attribute_of(name).dataset] = values
    arrays["center"] = np.zeros(cloud.points.shape[1]) if cloud.center is None else cloud.center
    arrays["scale"] = np.array(1.0 if cloud.scale is None else cloud.scale)
    return arrays
