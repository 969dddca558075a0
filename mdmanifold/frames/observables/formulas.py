"""Each observable as a function of whole frames (frames, atoms, 3) in nm."""

from typing import Any

import numpy as np

from mdmanifold.frames.features.measure import Measure, superpose

_STEEPNESS = 50.0  # per nm


def rmsd(xyz: np.ndarray, reference: np.ndarray, fit: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """sqrt(mean |x - reference|^2) over the `measured` atoms, after the best superposition of the `fit` atoms."""
    if len(fit) == len(measured) == xyz.shape[1]:  # the RMSD itself is found far sooner than the rotation
        from mdmanifold.kernels.distances.rmsd import rmsd_to_first

        rmsd_to_first(_centred(xyz)[0], _centred(reference[None])[0], values := np.empty(len(xyz)))
        return values
    centred = reference - reference[fit].mean(axis=0, dtype=np.float64)
    superpose(xyz := xyz.copy(), fit, centred[fit])
    return np.sqrt(np.square(xyz[:, measured] - centred[measured]).sum(axis=2).mean(axis=1))


def radius_of_gyration(xyz: np.ndarray) -> np.ndarray:
    """sqrt(mean |x - mean x|^2), with every atom counting equally."""
    return np.sqrt(_centred(xyz)[1] * (2 / xyz.shape[1]))


def native_contacts(xyz: np.ndarray, pairs: Measure, limits: np.ndarray) -> np.ndarray:
    """Q = mean of 1 / (1 + exp(50 / nm (r - limit))), as Best, Hummer and Eaton (2013) define it."""
    return 0.5 - 0.5 * np.tanh((_columns(xyz, pairs) - limits) * np.float32(_STEEPNESS / 2)).mean(axis=1)


def distance(xyz: np.ndarray) -> np.ndarray:
    """Between two atoms."""
    return np.linalg.norm(xyz[:, 1] - xyz[:, 0], axis=1)


def torsion(xyz: np.ndarray, period: float = 2 * np.pi) -> np.ndarray:
    """Of four atoms, in degrees. `period` is in radians."""
    atoms = np.arange(4)
    return np.degrees(_columns(xyz, Measure("torsions", atoms, tuples=atoms[None], periods=np.array([period])))[:, 0])


def secondary_structure(xyz: np.ndarray, topology: Any, code: str) -> np.ndarray:
    """The share of the amino acids to which DSSP gives a simplified `code`: H for helix, E for sheet."""
    import mdtraj

    codes = mdtraj.compute_dssp(mdtraj.Trajectory(xyz, topology))
    return (codes == code).sum(axis=1) / (codes[0] != "NA").sum()


def _centred(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As (frames, 3, atoms); and half of each frame's sum of squares."""
    from mdmanifold.kernels.distances.rmsd import centre

    centred, norms = np.empty((len(xyz), 3, xyz.shape[1]), np.float32), np.empty(len(xyz), np.float32)
    centre(xyz, centred, norms)
    return centred, norms


def _columns(xyz: np.ndarray, measure: Measure) -> np.ndarray:
    values = np.empty((len(xyz), len(measure.tuples)), np.float32)
    measure.fill(xyz, values)
    return values
