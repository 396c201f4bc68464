"""Take one shape through whichever of a command's steps it has not been through."""

from __future__ import annotations

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.geometry.augment import augmented
from modelnet_tool.geometry.normalize import normalize_mesh, normalize_points, turn_axes
from modelnet_tool.geometry.sampling import sample_surface, thin
from modelnet_tool.layouts.layout import Row
from modelnet_tool.settings import Settings, Steps, flag
from modelnet_tool.shapes import Cloud, Mesh

# The formats that say which way is up. ModelNet stands on z, and glTF on y as the output does.
_UPRIGHT = {"off": "x,z,y", "glb": "x,y,z", "gltf": "x,y,z"}


def sampled(shape: Mesh | Cloud, settings: Settings) -> Cloud:
    if isinstance(shape, Mesh):
        return sample_surface(shape, settings)
    done = shape.steps.sample or {}
    for name in ("oversample", "normals", "surface", "method"):
        value = getattr(settings, name)
        if value != done.get(name) and value not in ("fps", "area"):
            settings.refuse((name,), f"to clouds as {value}, which needs the meshes")
    _require_agreement(shape, settings, {name: done.get(name) for name in ("points", "method")})
    if len(shape.points) == settings.points and done.get("method") == settings.method:
        return shape
    return thin(shape, settings)


def normalized(shape: Mesh | Cloud, settings: Settings) -> Mesh | Cloud:
    if isinstance(shape, Mesh):
        return normalize_mesh(shape, settings.center)
    _require_agreement(shape, settings, {"center": shape.steps.center})
    if shape.steps.center == settings.center:
        return shape
    return normalize_points(shape, settings.center)


def resampled(shape: Mesh | Cloud, settings: Settings) -> Mesh | Cloud:
    """What `sample` does: a normalised cloud that is thinned is normalised again."""
    cloud = sampled(shape, settings)
    if isinstance(shape, Cloud) and shape.steps.center and not cloud.steps.center:
        return normalize_points(cloud, shape.steps.center)
    return cloud


def packed(shape: Mesh | Cloud, settings: Settings, row: Row) -> Cloud:
    if isinstance(shape, Cloud) and shape.points.shape[1] != 3:
        raise DataError("its points lie in the plane, but a data set needs x, y and z")
    axes = axes_for(shape.steps, settings)
    cloud = sampled(shape, settings)
    result = cloud if settings.no_normalize else normalized(cloud, settings)
    assert isinstance(result, Cloud)
    result = turn_axes(result, axes)
    return augmented(result, row.copy, settings, row.entry.group) if row.copy else result


def upright_axes(steps: Steps) -> str | None:
    """The axes that stand a shape on y, if its format says how it stands."""
    return _UPRIGHT.get(steps.origin or "")


def axes_for(steps: Steps, settings: Settings) -> str:
    axes = settings.axes or upright_axes(steps)
    if not axes and settings.augment and not settings.no_rotate:
        raise UsageError(
            "--augment turns shapes about the up axis, but this format doesn't say which that is; "
            "add --axes x,y,z if they stand on y, or --axes x,z,y if on z"
        )
    return axes or "x,y,z"


def _require_agreement(cloud: Cloud, settings: Settings, done: dict[str, object]) -> None:
    """A job inherits its settings from its first cloud, so another's must not be overruled."""
    for name, value in done.items():
        if value not in (None, getattr(settings, name)) and name not in settings.given:
            raise UsageError(
                f"{cloud.name} was made with {flag(name)} {value}, and other shapes with "
                f"{getattr(settings, name)}; choose one with {flag(name)}"
            )
