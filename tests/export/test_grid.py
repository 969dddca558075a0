import shutil
import subprocess

import numpy as np
import pytest

import mdmanifold as mm
from mdmanifold.errors import InputError


@pytest.mark.skipif(shutil.which("plumed") is None, reason="plumed is not on PATH")
def test_plumed_reads_a_periodic_grid(data, tmp_path):
    colvar = data / "ala2" / "COLVAR"
    surface = mm.free_energy(colvar, "phi,psi", bias_column="metad.rbias", temperature=500, skip=1000)
    surface.save(tmp_path / "fes.dat")
    shutil.copy(colvar, tmp_path)
    reading = [f"{name}: READ FILE=COLVAR VALUES={name} IGNORE_TIME IGNORE_FORCES" for name in ("phi", "psi")]
    lines = [*reading, "file: EXTERNAL ARG=phi,psi FILE=fes.dat", "PRINT ARG=phi,psi,file.bias FILE=out"]
    (tmp_path / "fes.dat").write_text((tmp_path / "fes.dat").read_text().replace("file.free", "file.bias"))
    (tmp_path / "plumed.dat").write_text("\n".join(lines) + "\n")
    subprocess.run(["plumed", "driver", "--noatoms"], cwd=tmp_path, check=True, capture_output=True)
    found = np.loadtxt(tmp_path / "out")
    assert np.nanmedian(np.abs(found[:, 3] - surface.at(found[:, 1:3]))) < 0.2


def test_a_histogram_keeps_its_cells_and_only_a_grid_is_replaced(tmp_path):
    angles = np.degrees(np.random.default_rng(0).vonmises(3, 1, (2, 2000, 1)))
    surface = mm.free_energy(list(angles), period=360, bins=36, smoothing=0, label=["a b", "c"])
    for _ in range(2):
        path = surface.save(tmp_path / "fes.dat", errors=True)
    assert path.read_text().startswith("#! FIELDS column_1 file.free der_column_1 error free_a_b free_c\n")
    expected = np.transpose([*surface.grid.axes, surface.grid.values, surface.systems["c"].values])
    assert np.loadtxt(path)[:, [0, 1, 5]] == pytest.approx(expected)
    path.write_text("1 2\n")
    with pytest.raises(InputError, match="will not be replaced"):
        surface.save(path)
