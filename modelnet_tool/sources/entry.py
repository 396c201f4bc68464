"""One shape of a source: its class, split and name, and where it lies."""

from typing import NamedTuple

from modelnet_tool.model.history import History
from modelnet_tool.sources.store import File
from modelnet_tool.storage.table import Columns

UNLABELED = "unlabeled"


class Stored(NamedTuple):
    """What our own manifest and table of shapes, or a shard, say of an entry.

    history: what the shape has been through.
    center, scale: `points * scale + center` undoes its normalising. None if they are not known.
    sha256: the record holds only while the entry's file has this checksum. "" for a shard's row.
    attributes: the names of what was stored for each point.
    source: the shape's path in its first source, which is the one before any run of this tool.
    file_name: the shape's name with its first file's suffix, as the shard's id2file list has it.
    """

    history: History
    center: tuple[float, ...] | None = None
    scale: float | None = None
    sha256: str = ""
    attributes: tuple[str, ...] = ()
    source: str | None = None
    file_name: str = ""


class Entry(NamedTuple):
    """One shape. All clouds that are made from it share its class and split, and fail together.

    id: where it is, from the source's root. It is unique, and is what messages show.
    files: usually one, and none for a shape from Python. There are several if each holds one part,
    which `part_names` then names, or if a pack of ours has several files for each shape.
    row: the shape's row, if its file is a shard.
    stored: what an earlier output records of it.
    size: about how many bytes are read for it.
    label_file: the file of part labels that --parts names for it.
    copy: 0, or its number if it is an augmented copy that a pack holds.
    others: the further rows or files that a pack holds of this shape: its copies, a scene's other
    blocks, or rows of the same class and name. They take this entry's class and split.
    columns: its values in the columns of --labels other than name, class and split.
    parcel: for a shape from Python, what carries it to a cluster's workers.
    blocks: for a scene that a pack holds in blocks, those that are to be read and joined.
    """

    class_name: str
    split: str
    name: str
    id: str
    files: tuple[File, ...]
    size: int
    part_names: tuple[str, ...] = ()
    row: int | None = None
    stored: Stored | None = None
    label_file: File | None = None
    copy: int = 0
    others: tuple[Entry, ...] = ()
    columns: Columns = {}  # noqa: RUF012
    parcel: object = None
    blocks: tuple[Entry, ...] = ()

    @classmethod
    def of_file(cls, class_name: str, split: str, name: str, file: File) -> Entry:
        """The shape in one file."""
        return cls(class_name, split, name, file.path, (file,), file.size)

    @property
    def suffix(self) -> str:
        """The suffix of its first file, in lower case."""
        return suffix_of(self.files[0].path) if self.files else ""

    @property
    def file_name(self) -> str:
        """Its name, with the suffix of the file that it first came from."""
        if self.stored and self.stored.file_name:
            return self.stored.file_name
        if not self.suffix:
            return self.name
        return self.name + self.files[0].path[-len(self.suffix) :]

    @property
    def source(self) -> str | None:
        """Its path in its first source. None for a shape from Python."""
        if self.stored and self.stored.center is not None:
            return self.stored.source
        return self.id if self.files else None

    def members(self) -> list[Entry]:
        """This entry and its others, each with this one's class, split and columns.

        Augmented copies are for training only, so they are left out if the split is not train.
        """
        members = [self]
        for other in self.others:
            if self.split == "train" or not other.copy:
                shared = {"class_name": self.class_name, "split": self.split}
                members.append(other._replace(**shared, columns=self.columns))  # type: ignore[arg-type]
        return members


def suffix_of(path: str) -> str:
    """A path's suffix with its dot, in lower case, or "" if it has none."""
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind("/") else ""
