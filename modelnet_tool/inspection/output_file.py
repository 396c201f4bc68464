"""The files of --plot and --twins, which follow the same rule as an output folder.

What we wrote, and is unchanged, may be replaced. Any other file needs --overwrite. An input is
never replaced, and a write that fails leaves the old file.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from modelnet_tool.errors import JobError, UsageError
from modelnet_tool.inspection.marks import is_unchanged, with_mark
from modelnet_tool.messages import Flag
from modelnet_tool.storage.disk import replace_file, writing_to

# No picture or table of ours is this large, so a larger file is not read to look for its mark.
_MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class OutputFile:
    """A file to be written.

    option: "plot" or "twins", whichever names the file. file_format: a key of `marks.MARKINGS`.
    overwrite: whether it may replace a file that is not ours.
    """

    path: Path
    option: str
    file_format: str
    overwrite: bool

    def behind_links(self) -> Path:
        """The absolute path of the file that would be written."""
        return Path(os.path.realpath(self.path))

    def holds_other_work(self) -> bool:
        """Whether the path has a file that is neither empty nor an unchanged one of ours."""
        if not self.path.is_file():
            return False
        size = self.path.stat().st_size
        if size > _MOST_BYTES:
            return True
        return size > 0 and not is_unchanged(self.path.read_bytes(), self.file_format)

    def refuse_among(self, inputs: Iterable[str | Path]) -> None:
        """Raise if this file is one of the inputs, by any name or link."""
        if not self.path.is_file():
            return
        for path in inputs:
            if os.path.isfile(path) and self.path.samefile(path):
                raise self.being_input()

    def being_input(self) -> UsageError:
        """The error for a file that belongs to what is inspected."""
        return UsageError(
            f"{self.path}: it is part of the input, which is never replaced; give "
            + Flag(self.option)
            + " another name"
        )

    def require_replaceable(self) -> None:
        """Raise if writing it would destroy what the user has not asked to have replaced."""
        if self.path.is_dir():
            advice = Flag(self.option) + " the name of a file"
            raise UsageError(f"{self.path}: it is a folder; give " + advice)
        if not self.overwrite and self.holds_other_work():
            raise JobError(
                f"{self.path}: this tool did not write it, or it was changed since; give "
                + Flag(self.option)
                + " another name, or add "
                + Flag("overwrite", True)
            )

    def write(self, content: bytes) -> None:
        """Write the file, with the checksum by which a later run can tell that it is ours."""
        # The work takes a while, in which somebody may have saved a file of this name.
        self.require_replaceable()
        marked = with_mark(content, self.file_format)
        if self.path.exists() and not self.path.is_file():
            # A pipe or a device, such as /dev/stdout, must stay what it is.
            with writing_to(self.path):
                self.path.write_bytes(marked)
        elif self.path.is_symlink():
            replace_file(self.behind_links(), marked)
        else:
            replace_file(self.path, marked)
