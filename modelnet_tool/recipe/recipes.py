"""The usual sequences of steps, made from a job's settings. Layouts join them into recipes."""

from dataclasses import dataclass
from typing import Any

from modelnet_tool.recipe.augment import Augment
from modelnet_tool.recipe.color import AddColors, DropColors
from modelnet_tool.recipe.label import ChooseParts, LabelPoints
from modelnet_tool.recipe.normalize import Normalize
from modelnet_tool.recipe.sample import Sample, Thin
from modelnet_tool.recipe.step import Step
from modelnet_tool.settings import MESH_OPTIONS, SAMPLING_OPTIONS, Settings

_METHODS_FOR_CLOUDS = ("fps", "area")


@dataclass(frozen=True)
class Steps:
    """Makes the steps of one job.

    fixed: the options whose values the user chose. Each of the others follows the source's first
    cloud, if that was sampled or normalised before.
    stores: the per-point attributes that the output keeps.
    choose_parts: the step that finds parts, if the job needs them.
    """

    settings: Settings
    fixed: frozenset[str]
    stores: tuple[str, ...]
    choose_parts: ChooseParts | None = None

    def sampling(self) -> list[Step]:
        """From a mesh or any cloud to a cloud of the wanted size, with its parts and colours."""
        return [*self.choosing_parts(), self.sample(), self._thin(), *self.labels_and_colors()]

    def choosing_parts(self) -> list[Step]:
        """What comes before sampling: finding the parts, and removing any that --part-map drops."""
        if self.choose_parts is None:
            return []
        return [self.choose_parts]

    def sample(self) -> Sample:
        """The step that turns a mesh into a cloud."""
        return Sample(self._values(SAMPLING_OPTIONS), stores_normals="normals" in self.stores)

    def labels_and_colors(self) -> list[Step]:
        """What comes right after sampling: each point's part and colour."""
        steps: list[Step] = []
        if self.choose_parts:
            steps.append(LabelPoints())
        if self.settings.colors and "colors" in self.stores:
            steps.append(AddColors())
        else:
            steps.append(DropColors())
        return steps

    def normalizing(self) -> list[Step]:
        """Centring and scaling, unless the settings turn that off."""
        if self.settings.no_normalize:
            return []
        inherited = self._left_open(("center", "scale"))
        return [Normalize(self.settings.center, self.settings.scale, inherited)]

    def augmenting(self) -> list[Step]:
        """The making of copies, if the settings ask for any."""
        settings = self.settings
        if not settings.augment:
            return []
        step = Augment(
            count=settings.augment,
            seed=settings.seed,
            rotate=not settings.no_rotate,
            jitter=settings.jitter,
            jitter_clip=settings.jitter_clip,
            is_centered=not settings.no_normalize,
        )
        return [step]

    def _thin(self) -> Thin:
        needs_meshes = list(MESH_OPTIONS)
        if self.settings.method not in _METHODS_FOR_CLOUDS:
            needs_meshes.append("method")
        required = self._values(tuple(name for name in needs_meshes if name in self.fixed))
        inherited = self._left_open(("points", "method"))
        return Thin(self._values(SAMPLING_OPTIONS), required, inherited)

    def _left_open(self, names: tuple[str, ...]) -> dict[str, Any]:
        """The values of whichever of these options the user did not set."""
        return self._values(tuple(name for name in names if name not in self.fixed))

    def _values(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in names}
