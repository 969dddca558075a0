"""The shape of the package, as docs/architecture.md describes it. `lint-imports` checks the layers."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import mdmanifold

ROOT = Path(mdmanifold.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
    for path in ROOT.rglob("*.py")
    if path.stem != "__init__"
}


def imported_by(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
    names = {node.module for node in nodes} | {f"{node.module}.{each.name}" for node in nodes for each in node.names}
    return names & MODULES.keys()


def test_no_files_import_each_other_in_a_cycle():
    order = TopologicalSorter({name: imported_by(path) for name, path in MODULES.items()}).static_order()
    assert set(order) == MODULES.keys()


def test_every_folder_can_be_taken_in():
    assert max(Counter(path.parent for path in MODULES.values()).values()) <= 12


def test_opening_a_map_waits_for_no_heavy_library():
    code = "import sys; from mdmanifold import load; print(*{'numba', 'scipy', 'pandas', 'mdtraj'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
