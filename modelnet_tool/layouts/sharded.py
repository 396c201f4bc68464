"""What is common to the layouts whose shapes are rows of HDF5 shards."""

import os
import pickle
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from modelnet_tool.errors import UsageError
from modelnet_tool.layouts.layout import Assignment, Encoder, Layout, Product, Unit, Written, lines
from modelnet_tool.messages import Flag
from modelnet_tool.recipe.step import Item
from modelnet_tool.shards.writing import ShardRow, write_shard
from modelnet_tool.storage.record import Facts
from modelnet_tool.storage.staging import Folders


class _WaitingRow(NamedTuple):
    """A row that waits in a scratch file for its shard's turn."""

    path: str

    def take(self) -> ShardRow:
        with open(self.path, "rb") as stream:
            row = pickle.load(stream)
        os.unlink(self.path)
        return row


@dataclass(frozen=True)
class RowEncoder(Encoder):
    """Compresses each item into a row, so that the one writer only has to append it."""

    compress: bool

    @abstractmethod
    def encode(self, item: Item, label: int | None, stem: str) -> ShardRow:
        """The item's row of each dataset."""

    def set_down(
        self, content: ShardRow, assignment: Assignment, folders: Folders
    ) -> ShardRow | _WaitingRow:
        """If a shape has several rows, put each in a scratch file until its shard is written.

        A shape is read once, but its rows may belong to shards that are written much later.
        """
        if assignment.rows == 1:
            return content
        path = f"{folders.scratch}/{os.urandom(12).hex()}.row"
        with open(path, "wb") as stream:
            pickle.dump(content, stream)
        return _WaitingRow(path)


class ShardLayout(Layout):
    """A unit for each shard, whose one file is the shard."""

    @property
    def compress(self) -> bool:
        """Whether rows are deflated."""
        return self.settings.compression == "gzip"

    def write(self, unit: Unit, products: Iterable[Product], folders: Folders) -> list[Written]:
        facts = []

        def rows() -> Iterator[ShardRow]:
            for product in products:
                facts.append(product.facts)
                row = product.content
                yield row.take() if isinstance(row, _WaitingRow) else row

        (name,) = unit.files
        path = f"{folders.files}/{name}"
        count = write_shard(path, rows(), len(unit.slots), self.compress)
        if not count:
            return []
        return [Written(name, count, os.path.getsize(path), "", Facts.together(facts))]

    def list_of_shards(self, shards: Iterable[str], usual_prefix: str | Path) -> bytes:
        """A line `<prefix>/<shard>` for each shard. --list-prefix overrules `usual_prefix`."""
        given = self.settings.list_prefix
        prefix = Path(usual_prefix if given is None else given).as_posix()
        if prefix.splitlines() != [prefix]:
            raise UsageError(
                f"{prefix!r} can't be in a line of a list; give " + Flag("list_prefix")
            )
        return lines((Path(prefix) / shard).as_posix() for shard in shards)
