"""How often the basins' 95% intervals hold the true free energy, on processes whose answer is known.

A two-state Markov chain is placed on one coordinate with Gaussian noise, and goes through the whole analysis: surface,
basins, automatic blocks and bootstrap. Run: python benchmarks/error_coverage.py [repeats]
"""

import sys

import numpy as np

from mdmanifold.results.surface import free_energy

FRAMES = 20_000
# name: (the second state's share of the frames, its visits in all, replicas, whether the frames are weighted)
CASES = {
    "300 visits": (0.3, 300, 1, False),
    "60 visits": (0.3, 60, 1, False),
    "20 visits": (0.3, 20, 1, False),
    "5 visits": (0.3, 5, 1, False),
    "20 visits to a state of 5%": (0.05, 20, 1, False),
    "60 visits over 8 replicas": (0.3, 60, 8, False),
    "60 visits, uneven weights": (0.3, 60, 1, True),
}


def hopping(rng: np.random.Generator, length: int, share: float, stay: float) -> np.ndarray:
    states = (np.arange(int(4 * length / stay) + 20) + (rng.random() < share)) % 2
    return np.repeat(states, rng.geometric(1 / np.where(states, stay, stay * (1 - share) / share)))[:length]


def trial(rng: np.random.Generator, share: float, visits: int, replicas: int, weighted: bool) -> float:
    """The estimate's distance from the truth, in its own errors; NaN where it is not determined."""
    runs = [hopping(rng, FRAMES // replicas, share, FRAMES * share / visits) for _ in range(replicas)]
    points = [(8 * states + rng.normal(size=len(states)))[:, None] for states in runs]
    extra = 2.0 * weighted  # kT by which the weights raise the second state
    weights = [np.exp(rng.normal(size=len(states)) - extra * states) for states in runs] if weighted else None
    basins = free_energy(points, weights=weights).basins()
    if len(basins) != 2 or basins[1].delta_f_error is None:
        return np.nan
    estimate = basins[1].delta_f if basins[1].position[0] > 4 else -basins[1].delta_f
    return (estimate - np.log((1 - share) / share) - extra) / basins[1].delta_f_error


def main(repeats: int = 1000) -> None:
    print(f"{'process':32}{'covered':>9}{'not determined':>16}")
    for seed, (name, case) in enumerate(CASES.items()):
        rng = np.random.default_rng(seed)
        deviations = np.array([trial(rng, *case) for _ in range(repeats)])
        known = deviations[~np.isnan(deviations)]
        print(f"{name:32}{np.mean(np.abs(known) < 1.96):9.1%}{1 - len(known) / repeats:16.1%}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
