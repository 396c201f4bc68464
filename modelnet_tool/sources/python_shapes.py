"""A list of shapes from Python, as a source.

The caller's objects may be big, or impossible to pickle. So they are put in a registry of this
module before the workers start, where forked workers and threads find them. Only a cluster's
workers are sent them, each with the entry that it belongs to.
"""

import contextlib
import pickle
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from modelnet_tool.errors import DataError, UsageError, optional_import
from modelnet_tool.formats.meshes.trimesh_objects import from_trimesh
from modelnet_tool.messages import Flag
from modelnet_tool.model.arrays import labels_and_names
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Parts
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.settings import SPLITS, SourceSettings
from modelnet_tool.sources.entry import UNLABELED, Entry
from modelnet_tool.sources.reader import Opened, Reader, is_label_path, label_field
from modelnet_tool.sources.readers.label_files import with_parts
from modelnet_tool.sources.source import Source
from modelnet_tool.sources.store import Store
from modelnet_tool.sources.tables.classes import sorted_classes

# A shape that a function makes has no size beforehand, so it counts as a usual mesh file.
_USUAL_BYTES = 500_000
_BYTES_A_POINT = 50

# For the token of each list that is in use, its shapes by their ids.
_REGISTRY: dict[str, dict[str, Shape]] = {}


@dataclass(frozen=True, eq=False)
class Shape:
    """One shape for `pack` or `inspect`, which take a list of these in place of a folder.

    name: seeds its sampling, and names its rows and files.
    data: a `Mesh`, a `Cloud` or a `trimesh.Trimesh`, or a function of no arguments that gives one.
    A function runs in the workers. If it raises `DataError`, the shape counts as a bad file.
    class_name: its class. split: "train", "test" or "val".
    """

    name: str
    data: Any
    class_name: str = UNLABELED
    split: str = "train"

    def __post_init__(self) -> None:
        for argument, text in (("name", self.name), ("class_name", self.class_name)):
            if not isinstance(text, str) or not text.strip():
                raise UsageError(f"a Shape's {argument} must be text and not empty, not {text!r}")
        if "/" in self.name:
            raise UsageError(f"a Shape's name can't have a slash, as {self.name!r} has")
        if not isinstance(self.split, str) or self.split not in SPLITS:
            raise UsageError(f"a Shape's split must be train, test or val, not {self.split!r}")
        if not callable(self.data):
            _require_shape(self.data, f"the data of the Shape {self.name!r} is")


class ShapeList(NamedTuple):
    """The shapes of one run, as `shared` gives them.

    shapes: by their ids, such as `chair/a`.
    token: a random key to the registry, which differs on every run.
    remote: whether the workers are a cluster's.
    """

    shapes: dict[str, Shape]
    token: str
    remote: bool


@contextlib.contextmanager
def shared(shapes: Iterable[Shape], remote: bool) -> Iterator[ShapeList]:
    """Make the shapes known to the workers that are started within this context."""
    shape_list = ShapeList(_by_id(list(shapes)), uuid.uuid4().hex, remote)
    _REGISTRY[shape_list.token] = shape_list.shapes
    try:
        yield shape_list
    finally:
        del _REGISTRY[shape_list.token]


def list_shapes(shape_list: ShapeList, settings: SourceSettings) -> Source:
    """The source that has an entry for each of the shapes."""
    for option in ("pattern", "columns"):
        if getattr(settings, option):
            raise UsageError(Flag(option) + " is for files, and can't apply to a list of shapes")
    if is_label_path(settings.parts):
        raise UsageError(
            Flag("parts") + " names files, which a list of shapes doesn't have; "
            "give each Mesh or Cloud its parts when you make it"
        )
    entries = []
    for shape_id, shape in shape_list.shapes.items():
        entry = Entry(shape.class_name, shape.split, shape.name, shape_id, (), _size(shape.data))
        if shape_list.remote:
            entry = entry._replace(parcel=_Parcel(shape))
        entries.append(entry)
    reader = PythonReader(Store("", ""), None, settings.parts, settings.keep, shape_list.token)
    source = Source(
        reader=reader,
        pattern="a list of shapes",
        entries=entries,
        classes=sorted_classes({entry.class_name for entry in entries}),
        has_splits=any(entry.split != "train" for entry in entries),
    )
    source.sort()
    return source


