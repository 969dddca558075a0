"""How often the basins' 95% intervals hold the truth, on Markov chains.

The chain's states are placed on one coordinate with Gaussian noise, and go through the whole analysis: finder,
automatic blocks, bootstrap and rates. Run: python benchmarks/error_coverage.py [repeats]
"""

import sys
from pathlib import Path

import numpy as np

from mdmanifold.results.surface import free_energy

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.markov import chain, transition_matrix, true_passage_times

FRAMES = 20_000
COLUMNS = "free energy", "lifetime", "passage time", "relaxation"
CASES = {
    "300 visits": {"visits": 300},
    "60 visits": {},
    "20 visits": {"visits": 20},
    "5 visits": {"visits": 5},
    "20 visits to a state of 5%": {"visits": 20, "shares": (0.95, 0.05)},
    "three states in a row": {"visits": 30, "shares": (0.5, 0.3, 0.2)},
    "60 visits over 8 replicas": {"runs": 8},
    "60 visits, uneven weights": {"weighted": True},
    "200 short runs, 90% from one state": {"runs": 200, "shares": (0.5, 0.5), "starts": (0.9, 0.1)},
}


def trial(
    rng: np.random.Generator,
    shares: tuple[float, ...] = (0.7, 0.3),
    visits: int = 60,
    runs: int = 1,
    starts: tuple[float, ...] | None = None,
    weighted: bool = False,
) -> list[np.ndarray]:
    """Per column: the estimates' distances from the truth, in their own errors. NaN where not determined."""
    size = len(shares)
    matrix = transition_matrix(shares, {(state, state + 1): visits / FRAMES for state in range(size - 1)})
    chains = [chain(rng, matrix, FRAMES // runs, start) for start in rng.choice(size, runs, p=starts or shares)]
    points = [(8 * states + rng.normal(size=len(states)))[:, None] for states in chains]
    extra = 2.0 * weighted  # kT by which the weights raise each further state
    weights = [np.exp(rng.normal(size=len(states)) - extra * states) for states in chains] if weighted else None
    basins = free_energy(points, weights=weights).basins()
    state = [round(basin.position[0] / 8) for basin in basins]
    if sorted(state) != list(range(size)):
        return [np.array([np.nan])] * len(COLUMNS)

    table, apart = basins.to_dataframe(), ~np.eye(size, dtype=bool)
    energies = (extra * np.arange(size) - np.log(shares))[state]
    relaxation = -1 / np.log(np.sort(np.linalg.eigvals(matrix))[-2])
    passages = true_passage_times(matrix)[np.ix_(state, state)]
    return [
        ((table["delta_f"] - energies + energies[0]) / table["delta_f_error"]).to_numpy()[1:],
        ((table["lifetime"] - 1 / (1 - np.diag(matrix)[state])) / table["lifetime_error"]).to_numpy(),
        (basins.passage_time - passages)[apart] / basins.passage_time_error[apart],
        np.append((basins.timescales - relaxation) / basins.timescale_errors, np.nan)[:1],
    ]


def main(repeats: int = 150) -> None:
    print(f"{'covered':36}" + "".join(f"{name:>14}" for name in (*COLUMNS, "no answer")))
    for seed, (name, case) in enumerate(CASES.items()):
        rng = np.random.default_rng(seed)
        columns = [np.concatenate(each) for each in zip(*(trial(rng, **case) for _ in range(repeats)), strict=True)]
        known = [np.abs(column[~np.isnan(column)]) for column in columns]
        cells = [f"{np.mean(each < 1.96):.1%}" if len(each) else "-" for each in known]
        cells.append(f"{np.isnan(columns[0]).mean():.1%}")
        print(f"{name:36}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
