"""Files of part labels: text with numbers or words, .npy, or JSON.

Such a file has one label for each face, vertex or point of a shape. Its length tells which.
"""

import io
import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelnet_tool.errors import DataError
from modelnet_tool.formats.clouds.arrays.npy import read_header
from modelnet_tool.formats.text.scanner import Table, decoded, scan, text_start
from modelnet_tool.messages import counted, some
from modelnet_tool.model.arrays import labels_and_names
from modelnet_tool.model.cloud import Cloud
from modelnet_tool.model.details import Details, Paint, Parts, Transparency
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.sources.shapenet import FIRST_PART, PART_COUNTS

_NPY_MAGIC = b"\x93NUMPY"
_JSON_START = re.compile(rb"\s*[\[{]")
_SHAPENET_PATH = re.compile(r"(?:^|/)(\d{8})/points_label/[^/]*\.seg$")
_INT32 = range(-(2**31), 2**31)
# If a file has more lines than this and all differ, they hold more than a label, such as an index.
_MOST_DISTINCT_LINES = 20


class LabelFile(NamedTuple):
    """A file of labels: its path as messages show it, and its bytes."""

    path: str
    data: bytes


def with_labels(shape: Mesh | Cloud, file: LabelFile) -> Mesh | Cloud:
    """The shape with the file's labels: as a cloud's `parts`, or as a mesh's "label" parts."""
    try:
        shapenet = _SHAPENET_PATH.search(file.path)
        if shapenet and shapenet[1] in PART_COUNTS:
            parts = _official_ids(file.data, shapenet[1])
        else:
            parts = _parse(file.data)
        if isinstance(shape, Mesh):
            return _labelled_mesh(shape, parts)
        return _labelled_cloud(shape, parts)
    except DataError as error:
        raise error.at(file.path) from None


def with_parts(cloud: Cloud, parts: Parts) -> Cloud:
    """The cloud with these parts, one for each point, in place of any that it had."""
    unusable = {name: why for name, why in cloud.unusable.items() if name != "parts"}
    cloud = cloud.with_data({"parts": parts.labels})
    return cloud.updated(part_names=parts.names, unusable=unusable)


class LabelledDetails(Details):
    """A mesh's details (colours and parts), with its "label" parts taken from a file of labels."""

    def __init__(self, own: Details, labels: Parts) -> None:
        self._own = own
        self._labels = labels
        self.has_vertex_colors = own.has_vertex_colors

    def paint(self) -> Paint | None:
        return self._own.paint()

    def transparency(self) -> Transparency | None:
        return self._own.transparency()

    def parts(self, kind: str) -> Parts | None:
        if kind == "label":
            return self._labels
        return self._own.parts(kind)

    def field_names(self) -> tuple[str, ...]:
        return self._own.field_names()


def _labelled_mesh(mesh: Mesh, parts: Parts) -> Mesh:
    count = len(parts.labels)
    if count == mesh.face_count:
        parts = parts._replace(labels=parts.labels[mesh.face_ids])
    elif count == len(mesh.vertices):
        parts = parts._replace(on_vertices=True)
    else:
        wanted = f"{counted(mesh.face_count, 'face')} or of {len(mesh.vertices):,} vertices"
        raise _wrong_length(count, wanted)
    return mesh.updated(details=LabelledDetails(mesh.details, parts))


def _labelled_cloud(cloud: Cloud, parts: Parts) -> Cloud:
    count = len(parts.labels)
    if count == len(cloud):
        return with_parts(cloud, parts)
    if cloud.kept_rows is None:
        raise _wrong_length(count, counted(len(cloud), "point"))
    if count != len(cloud.kept_rows):
        rows = counted(len(cloud.kept_rows), "row")
        raise _wrong_length(count, f"{rows}, or of the {len(cloud):,} that are points")
    return with_parts(cloud, parts._replace(labels=parts.labels[cloud.kept_rows]))


def _wrong_length(count: int, wanted: str) -> DataError:
    return DataError(
        f"it has {counted(count, 'label')}, but its shape needs one for each of {wanted}; "
        "check that both files are whole and belong together"
    )


def _parse(data: bytes) -> Parts:
    """The labels in a file, in its order."""
    if data.startswith(_NPY_MAGIC):
        return _parse_npy(data)
    start = text_start(data)
    if _JSON_START.match(data, start):
        return _parse_json(data)
    table = _scan(data, start)
    is_text = table.is_text()
    has_text_below_first_line = len(table) > 0 and is_text[table.rows[1] :].any()
    if not len(table) or has_text_below_first_line:
        return _parse_words(data[start:])
    if not is_text.any():
        return _whole_numbers(table, _INT32)
    if len(table) == 1:
        return _parse_words(data[start:])
    # Text on the first line alone is the header of a column of numbers.
    return _whole_numbers(_scan(data, int(table.places[1])), _INT32)


