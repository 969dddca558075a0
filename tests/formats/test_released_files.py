"""Files that a release has written keep opening, whole. Never write those in format1/ again.

They are maps of ala2/metad.xtc with stride 50, 40 landmarks and its bias, with that file's folder left out of paths.
"""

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
