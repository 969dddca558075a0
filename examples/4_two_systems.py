"""Two systems on one map, and a new run placed on it.

The second system stands in for a mutant: it is another run of alanine dipeptide with the side chain cut off.
"""

from pathlib import Path

import mdtraj as md

import mdmanifold as mm

data = Path(__file__).parent.parent / "test_trajectories" / "ala2"
wild = md.load(data / "run1.xtc", top=data / "ala2.gro", stride=2)  # 8 ps apart, as the other run is
other = md.load(data / "run2.xtc", top=data / "ala2.gro")
mutant = other.atom_slice(other.topology.select("not name CB HB1 HB2 HB3"))

both = mm.embed([wild, mutant], label=["wild type", "mutant"], temperature=500)
print(both, both.basins(), sep="\n\n", end="\n\n")
both.free_energy().save("two_systems.png", basins=True)
both.save("two_systems.h5")

# Metadynamics reaches structures that neither run saw. Those frames are flagged.
placed = mm.load("two_systems.h5").project(data / "metad.xtc", top=data / "ala2.gro", stride=5)
print(placed)