def _official_ids(data: bytes, synset: str) -> Parts:
    """ShapeNet-part counts each category's parts from 1. This gives the ids from 0 to 49."""
    table = _scan(data, text_start(data))
    parts = _whole_numbers(table, range(1, PART_COUNTS[synset] + 1))
    return Parts(parts.labels + (FIRST_PART[synset] - 1))


def _scan(data: bytes, start: int) -> Table:
    separator = b";" if b";" in data else b","
    return scan(data.replace(b'"', b" "), start, separator)


def _whole_numbers(table: Table, allowed: range) -> Parts:
    """The labels of a text that has a number on each line, or all its numbers on one line."""
    values = table.values
    if table.not_finite:
        at = int(np.isfinite(values).argmin())
        message = f"the label {decoded(table.word(at)[:40])!r} is not a whole number; mend it"
        raise table.error(table.row_of(at), message)
    widths = np.diff(table.rows)
    if len(widths) > 1 and widths.max() > 1:
        row = int((widths > 1).argmax())
        raise table.error(row, f"the line has {widths[row]} numbers; save only a label a line")
    wrong = (values < allowed[0]) | (values > allowed[-1]) | (values % 1 != 0)
    if wrong.any():
        at = int(wrong.argmax())
        wanted = f"a whole number from {allowed[0]} to {allowed[-1]}"
        raise table.error(table.row_of(at), f"the label {values[at]:g} is not {wanted}; mend it")
    return Parts(values.astype(np.int32))


def _parse_words(text: bytes) -> Parts:
    """The labels of a text that has a name on each line, or all its names on one line."""
    lines = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith(b"# "):
            lines[number] = decoded(line.strip())
    if len(lines) == 1:
        [only_line] = lines.values()
        cells = re.split("[,;\t]", only_line)
        return _of_words(cells if len(cells) > 1 else only_line.split())
    for number, words in lines.items():
        if re.search("[,;\t]", words) and not re.fullmatch('"[^"]*"', words):
            raise DataError("the line has several columns; save only a label a line", number)
    parts = _of_words(list(lines.values()))
    if len(parts.names or ()) == len(lines) > _MOST_DISTINCT_LINES:
        raise DataError("no two of its lines are the same; save only a label a line")
    return parts


def _of_words(words: Sequence[str]) -> Parts:
    """Number the distinct words in sorted order: seat, leg, seat give the labels 1, 0, 1."""
    bare = [word.strip(' "') for word in words]
    names = tuple(sorted(set(bare)))
    label_of = {name: label for label, name in enumerate(names)}
    return Parts(np.array([label_of[word] for word in bare], np.int32), names)


def _parse_npy(data: bytes) -> Parts:
    stream = io.BytesIO(data)
    header = read_header(stream, len(data))
    count = math.prod(header.shape)
    if count not in header.shape:
        raise DataError(f"the array has the shape {header.shape}; save the labels as (n,)")
    array = np.frombuffer(data, header.dtype, count, stream.tell())
    if array.dtype.kind == "S":
        return _of_words([decoded(word) for word in array.tolist()])
    return Parts(*labels_and_names("labels", array))


def _parse_json(data: bytes) -> Parts:
    advice = 'save a list, or an object with a list called "labels"'
    try:
        labels = json.loads(data)
    except json.JSONDecodeError as error:
        raise DataError(f"this is not JSON ({error.msg}); {advice}", error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"this is not JSON ({error}); {advice}") from None
    if isinstance(labels, dict):
        keys = some(list(labels), 10) or "none"
        labels = labels.get("labels")
        if not isinstance(labels, list):
            raise DataError(f"it has no list of labels, and its keys are {keys}; {advice}")
    for index, label in enumerate(labels):
        is_whole = isinstance(label, int | float) and label % 1 == 0 and int(label) in _INT32
        if not is_whole and not isinstance(label, str):
            shown = json.dumps(label)[:40]
            raise DataError(f"label {index} (from 0) is {shown}; make it a whole number or a word")
    if any(isinstance(label, str) for label in labels):
        return _of_words([str(label) for label in labels])
    return Parts(np.array(labels, np.int32))
