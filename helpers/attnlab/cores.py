"""How many cores this process may use. It needs no PyTorch, so the grader can ask without waiting for that."""

import math
import os
from pathlib import Path

GROUPS = Path("/sys/fs/cgroup")


def cpu_quota(groups: Path = GROUPS) -> int | None:
    """The cores that a container is allowed, rounded up. None where there is no limit."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # Linux has two layouts
        if (groups / names[0]).exists():
            quota, period = " ".join((groups / name).read_text() for name in names).split()
            if quota.isdigit():  # "max" or -1 means no limit
                return math.ceil(int(quota) / int(period))
    return None


def usable_cores(groups: Path = GROUPS) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota(groups) or cores)
