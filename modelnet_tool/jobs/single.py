"""`sample` and `normalize` from one file to one file."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from modelnet_tool.errors import DataError, JobError, UsageError
from modelnet_tool.formats.files import read_shape, serialize
from modelnet_tool.jobs.summary import shape_notes
from modelnet_tool.jobs.task import process
from modelnet_tool.settings import Settings
from modelnet_tool.shapes import Cloud
from modelnet_tool.storage.disk import write_synced, writing_to


def run_single(command: str, source: Path, out: Path, settings: Settings) -> dict[str, Any]:
    started, suffix = time.perf_counter(), out.suffix.lower()
    settings.refuse(("scheduler", "skip_bad"), "to one file")
    if suffix != f".{settings.format}":
        settings.refuse(("format",), "to one file, whose suffix picks the format")
    if out.is_dir():
        raise UsageError(f"{out}: this is a folder; name a file, such as {out / source.stem}.npz")
    if out.exists() and out.samefile(source):
        raise UsageError(f"{out}: the output is the source itself; choose another name")

    shape = read_shape(source)
    settings = settings.inherit(shape.steps)
    settings.check_combination()
    try:
        shape = process(command, shape, settings, source.suffix.lower())
    except DataError as error:
        raise error.at(source) from None
    content = serialize(shape, suffix)
    with writing_to(out):
        changed = _write(out, content, settings.overwrite)
    unused = shape.remarks.get("unused", ())
    return {
        "out": str(out),
        "shapes": 1,
        "points": len(shape.points) if isinstance(shape, Cloud) else None,
        "bytes": len(content),
        "padded": int(shape.steps.padded),
        "notes": list(shape_notes(shape.steps.padded, unused)),
        "changed": changed,
        "seconds": round(time.perf_counter() - started, 3),
    }


def _write(out: Path, content: bytes, overwrite: bool) -> bool:
    if out.exists():
        if out.stat().st_size == len(content) and out.read_bytes() == content:
            out.touch()
            return False
        if not overwrite:
            raise JobError(f"{out}: it exists and would change; add --overwrite to replace it")
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        write_synced(draft, [content])
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)
    return True
