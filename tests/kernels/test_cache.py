"""Each import of a small package stands for a new process."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNEL = """
from mdmanifold.kernels.jit import kernel
from toy.helper import (
    shifted,
)

@kernel
def answer(x):
    return shifted(x)
"""
HELPER = """
from mdmanifold.kernels.jit import inlined
from toy import constants

@inlined
def shifted(x):
    return x + constants.SHIFT
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    folder = tmp_path / "toy"
    folder.mkdir()
    for name, source in {"__init__": "", "main": KERNEL, "helper": HELPER, "constants": "SHIFT = 1"}.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    return folder


def answer(x=1):
    """The result, and whether it came from the disk."""
    from mdmanifold.kernels import cache

    cache._stamp.cache_clear(), cache._read.cache_clear()
    try:
        kernel = importlib.import_module("toy.main").answer
        return kernel(x), bool(kernel.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]


def test_code_is_kept_until_any_of_its_sources_changes(toy):
    assert [answer(), answer(0.5), answer(), answer(0.5)] == [(2, False), (1.5, False), (2, True), (1.5, True)]
    (toy / "unrelated.py").write_text("SHIFT = 5")
    assert answer() == (2, True)
    (toy / "constants.py").write_text("SHIFT = 2")
    assert [answer(), answer(0.5)] == [(3, False), (2.5, False)]
    (toy / "helper.py").write_text(HELPER.replace("+", "-"))
    assert [answer(), answer()] == [(-1, False), (-1, True)]


def test_a_damaged_file_is_compiled_again_and_mended(toy):
    answer()
    (path,) = toy.glob("__pycache__/*")
    whole = path.read_bytes()
    for damaged in b"", whole[:500], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]:
        path.write_bytes(damaged)
        assert [answer(), answer()] == [(2, False), (2, True)]


def test_a_file_that_can_be_neither_read_nor_replaced_is_done_without(toy):
    answer()
    (path,) = toy.glob("__pycache__/*")
    path.unlink(), path.mkdir()  # permissions would not stop root
    assert answer() == (2, False)


def test_vectors_suit_the_instructions_that_numba_may_use(tmp_path):
    script = Path(tmp_path, "roots.py")
    script.write_text("""
import numpy as np
from mdmanifold.kernels.jit import kernel
from mdmanifold.kernels.simd import load, rough_inverse_root, store

values = np.full(16, 4, np.float32)
kernel(lambda a: store(a, 0, rough_inverse_root(load(a, 0))))(values)
assert abs(values[0] - 0.5) < 1e-3
""")
    subprocess.run([sys.executable, script], env=os.environ | {"NUMBA_ENABLE_AVX": "0"}, check=True)
