"""What the names of a table's columns say about a bias, in the conventions of PLUMED, Colvars, Amber and OpenMM."""

import re
from collections.abc import Sequence

import numpy as np

from mdmanifold.frames.tables.columns import BIAS, LOG_WEIGHT
from mdmanifold.frames.tables.table import Table

WEIGHT = re.compile(r"(.*[._ ])?weights?", re.IGNORECASE)
BOOST = re.compile(r"(.*[-_ ])?boost([-_ ]?(energy|potential).*)?", re.IGNORECASE)
_WORK_OF_BIAS = re.compile(r".*\.(rct|work|force2)")
_COLVARS_BIAS = re.compile(r"(E|fa|x0|W)_.+")
_ENERGY = re.compile(r"ene(rgy)?|pot(ential)?", re.IGNORECASE)

HINT = re.compile(
    rb"bias|boost|\bdv\b|weight|(log|ln).?w|\.(rct|work|force2)|sigma_|step\s.*\s(E|fa|x0|W)_|title\s+\"Pull",
    re.IGNORECASE,
)
"""Found in the header of any file with such columns, so that other files need not be parsed."""


def holds_hills(names: Sequence[str]) -> bool:
    return "height" in names and "biasf" in names and any(name.startswith("sigma_") for name in names)


def is_opes(name: str, table: Table) -> bool:
    action = name.rpartition(".")[0]
    return "opes" in name.lower() or any(f"{action}.{part}" in table.values for part in ("zed", "neff", "nker"))


def is_wall(name: str) -> bool:
    return "wall" in name.lower()


def telling_columns(table: Table) -> list[str]:
    """Those that are written only where a bias acts. One that never changes, as of an untouched wall, says nothing."""
    names = list(table.values.columns)
    kinds = [LOG_WEIGHT, WEIGHT, BIAS, BOOST, _WORK_OF_BIAS, *[_COLVARS_BIAS] * (names[0] == "step")]
    found = [name for name in names if any(kind.fullmatch(name) for kind in kinds) and _varies(table, name)]
    # In PLUMED's toy models the potential itself is applied as a bias.
    energies = [table.values[name] for name in names if _ENERGY.fullmatch(name)]
    return [name for name in found if not any(table.values[name].equals(energy) for energy in energies)]


def certain_biases(table: Table) -> list[str]:
    """The columns that add up to the V of exp(V / kT), or none if the table leaves any doubt about that."""
    biases = [name for name in telling_columns(table) if BIAS.fullmatch(name) and not is_wall(name)]
    certain = []
    for name in biases:
        action = name.rpartition(".")[0]
        if name.endswith("rbias"):
            certain.append(name)
        elif name.endswith(".bias") and f"{action}.rbias" in biases:
            continue
        elif name.endswith(".bias") and (is_opes(name, table) or f"{action}.rct" in table.values):
            certain.append(name)
        else:
            return []
    return certain


def certain_weights(table: Table) -> list[str]:
    found = [name for name in telling_columns(table) if LOG_WEIGHT.fullmatch(name)]
    return found if len(found) == 1 else []


def boost_kt(table: Table) -> float | None:
    """For PyReweighting's weights.dat, whose columns are dV / kT, the step and dV: its kT in kcal/mol."""
    if table.values.shape[1] not in (3, 4) or not all(kind.kind in "iuf" for kind in table.values.dtypes):
        return None
    reduced, boost = table.values.iloc[:, [0, 2]].to_numpy(np.float64).T
    if len(boost) < 10 or not np.ptp(reduced) > 0:
        return None
    kt = float(boost @ reduced / (reduced @ reduced))
    return kt if 0.3 < kt < 0.99 and np.allclose(boost, kt * reduced, rtol=1e-3, atol=1e-3 * np.ptp(boost)) else None


def _varies(table: Table, name: str) -> bool:
    """An empty column may have."""
    values = table.values[name]
    return bool(values.isna().all() or (values.dtype.kind in "iuf" and values.max() > values.min()))
