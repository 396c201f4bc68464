"""How many cores this process may use."""

import math
import os
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """How many cores its affinity allows, within the CPU limit of a container or a batch job.

    root: where the folders `proc` and `sys` are.
    """
    limits = [os.process_cpu_count() or 1]
    mount = root / "sys/fs/cgroup"
    for group in _control_groups(root):
        # Both versions of cgroups give a quota of CPU time and its period, in microseconds.
        version_2 = _words(mount / group / "cpu.max")
        version_1 = _words(mount / "cpu" / group / "cpu.cfs_quota_us")
        version_1 += _words(mount / "cpu" / group / "cpu.cfs_period_us")
        for words in (version_2, version_1):
            # A group with no limit has the quota "max" or -1.
            if len(words) == 2 and words[0].isdigit():
                quota, period = map(int, words)
                limits.append(math.ceil(quota / period))
    return min(limits)


def _control_groups(root: Path) -> set[Path]:
    """This process's control groups, and all above them, since a limit may be on any."""
    groups = set()
    for line in _text(root / "proc/self/cgroup").splitlines():
        # A line is like `0::/user.slice/job`.
        group = Path(line.split(":", 2)[-1].lstrip("/"))
        groups.update([group, *group.parents])
    return groups


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    """A file's text, or "" if this system has no such file or doesn't show it."""
    try:
        return path.read_text(errors="surrogateescape")
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return ""
