"""The record of what has been done to a shape, as .npz files and manifests keep it."""

from __future__ import annotations

from typing import Any, NamedTuple

from modelnet_tool.axes import UNTURNED, Z_UP, Z_UP_MIRRORED
from modelnet_tool.settings import MESH_OPTIONS, OPTIONS, SAMPLING_OPTIONS, Settings

_ORIGIN_AXES: dict[Any, str] = {
    "off": Z_UP_MIRRORED,
    "glb": UNTURNED,
    "gltf": UNTURNED,
    "3mf": Z_UP,
}


class Steps(NamedTuple):
    """origin: the format of the mesh that it came from, such as "off".
    axes: the turn that would stand it on y, if that is known.
    sample: the sampling options, if it was sampled; None for each that did not apply.
    center: how it was centred, if it is normalised.
    padded: whether it had too few points, so that some are repeated.
    """

    origin: str | None = None
    axes: str | None = None
    sample: dict[str, Any] | None = None
    center: str | None = None
    padded: bool = False

    def options(self) -> dict[str, Any]:
        """The settings that a later command inherits."""
        return {**(self.sample or {}), "center": self.center}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Steps:
        """Read a stored record. A damaged one raises ValueError or TypeError."""
        steps = cls(**record)
        sample = steps.sample and {n: OPTIONS[n].default for n in SAMPLING_OPTIONS} | steps.sample
        if "axes" not in record:
            # Format version 1 gave only the origin, and claimed options of meshes for scans too.
            steps = steps._replace(axes=_ORIGIN_AXES.get(steps.origin))
            sample = sample and sample | dict.fromkeys(() if steps.origin else MESH_OPTIONS)
        Settings.of("pack", **steps.options(), axes=steps.axes)
        return steps._replace(sample=sample)
