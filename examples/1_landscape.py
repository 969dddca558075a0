"""From raw GROMACS output of alanine dipeptide to its states, their rates and their meaning."""

import mdmanifold as mm

trajectory, topology = mm.datasets.alanine_dipeptide()
result = mm.embed(trajectory, top=topology, temperature=500)
basins = result.basins()
print(result, basins, result.explain(), sep="\n\n")

result.save("alanine.h5")
result.figure().savefig("alanine.png")
result.free_energy("phi,psi").save("ramachandran.png", basins=True)
basins.save("alanine_basins")  # a PDB file for each, and every frame's basin
