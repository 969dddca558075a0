"""How much more memory this process may take, which in a queue or a container is less than the machine has."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which is blank in cgroups v2: the files with the limit and the usage, and the prefix in memory.stat.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_FOR_LIBRARIES = 400_000_000
"""Addresses for code and buffers that are yet to be loaded. OpenBLAS, if refused its own, asks again for ever."""


def free_memory() -> tuple[int, str]:
    """The bytes left under the tightest limit, and that limit's name, which is empty for the machine's own."""
    import psutil

    limits = [(psutil.virtual_memory().available, ""), *_in_cgroups()]
    for flag, most in ulimits().items():
        used = psutil.Process().memory_info()
        taken = used.vms if flag == "-v" else used.data
        limits.append((most - taken - _FOR_LIBRARIES, f"the limit set by `ulimit {flag}`"))
    free, limit = min(limits)
    return max(free, 0), limit


def ulimits() -> dict[str, int]:
    """The limits in force on this process's addresses, in bytes, by the shell's flag."""
    if sys.platform != "linux":
        return {}
    import resource

    limits = {"-v": resource.getrlimit(resource.RLIMIT_AS)[0], "-d": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    return {flag: most for flag, most in limits.items() if most != resource.RLIM_INFINITY}


def _in_cgroups() -> Iterator[tuple[int, str]]:
    """Every ancestor's limit holds too: Slurm sets it on the job, and runs the process in a task below that."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        *names, prefix = _CGROUP_FILES[controller]
        for group in PurePosixPath(own), *PurePosixPath(own).parents:
            folder = _CGROUPS / controller / group.relative_to("/")
            with suppress(OSError, ValueError):  # not visible from a container, or "max"
                limit, used = (int((folder / name).read_text()) for name in names)
                counts = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                # Files that were read count as used, but the kernel gives their pages back on demand.
                cached = sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
                yield limit - used + cached, "the limit of this job or container (with Slurm, --mem)"
