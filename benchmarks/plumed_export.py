"""How closely `plumed driver` reproduces stored coordinates from raw frames. Needs plumed on PATH."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from timing import DATA, heading, row

import mdmanifold as mm

SYSTEMS = {"ala2": ("ala2/run1.xtc", "ala2/ala2.gro"), "folding": ("folding/folding.xtc", "folding/native.pdb")}
MAPS = [
    ("ala2", "kinetic", None),
    ("ala2", "diffusion", "rmsd"),
    ("ala2", "sammon", "rmsd"),
    ("ala2", "sketchmap", "rmsd"),
    ("ala2", "isomap", "rmsd"),
    ("ala2", "diffusion", "torsions"),
    ("ala2", "tica", "torsions"),
    ("ala2", "polypca", "xyz"),
    ("folding", "kinetic", None),
    ("folding", "diffusion", "rmsd"),
    ("folding", "sammon", "rmsd"),
    ("folding", "pca", "xyz"),
]


def main() -> None:
    warnings.simplefilter("ignore")
    heading("PLUMED export", "System", "Method", "Features", "Formulas", "Stated error", "Measured error")
    for system, method, features in MAPS:
        trajectory, top = (DATA / name for name in SYSTEMS[system])
        result = mm.embed(trajectory, top=top, method=method, features=features, progress=False)
        with tempfile.TemporaryDirectory() as folder:
            export = result.export(folder, "plumed")
            subprocess.run(["plumed", "driver", "--mf_xtc", trajectory], cwd=folder, capture_output=True, check=True)
            printed = np.loadtxt(Path(folder) / "COLVAR")[:, 1:]
        measured = np.sqrt(np.mean((printed - result.cv) ** 2, axis=0)) / result.cv.std(axis=0)
        errors = (", ".join(f"{value:.3f}" for value in values) for values in (export.errors.values(), measured))
        formulas = ", ".join("full" if " is computed " in note else "sparse" for note in export.notes[:2])
        row(system, method, features or "its own", formulas, *errors)


if __name__ == "__main__":
    main()
