"""Reweight a metadynamics run, and write its map as a PLUMED input for the next simulation."""

from pathlib import Path

import mdmanifold as mm

data = Path(__file__).parent.parent / "test_trajectories" / "ala2"
result = mm.embed(
    data / "metad.xtc",
    top=data / "ala2.gro",
    begin=2000,  # ps; until then the bias is still filling the first basin
    temperature=500,
    stride=2,
    bias=data / "COLVAR",  # its column metad.rbias is recognised
)
print(result, result.basins(), sep="\n\n")

result.free_energy().save("metadynamics.png", basins=True, errors=True)
print(result.export("next_run", "plumed"))
