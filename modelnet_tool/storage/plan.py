"""What a run may remove or replace in OUT. Nothing here touches a file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

EDITED = "changed since this tool wrote it"
FOREIGN = "not written by this tool"
CACHE = "a loader's cache of other clouds"


@dataclass
class Plan:
    """keep: wanted files that are in place already. remove: files that go, or give way to new ones.

    changes: our own files that would be added, changed or removed.
    losses: other files that would go, each with what it is. Both need --overwrite.
    """

    keep: set[str] = field(default_factory=set)
    remove: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    losses: dict[str, str] = field(default_factory=dict)
    alters_data: bool = False


def plan_changes(
    listed: Mapping[str, str] | None,
    wanted: Iterable[tuple[str, str | None]],
    present: Callable[[str], str | None],
    *,
    rivals: Iterable[str] = (),
    caches: Iterable[str] = (),
    is_path_list: Callable[[str], object] = lambda _: False,
) -> Plan:
    """The way from the files that the earlier manifest lists to those of the new one.

    listed, wanted: names and checksums; a wanted file that is not made yet has None.
    present: the checksum of the file that has a name now, if there is one.
    rivals: files present that a loader would take for part of the new output.
    caches: files present that a loader has derived from whatever is there.
    is_path_list: whether a file only says where the folder is, so may be rewritten freely.
    """
    plan, left = Plan(), dict(listed or {})

    def drop(name: str, now: str | None, before: str | None) -> None:
        if now is not None:
            plan.remove.append(name)
            if now != before:
                plan.losses[name] = FOREIGN if before is None else EDITED

    for name, checksum in wanted:
        now, before = present(name), left.pop(name, None)
        # Where the earlier manifest has no checksum, a file is unchanged if it is as wanted.
        before, checksum = checksum if before == "" else before, checksum or before
        if before is not None and now == checksum:
            plan.keep.add(name)
        else:
            drop(name, now, before)
        if not is_path_list(name):
            plan.alters_data |= before is None or checksum != before or now not in (None, before)
            if listed is not None and (before is None or checksum != before):
                plan.changes.append(name)
    for name, before in left.items():
        drop(name, present(name), before)
        plan.changes.append(name)
        plan.alters_data = True

    settled = {*plan.keep, *plan.remove}
    plan.losses |= {name: FOREIGN for name in rivals if name not in settled}
    plan.losses |= {name: CACHE for name in caches if plan.alters_data and name not in settled}
    plan.remove += [name for name in plan.losses if name not in settled]
    return plan
