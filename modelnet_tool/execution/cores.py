"""How many cores this process may use."""

import contextlib
import math
from pathlib import Path

from modelnet_tool.storage.system import allowed_cores


def usable_cores(root: Path = Path("/")) -> int:
    """Those that its affinity allows, within the CPU limit of a container or a batch job."""
    limits = [allowed_cores()]
    # A limit may be on the process's own control group or any above it, in version 2 or version 1.
    forms = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
    with contextlib.suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups = [Path(line.split(":", 2)[-1].lstrip("/")) for line in lines]
        for group in {above for own in groups for above in (own, *own.parents)}:
            for controller, names in forms.items():
                with contextlib.suppress(OSError, ValueError):
                    folder = root / "sys/fs/cgroup" / controller / group
                    quota, period = " ".join((folder / name).read_text() for name in names).split()
                    limits += [math.ceil(int(quota) / int(period))] * (int(quota) > 0)
    return min(limits)
