import psutil
import pytest

from mdmanifold import memory
from mdmanifold.errors import InputError, require_memory

GB = 10**9
V1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
V2 = "memory.max", "memory.current", ""


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("membership", "limited", "files"),
    [
        ("0::/slurm/job_7/step_0/task_0\n", "slurm/job_7", V2),
        ("5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/\n", "memory/slurm/job_7", V1),
        ("0::/\n", "", V2),
        ("4:memory:/docker/not_visible_inside\n", "memory", V1),
    ],
)
def test_a_cgroup_limits_the_job_but_its_cached_files_do_not(cgroups, membership, limited, files):
    (cgroups / "membership").write_text(membership)
    limit, usage, prefix = files
    for folder, most in (cgroups / limited / "step_0", "max" if files is V2 else 2**63), (cgroups / limited, GB):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / limit).write_text(f"{most}\n")
        (folder / usage).write_text(f"{9 * GB // 10}\n")
        (folder / "memory.stat").write_text(f"{prefix}active_file {GB // 10}\n{prefix}inactive_file {GB // 10}\n")
    require_memory(0.25 * GB, "A job", "Stride.")
    with pytest.raises(InputError, match=r"0\.4 GB of memory, and 0\.3 GB is free .*--mem.* Stride\."):
        require_memory(0.4 * GB, "A job", "Stride.")


def test_without_limits_the_machine_decides(cgroups):
    with pytest.raises(InputError, match=r"is free\. Stride"):
        require_memory(2 * psutil.virtual_memory().total, "A job", "Stride.")


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces it")
@pytest.mark.parametrize(("room", "fits", "too_much"), [(GB, 0.4 * GB, 0.7 * GB), (GB // 5, None, 1000)])
def test_ulimit_limits_the_job_and_leaves_room_for_libraries(cgroups, room, fits, too_much):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + room, before[1]))
    try:
        if fits:
            require_memory(fits, "A job", "Stride.")
        with pytest.raises(InputError, match="ulimit -v"):
            require_memory(too_much, "A job", "Stride.")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
