"""Take one shape through whichever of a command's steps it has not been through."""

from typing import NamedTuple

import numpy as np

from modelnet_tool.axes import UNTURNED, axes_by_suffix
from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.formats.srgb import GREY
from modelnet_tool.geometry.augment import augmented
from modelnet_tool.geometry.back_to_back import has_two_sides
from modelnet_tool.geometry.distinct import is_first
from modelnet_tool.geometry.fps import farthest_points
from modelnet_tool.geometry.normalize import (
    is_normalized,
    normalize_mesh,
    normalize_points,
    turn_axes,
)
from modelnet_tool.geometry.random import key_of, shuffled
from modelnet_tool.geometry.sampling import FARTHEST, sample_surface
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.history import History
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Notes, merged
from modelnet_tool.model.point_data import ATTRIBUTE_NAMES
from modelnet_tool.recipe.face_labels import point_parts
from modelnet_tool.recipe.painting import point_colors
from modelnet_tool.recipe.transparency import without_clear_faces
from modelnet_tool.settings import MESH_OPTIONS, SAMPLING_OPTIONS, Settings, flag
from modelnet_tool.sources.entry import Entry


class Wanted(NamedTuple):
    """What the output asks of a shape, besides the settings.

    stores: the attributes that it keeps. parts: the ids that the points are to get.
    """

    stores: tuple[str, ...] = ATTRIBUTE_NAMES
    parts: Parts | None = None


def process(shape: Mesh | Cloud, settings: Settings, entry: Entry, wanted: Wanted) -> Mesh | Cloud:
    if settings.command == "normalize":
        shape = _normalized(shape, settings)
    elif settings.command == "pack":
        return _packed(shape, settings, entry, wanted)
    else:
        center = isinstance(shape, Cloud) and shape.history.center
        shape = _sampled(shape, settings, wanted)
        # A normalised cloud that is thinned is normalised again.
        shape = normalize_points(shape, center) if center and not shape.history.center else shape
    if not (axes := _given_axes(shape.history, settings, entry.suffix)):
        return shape
    shape = turn_axes(_in_space(shape), axes)
    shape.history = shape.history._replace(axes=UNTURNED)
    return shape


def remarks_of(shape: Mesh | Cloud, stores: tuple[str, ...]) -> Notes:
    """What is to be said of a finished shape, of whose attributes `stores` are kept."""
    more: Notes = {"padded": 1} if shape.history.padded else {}
    if isinstance(shape, Cloud) and shape.parts is not None and "parts" not in stores:
        more["unused"] = ("the part label",)
    if (
        shape.details.has_vertex_colors
        if isinstance(shape, Mesh)
        else shape.colors is not None and "colors" not in stores
    ):
        more["dropped_colors"] = 1
    return merged([shape.notes, more]) if more else shape.notes


def _sampled(shape: Mesh | Cloud, settings: Settings, wanted: Wanted) -> Cloud:
    if isinstance(shape, Mesh):
        return _from_mesh(shape, settings, wanted)
    shape = shape.with_data({"parts": wanted.parts.labels}) if wanted.parts else shape
    shape = _colored(shape, settings.colors)
    done = shape.history.sample or {}
    for name in (*MESH_OPTIONS, "method"):
        value = getattr(settings, name)
        if value != done.get(name) and value not in ("fps", "area"):
            settings.refuse((name,), f"to clouds as {value}, which needs the meshes")
    _require_agreement(shape, settings, {name: done.get(name) for name in ("points", "method")})
    # Another project's pack doesn't say how it was sampled.
    method = done.get("method") or (done and "method" not in settings.given and settings.method)
    if len(shape.points) == settings.points and method == settings.method:
        return shape
    return _thinned(shape, settings)


def _colored(cloud: Cloud, wanted: bool) -> Cloud:
    """The cloud with colours if they are wanted, and otherwise without."""
    if wanted == (cloud.colors is not None):
        return cloud
    unnamed = [name for name in cloud.notes.get("unused", ()) if name.startswith("column ")]
    if wanted and ("colors" in cloud.unusable or len(unnamed) >= 3):
        why = cloud.unusable.get("colors", f"they may be among {', '.join(unnamed)}")
        raise DataError(
            "its colours are unclear: " + why + "; name them with --columns, as in x,y,z,-,r,g,b"
        )
    grey = np.full((len(cloud.points), 3), GREY, np.uint8) if wanted else None
    remarks = cloud.notes | {"colorless" if wanted else "dropped_colors": 1}
    sample = cloud.history.sample and cloud.history.sample | {"colors": wanted}
    return cloud.with_data({"colors": grey}).updated(
        notes=remarks, history=cloud.history._replace(sample=sample)
    )


