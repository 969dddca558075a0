"""A free-energy profile with errors, from 24 umbrella windows on a torsion."""

from pathlib import Path

import mdmanifold as mm

windows = Path(__file__).parent.parent / "test_trajectories" / "umbrella" / "windows.dat"
profile = mm.free_energy(windows=windows, temperature=300, begin=10)  # the first 10 ps are equilibration
print(profile, profile.basins(), sep="\n\n")

profile.save("umbrella.png", basins=True, errors=True)  # with the windows' overlap
profile.save("umbrella.dat", errors=True)
