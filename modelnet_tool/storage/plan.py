"""What a run may remove or replace in OUT. Nothing here touches a file."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field

EDITED = "changed since this tool wrote it"
FOREIGN = "not written by this tool"
CACHE = "a loader's cache of other clouds"


@dataclass
class Plan:
    """The way from what OUT holds to what it should hold.

    keep: wanted files that are in place already. remove: files that go, or give way to new ones.
    changes: the files that the new output adds to, changes in or removes from the earlier one.
    losses: the files in `remove` that are not as this tool wrote them, each with the reason:
    EDITED, FOREIGN or CACHE. Any changes or losses need --overwrite.
    alters_data: whether a loader would get other shapes afterwards.
    """

    keep: set[str] = field(default_factory=set)
    remove: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    losses: dict[str, str] = field(default_factory=dict)
    alters_data: bool = False

    def drop(self, name: str, now: str | None, listed: str | None) -> None:
        """Plan to remove a file, if it exists. `now` is its checksum, `listed` the manifest's."""
        if now is None:
            return
        self.remove.append(name)
        if listed is None:
            self.losses[name] = FOREIGN
        elif now != listed:
            self.losses[name] = EDITED


def plan_changes(
    listed: Mapping[str, str] | None,
    wanted: Iterable[tuple[str, str | None]],
    present: Callable[[str], str | None],
    *,
    rivals: Iterable[str] = (),
    caches: Iterable[str] = (),
    sidecars: Container[str] = (),
    is_path_list: Callable[[str], object] = lambda _: False,
) -> Plan:
    """Plan the way from the files that the earlier manifest lists, if any, to the wanted ones.

    listed, wanted: names and checksums; a wanted file that is not made yet has None.
    present: gives the checksum of a file as it is on the disk, or None if it is missing.
    rivals: files present that a loader would take for part of the new output.
    caches: files present that a loader has derived from whatever is there.
    sidecars: the wanted files that hold no shapes, so may be added freely.
    is_path_list: whether a file only lists the shards' paths, so may be rewritten freely.
    """
    plan = Plan()
    unwanted = dict(listed or {})
    for name, checksum in wanted:
        on_disk = present(name)
        in_manifest = unwanted.pop(name, None)
        if in_manifest == "":
            # Format version 1 lists no checksum here, so the file is unedited if it is as wanted.
            in_manifest = checksum
        # A file that is not made yet may well come out as it was.
        checksum = checksum or in_manifest
        is_new = in_manifest is None
        if not is_new and on_disk == checksum:
            plan.keep.add(name)
        else:
            plan.drop(name, on_disk, in_manifest)

        if is_path_list(name) or (is_new and name in sidecars):
            continue
        differs = is_new or checksum != in_manifest
        was_edited = on_disk not in (None, in_manifest)
        if differs or was_edited:
            plan.alters_data = True
        if differs and listed is not None:
            plan.changes.append(name)

    for name, in_manifest in unwanted.items():
        plan.drop(name, present(name), in_manifest)
        plan.changes.append(name)
        plan.alters_data = True

    in_the_way = dict.fromkeys(rivals, FOREIGN)
    if plan.alters_data:
        in_the_way |= dict.fromkeys(caches, CACHE)
    settled = {*plan.keep, *plan.remove}
    for name, what in in_the_way.items():
        if name not in settled:
            plan.losses[name] = what
            plan.remove.append(name)
    return plan
