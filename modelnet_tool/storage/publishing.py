"""Move finished files into OUT, by a plan that can be carried on after a kill."""

import contextlib
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from modelnet_tool.storage.disk import signals_held, write_synced
from modelnet_tool.storage.manifest import MANIFEST, PUBLISHING, STAGING
from modelnet_tool.storage.system import sync


def publish(out: Path, remove: list[str], names: Iterable[str]) -> None:
    """Remove the files in `remove`, then move `names` in from staging, each in the order given.

    Paths are relative to OUT, and the staged files must be synced already. A top folder that OUT
    lacks moves in one rename.
    """
    exists = cache(lambda top: os.path.lexists(out / top))
    targets: dict[str, None] = {}
    for name in names:
        top = name.partition("/")[0]
        targets[name if exists(top) else top] = None
    moves = [(f"{STAGING}/files/{target}", target) for target in targets]
    draft = out / f"{PUBLISHING}.draft"
    write_synced(draft, [json.dumps({"remove": remove, "moves": moves}).encode()])
    with signals_held():
        draft.replace(out / PUBLISHING)
        sync(out / STAGING)
        finish_publishing(out)


def finish_publishing(out: Path) -> None:
    """Carry out the plan in OUT, if there is one. Each step is safe to repeat."""
    if not (out / PUBLISHING).exists():
        return
    plan = json.loads((out / PUBLISHING).read_bytes())
    moves = [(f"{out}/{staged}", f"{out}/{target}") for staged, target in plan["moves"]]
    waiting = [(staged, target) for staged, target in moves if os.path.lexists(staged)]
    with signals_held():
        # Once any file has moved, the old ones are gone, and new files may have their names.
        if len(waiting) == len(moves):
            for name in plan["remove"]:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(f"{out}/{name}")
        for folder in sorted({os.path.dirname(name) for name in plan["remove"]}, reverse=True):
            _remove_if_empty(out, folder)
        sync(out)
        folders = {os.path.dirname(target) for _, target in waiting}
        for folder in folders:
            os.makedirs(folder, exist_ok=True)
        for staged, target in waiting:
            if target == f"{out}/{MANIFEST}":
                # The manifest says that the output is whole, so the other moves must be on disk.
                for folder in folders:
                    sync(folder)
            os.replace(staged, target)
        os.utime(out / MANIFEST)
        sync(out)
        (out / PUBLISHING).unlink()


def _remove_if_empty(out: Path, folder: str) -> None:
    """Remove a folder of OUT, and those above it, for as long as they are empty."""
    with contextlib.suppress(OSError):
        while folder:
            os.rmdir(out / folder)
            folder = os.path.dirname(folder)