@dataclass(frozen=True)
class PythonReader(Reader):
    """Makes shapes from Python. Its repr has the run's token, so that no earlier work is reused."""

    token: str = ""

    def read(self, entry: Entry, opened: Opened | None = None) -> Mesh | Cloud:
        data = self._shape_of(entry).data
        try:
            if callable(data):
                data = data()
                _require_shape(data, f"the function of the Shape {entry.name!r} gave")
            shape = data.checked() if isinstance(data, Mesh | Cloud) else from_trimesh(data)
            field = label_field(self.parts)
            if isinstance(shape, Cloud) and field:
                shape = _with_field_as_parts(shape, field)
        except DataError as error:
            raise error.at(entry.id) from None
        return shape.updated(name=entry.name)

    def _shape_of(self, entry: Entry) -> Shape:
        if self.token in _REGISTRY:
            return _REGISTRY[self.token][entry.id]
        assert isinstance(entry.parcel, _Parcel)
        return entry.parcel.shape


class _Parcel:
    """A shape that goes to a cluster with its entry. It is pickled only when it is sent."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def __reduce__(self) -> tuple[Callable[[bytes], _Parcel], tuple[bytes]]:
        # Unlike pickle, cloudpickle takes lambdas, and functions from a notebook.
        cloudpickle = optional_import("cloudpickle", "cloudpickle", Flag("scheduler"))
        try:
            return _unpacked, (cloudpickle.dumps(self.shape),)
        except (TypeError, pickle.PicklingError) as error:
            raise UsageError(
                f"the Shape {self.shape.name!r} can't be sent to a cluster ({error}); "
                "let its function open what it needs, or leave out " + Flag("scheduler")
            ) from None


def _unpacked(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


def _by_id(shapes: list[Shape]) -> dict[str, Shape]:
    """The shapes by `class/name`, or by `class/split/name` if the name is in several splits."""
    if not shapes:
        raise UsageError("the list of shapes is empty")
    for index, shape in enumerate(shapes):
        if not isinstance(shape, Shape):
            raise UsageError(
                f"item {index} of the list of shapes is a {type(shape).__name__}; "
                "make each a Shape(name, data)"
            )
    uses = Counter((shape.class_name, shape.name) for shape in shapes)
    by_id = {}
    for shape in shapes:
        folder = shape.class_name
        if uses[shape.class_name, shape.name] > 1:
            folder += f"/{shape.split}"
        shape_id = f"{folder}/{shape.name}"
        if shape_id in by_id:
            raise UsageError(
                f"two shapes of the class {shape.class_name!r} in {shape.split} are called "
                f"{shape.name!r}; give each a name of its own"
            )
        by_id[shape_id] = shape
    return by_id


def _is_trimesh(data: object, kind: str) -> bool:
    """Whether `data` is a `trimesh.<kind>`. It can be only if trimesh is imported already."""
    trimesh = sys.modules.get("trimesh")
    return trimesh is not None and isinstance(data, getattr(trimesh, kind))


def _require_shape(data: object, opening: str) -> None:
    """Refuse anything but a Mesh, a Cloud or a Trimesh, in a message with this opening."""
    if isinstance(data, Mesh | Cloud) or _is_trimesh(data, "Trimesh"):
        return
    if _is_trimesh(data, "Scene"):
        raise UsageError(
            f"{opening} a trimesh Scene; read its file with read_mesh, which keeps its colours "
            "and up axis, or make one mesh of it with its to_mesh()"
        )
    raise UsageError(
        f"{opening} a {type(data).__name__}; "
        "make it a Mesh(vertices, triangles), a Cloud(points) or a trimesh.Trimesh"
    )


def _size(data: Any) -> int:
    """About how many bytes a file of this shape would have."""
    if callable(data):
        return _USUAL_BYTES
    points = data.points if isinstance(data, Cloud) else data.vertices
    return _BYTES_A_POINT * len(points)


def _with_field_as_parts(cloud: Cloud, field: str) -> Cloud:
    if field not in cloud.fields:
        fields = ", ".join(cloud.fields) or "none"
        message = f"it has no field {field!r} to take parts from (it has {fields}); change "
        raise DataError(message + Flag("parts"))
    return with_parts(cloud, Parts(*labels_and_names(field, cloud.fields[field])))
