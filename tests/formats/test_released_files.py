"""Files that a release has written keep opening, whole. Never write those in format1/ and format2/ again.

Those of format 1 are maps of ala2/metad.xtc with stride 50, 40 landmarks and its bias. Those of format 2 have 40
landmarks and a coarse surface; ligand.xtc holds every 60th frame of the ligand's. Folders are left out of all paths.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import mdmanifold as mm


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(__file__).parent.glob("format1/*.h5")))
def test_format_1_opens_projects_and_finds_its_frames(name, data, tmp_path):
    path = Path(__file__).parent / "format1" / f"{name}.h5"
    result, trajectory, top = mm.load(path), data / "ala2/metad.xtc", data / "ala2/ala2.gro"
    with h5py.File(path) as file:
        for field in "cv", "trajectory", "frame", "time", "log_weight":
            np.testing.assert_array_equal(getattr(result, field), file[field])
    assert "trustworthiness" in repr(result)
    assert result.basins().energy_unit == "kJ/mol"
    assert result.structures([0, 5], trajectory=trajectory, top=top).xyz.shape == (2, 22, 3)
    placed = result.project(trajectory, top=top, stride=50)
    np.testing.assert_allclose(placed.cv, result.cv, atol=0.01 * np.ptp(result.cv))
    np.testing.assert_array_equal(mm.load(result.save(tmp_path / "again.h5")).cv, result.cv)


FORMAT_2 = Path(__file__).parent / "format2"
MAPS = {  # the input, its stride, and the share of the first basin
    "kinetic": ("ala2/run1.xtc", 20, 0.55),
    "kinetic_stretched": ("ala2/run1.xtc", 20, 0.55),
    "diffusion": ("ala2/run1.xtc", 50, 0.57),
    "biased": ("ala2/metad.xtc", 25, 0.95),
    "table": ("ala2/COLVAR", 25, 0.95),
    "windows": ("umbrella/w00.COLVAR", 10, 0.84),
    "ligand": (FORMAT_2 / "ligand.xtc", 1, 0.54),
}


def contents(path):
    """Every dataset and `json` attribute, but for the surface, which is worked out again."""
    found = {}
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        for name in names:
            if not name.startswith("free_energy"):
                item = file[name]
                found[name] = item[...] if isinstance(item, h5py.Dataset) else json.loads(item.attrs["json"])
    return found


@pytest.mark.parametrize("name", MAPS)
def test_format_2_opens_whole_and_gives_basins_and_projections(name, data, tmp_path):
    (source, stride, share), path = MAPS[name], FORMAT_2 / f"{name}.h5"
    result, stored = mm.load(path), contents(path)
    again = contents(result.save(tmp_path / "again.h5"))
    np.testing.assert_equal({key: again[key] for key in stored}, stored)
    np.testing.assert_array_equal(result.cv, stored["cv"])
    basins = result.basins()
    assert basins.energy_unit == "kJ/mol"
    assert next(iter(basins)).population == pytest.approx(share, abs=0.05)
    top = FORMAT_2 / "ligand.pdb.gz" if name == "ligand" else data / "ala2/ala2.gro"
    placed = result.project(data / source, stride=stride, **{"top": top} if str(source).endswith(".xtc") else {})
    expected = result.cv[:: 60 if name == "ligand" else 1][: len(placed.cv)]
    np.testing.assert_allclose(placed.cv, expected, atol=0.01 * np.ptp(result.cv))
