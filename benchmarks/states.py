"""How often the finder gives the true number of states, over 20 seeds."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from timing import heading, row

import mdmanifold as mm

sys.path.append(str(Path(__file__).parent.parent))
from tests.support.landscapes import ONE_STATE, two_gaussians

SEEDS = range(200, 220)


def pair(dimensions, share, rng):
    return two_gaussians(rng, 5000, dimensions, share)[0]


if __name__ == "__main__":
    cases = [(name, make, 1) for name, make in ONE_STATE.items()] + [
        (f"Two Gaussians 4 apart in {size} dimensions, {share:.0%}", partial(pair, size, share), 2)
        for size, share in ((2, 0.5), (2, 0.2), (8, 0.2))
    ]
    heading("Seeds of 20 with the true number of states, in 5,000 frames", "Table", "Default", "Diffusion map")
    for name, make, truth in cases:
        tables = [make(np.random.default_rng(seed)) for seed in SEEDS]
        maps = ([mm.embed(table, method=name, progress=False) for table in tables] for name in ("auto", "diffusion"))
        row(name, *(sum(len(result.basins()) == truth for result in results) for results in maps))
