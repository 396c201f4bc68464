"""The record of what has been done to a shape, as .npz files and manifests keep it."""

from typing import Any, NamedTuple

from modelnet_tool.axes import UNTURNED, Z_UP, Z_UP_MIRRORED
from modelnet_tool.request import checked_value
from modelnet_tool.settings import MESH_OPTIONS, OPTIONS, SAMPLING_OPTIONS

# Format version 1 stored no axes, which followed from the format of the mesh.
_AXES_OF_ORIGIN = {"off": Z_UP_MIRRORED, "glb": UNTURNED, "gltf": UNTURNED, "3mf": Z_UP}
# These fields are stored only where they differ from their defaults.
_OMITTED_IF_DEFAULT = ("turned", "scale", "stripped")


class History(NamedTuple):
    """What a shape has been through.

    A turn is a change of axes, such as "x,z,-y", which names the source of each new axis.

    origin: the format of the mesh that it came from, such as "off".
    axes: the turn that it still needs to stand upright, with y up, if that is known.
    sample: the sampling options, if it was sampled; None for each that did not apply.
    center: how it was centred, if it is normalised.
    padded: whether it had too few points, so that some are repeated.
    turned: the turns that it has had since its original file, combined into one.
    scale: how it was scaled, if it is normalised: "radius", "diagonal" or a number.
    stripped: what its mesh lost when it was written: "colours", "parts".
    """

    origin: str | None = None
    axes: str | None = None
    sample: dict[str, Any] | None = None
    center: str | None = None
    padded: bool = False
    turned: str = UNTURNED
    scale: str | float = "radius"
    stripped: tuple[str, ...] = ()

    def options(self) -> dict[str, Any]:
        """The options of the steps that it has been through; None for one that did not apply."""
        options = dict(self.sample or {})
        if self.center:
            options |= {"center": self.center, "scale": self.scale}
        return options

    def without_steps(self) -> History:
        """The history of a shape that was edited since: only its origin and turns still hold."""
        return History(self.origin, self.axes, turned=self.turned)

    def as_dict(self) -> dict[str, Any]:
        """The record as it is stored."""
        record = self._asdict()
        for name in _OMITTED_IF_DEFAULT:
            if record[name] == self._field_defaults[name]:
                del record[name]
        return record

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> History:
        """Read a stored record. A damaged one raises ValueError, TypeError or KeyError."""
        history = cls(**record)
        sample = history.sample
        if sample:
            sample = {name: OPTIONS[name].default for name in SAMPLING_OPTIONS} | sample
        if "axes" not in record:
            history = history._replace(axes=_AXES_OF_ORIGIN.get(history.origin or ""))
            if sample and not history.origin:
                # Format version 1 stored the options of meshes for scans too, where none applies.
                sample |= dict.fromkeys(MESH_OPTIONS)
        for name, value in {**history.options(), "axes": history.axes}.items():
            if value is not None:
                checked_value(name, value)
        return history._replace(sample=sample, stripped=tuple(history.stripped))
