"""The memory check obeys the limits of control groups, in both versions."""

import psutil
import pytest

from covopt._utils import memory

V1, V2, NONE = "memory.limit_in_bytes", "memory.max", 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("4:memory:/docker/unseen", {f"memory/{V1}": 1000}),
        ("5:cpu:/x\n4:blkio,memory:/job\n0::/", {f"memory/{V1}": NONE, f"memory/job/{V1}": 1000}),
        ("4:memory:/job/step", {f"memory/job/{V1}": 1000, f"memory/job/step/{V1}": NONE}),
        ("4:memory:/job", {f"memory/job/{V1}": 1000, f"memory/other/{V1}": 1}),
        ("0::/", {V2: 1000}),
        ("0::/job/step", {f"job/{V2}": 1000, f"job/step/{V2}": "max"}),
        ("unreadable", {V2: 1000}),
    ],
)
def test_the_least_limit_on_the_process_counts(tmp_path, monkeypatch, membership, limits):
    for name, text in {"membership": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    used = psutil.Process().memory_info()
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: used)
    assert memory.free_bytes() == 1000 - used.rss
