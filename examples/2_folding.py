"""How does a protein fold? Its states and rates as found, and as defined by Q, the share of native contacts."""

from pathlib import Path

import numpy as np

import mdmanifold as mm

data = Path(__file__).parent.parent / "test_trajectories" / "folding"
native = data / "native.pdb"
result = mm.embed(data / "folding.xtc", top=native, reference=native)
result.free_energy().save("folding.png", basins=True, mark={"native": native})

found = result.basins()
print(found, end="\n\n")
found.plot_network().figure.savefig("folding_network.png")

q = result.feature("q")
print(f"|r| of cv1 with Q: {abs(np.corrcoef(result.cv[:, 0], q)[0, 1]):.2f}")
halfway = found.path(1, 2).transition_state
print(f"Q of the transition state between basins 1 and 2: {q[[frame.row for frame in halfway]].mean():.2f}")

# The gap between the two conditions keeps a brief excursion from ending a stay.
defined = result.basins(state={"folded": "q > 0.65", "unfolded": "q < 0.3"})
print(f"Folding takes {defined.passage_time[1, 0]:.0f} ± {defined.passage_time_error[1, 0]:.0f} {defined.time_unit}")
