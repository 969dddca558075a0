"""Metadynamics of a particle in a tilted double well, with the files that PLUMED would write."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mdmanifold.units import BOLTZMANN

KT = 300 * BOLTZMANN
GRID = np.linspace(-2, 2, 401)
ENERGY = KT * (5 * (GRID**2 - 1) ** 2 + GRID)
WIDTH = 0.15
TRUE_DIFFERENCE = KT * np.log(np.exp(-ENERGY / KT)[GRID < 0].sum() / np.exp(-ENERGY / KT)[GRID > 0].sum())


@dataclass
class Run:
    colvar: pd.DataFrame
    hills: pd.DataFrame


def simulate(steps=1500, walkers=1, factor=6.0, seed=0, delay=1, height=0.6):
    """Each step draws x from the biased ensemble and adds a hill. Walkers share their hills every `delay` steps."""
    random, floor = np.random.default_rng(seed), np.exp(-6.25)
    shapes = np.maximum(np.exp(-0.5 * ((GRID - GRID[:, None]) / WIDTH) ** 2) - floor, 0) / (1 - floor)
    shared, own, rows = np.zeros(len(GRID)), np.zeros((walkers, len(GRID))), []
    tempering = 1 / factor if factor else 0
    for step in range(1, steps + 1):
        for walker in range(walkers):
            bias = shared + own[walker]
            total = (ENERGY + bias) / KT
            cumulative = np.cumsum(np.exp(total.min() - total))
            at = np.searchsorted(cumulative, random.random() * cumulative[-1])
            added = height * np.exp(-bias[at] * tempering / (1 - tempering) / KT)
            own[walker] += added * shapes[at]
            rows.append((step / 2, GRID[at], bias[at], added / (1 - tempering)))
        if step % delay == 0:
            shared, own = shared + own.sum(axis=0), own * 0
    tables = (
        pd.DataFrame(rows[walker::walkers], columns=["time", "x", "metad.bias", "height"]) for walker in range(walkers)
    )
    return [
        Run(
            table[["time", "x", "metad.bias"]],
            table[["time", "x"]].assign(sigma_x=WIDTH, height=table["height"], biasf=factor or -1),
        )
        for table in tables
    ]


def write_plumed(path, *parts, **settings):
    """Each part gets a header, as after a restart."""
    lines = "".join(f"#! SET {key} {value}\n" for key, value in settings.items())
    path.write_text(
        "".join(
            f"#! FIELDS {' '.join(part)}\n{lines}{part.to_csv(sep=' ', header=False, index=False)}" for part in parts
        )
    )
    return path