def _from_mesh(mesh: Mesh, settings: Settings, wanted: Wanted) -> Cloud:
    mesh, opaque = without_clear_faces(mesh)
    # Normals that are not stored matter only for telling which of two faces a point shows.
    sided = "normals" in wanted.stores or (settings.colors and has_two_sides(mesh))
    samples, normals = sample_surface(
        mesh,
        settings.points,
        key_of("sample", settings.seed, mesh.name),
        method=settings.method,
        oversample=settings.oversample,
        outward=settings.normals == "outward" and sided,
        visible=settings.surface == "visible",
        opaque=opaque,
    )
    steps = History(mesh.history.origin, mesh.history.axes, settings.pick(*SAMPLING_OPTIONS))
    face_ids = mesh.face_ids[samples.triangle_ids]
    cloud = Cloud.unchecked(samples.points, {"normals": normals, "face_ids": face_ids}).updated(
        name=mesh.name,
        history=steps,
        notes=mesh.notes,
    )
    if wanted.parts:
        cloud.parts = point_parts(wanted.parts, mesh, samples)
    if settings.colors:
        cloud.colors, remarks = point_colors(mesh, samples, normals)
        lost = tuple(f"{name} of {mesh.name}" for name in remarks.get("lost_files", ()))
        cloud.notes = merged([cloud.notes, remarks | {"lost_files": lost}])
    elif mesh.details.has_vertex_colors:
        cloud.notes = cloud.notes | {"dropped_colors": 1}
    return _padded(cloud, settings.points)


def _thinned(cloud: Cloud, settings: Settings) -> Cloud:
    """By FPS from the first point, or a random subset."""
    count = min(settings.points, len(cloud.points))
    if settings.method in FARTHEST:
        chosen = farthest_points(cloud.points, count)
    else:
        chosen = shuffled(len(cloud.points), key_of("thin", settings.seed, cloud.name))[:count]
    thinned = _padded(cloud.take(chosen), settings.points)
    padded = thinned.history.padded and not is_first(thinned.points).all()
    # Thinning changes nothing in how the points were found on their mesh, if they had one.
    done = cloud.history.sample or {}
    sample = settings.pick(*SAMPLING_OPTIONS) | {name: done.get(name) for name in MESH_OPTIONS}
    thinned.history = cloud.history._replace(sample=sample, center=None, padded=bool(padded))
    return thinned


def _padded(cloud: Cloud, count: int) -> Cloud:
    """The cloud's points over and over, if they are fewer than `count`."""
    if len(cloud.points) == count:
        return cloud
    cloud = cloud.take(np.arange(count) % len(cloud.points))
    return cloud.updated(history=cloud.history._replace(padded=True))


def _normalized(shape: Mesh | Cloud, settings: Settings) -> Mesh | Cloud:
    if isinstance(shape, Mesh):
        return normalize_mesh(shape, settings.center)
    _require_agreement(shape, settings, {"center": shape.history.center})
    if shape.history.center == settings.center and (
        "center" not in settings.given or is_normalized(shape, settings.center)
    ):
        return shape
    return normalize_points(shape, settings.center)


def _in_space(shape: Mesh | Cloud) -> Mesh | Cloud:
    if isinstance(shape, Cloud) and shape.points.shape[1] != 3:
        raise DataError("its points lie in the plane, but x, y and z are needed")
    return shape


def _packed(shape: Mesh | Cloud, settings: Settings, entry: Entry, wanted: Wanted) -> Cloud:
    axes = axes_for(shape.history, settings, entry.suffix)
    if not axes and settings.augment and not settings.no_rotate:
        raise UsageError(
            "--augment turns shapes about the up axis, but this format doesn't say which that is; "
            "add --axes x,y,z if they stand on y, or --axes x,z,-y if on z"
        )
    cloud = _sampled(_in_space(shape), settings, wanted)
    result = cloud if settings.no_normalize else _normalized(cloud, settings)
    assert isinstance(result, Cloud)
    result = turn_axes(result, axes or UNTURNED)
    if not entry.copy:
        return result
    key = key_of("augment", settings.seed, entry.class_name, result.name, entry.copy)
    middle = result.points.mean(axis=0) if settings.no_normalize else np.zeros(3)
    # What was left out of a shape is told once, and not for each copy.
    result = result.updated(notes={})
    return augmented(
        result, key, None if settings.no_rotate else middle, settings.jitter, settings.jitter_clip
    )


def axes_for(steps: History, settings: Settings, suffix: str) -> str | None:
    """The turn that `pack` gives a shape; None if nothing says which way is up."""
    return _given_axes(steps, settings, suffix) or steps.axes


def _given_axes(steps: History, settings: Settings, suffix: str) -> str | None:
    """The turn that --axes asks of a file, by its own suffix or that of the mesh it came from."""
    turns = axes_by_suffix(settings.axes) if settings.axes else {}
    return turns.get(suffix[1:]) or turns.get(steps.origin or "") or turns.get("")


def _require_agreement(cloud: Cloud, settings: Settings, done: dict[str, object]) -> None:
    """A job inherits its settings from its first cloud, so another's must not be overruled."""
    for name, value in done.items():
        if value not in (None, getattr(settings, name)) and name not in settings.given:
            raise UsageError(
                f"{cloud.name} was made with {flag(name)} {value}, and other shapes with "
                f"{getattr(settings, name)}; choose one with {flag(name)}"
            )
