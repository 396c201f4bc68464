"""What a slicer's project says of its objects' volumes: which are printed, and which only guide it.

PrusaSlicer stores an object's volumes as ranges of its triangles, and Bambu Studio and OrcaSlicer
as its components. Each describes them in its own file in the zip, which other programs ignore.
"""

from dataclasses import dataclass

from modelnet_tool.errors import DataError
from modelnet_tool.formats.meshes.three_mf.package import Attributes, Package, part_path

_CONFIG_PATHS = ("Metadata/Slic3r_PE_model.config", "Metadata/model_settings.config")
# The kinds of volume that only guide the slicer: PrusaSlicer's words, and then Bambu Studio's.
_AIDS = {
    *("ParameterModifier", "SupportBlocker", "SupportEnforcer"),
    *("modifier_part", "support_blocker", "support_enforcer"),
}
_NEGATIVE = {"NegativeVolume", "negative_part"}


@dataclass
class Volume:
    """One volume of an object.

    triangles: which of the object's triangles make up the volume, in PrusaSlicer's form.
    component_id: in Bambu Studio's form, the id of the object that is placed as the volume.
    """

    kind: str
    triangles: range | None = None
    component_id: int | None = None
    name: str = ""

    def is_aid(self) -> bool:
        """Whether it only guides the slicer, and is no part of the shape."""
        return self.kind in _AIDS


def read_volumes(package: Package) -> dict[int, list[Volume]]:
    """The volumes of each object of the root model, by its id. Empty if no slicer wrote this."""
    config = _Config()
    for path in map(part_path, _CONFIG_PATHS):
        if package.has(path):
            package.parse(path, config.on_element)
    return config.volumes


def refuse_negative_volumes(volumes: list[Volume]) -> None:
    """Refuse a volume that is to be cut out, since the true surface needs a boolean operation."""
    for volume in volumes:
        if volume.kind in _NEGATIVE:
            name = f" ({volume.name[:60]!r})" if volume.name else ""
            raise DataError(
                f"the 3MF has a negative volume{name}, which is cut out only in slicing; "
                "export the object from the slicer as STL, with the volume cut out or deleted"
            )


class _Config:
    """Gathers volumes as the elements of a slicer's config file go by."""

    def __init__(self) -> None:
        self.volumes: dict[int, list[Volume]] = {}
        self._of_object: list[Volume] = []
        # The volume that the coming <metadata> elements are about.
        self._volume: Volume | None = None

    def on_element(self, name: str, given: Attributes) -> None:
        tag = name.rpartition(" ")[2]
        if tag == "metadata":
            self._add_metadata(given.get("key", ""), given.get("value", ""))
        elif tag in ("volume", "part"):
            self._volume = Volume(given.get("subtype", ""))
            if "firstid" in given:
                self._volume.triangles = range(int(given["firstid"]), int(given["lastid"]) + 1)
            else:
                self._volume.component_id = int(given["id"])
            self._of_object.append(self._volume)
        elif tag == "object":
            self._volume = None
            self._of_object = []
            self.volumes[int(given["id"])] = self._of_object
        elif tag in ("plate", "assemble"):
            self._volume = None

    def _add_metadata(self, key: str, value: str) -> None:
        if self._volume is None:
            return
        if key == "name":
            self._volume.name = value
        elif key in ("volume_type", "part_type"):
            self._volume.kind = value
        elif key == "modifier" and value == "1" and not self._volume.kind:
            # Early versions had only this mark.
            self._volume.kind = "ParameterModifier"
