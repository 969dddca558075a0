"""A coordinate as a sum over a few torsions and distances, which is cheap to compute and good to bias.

    s(x) = offset + sum_k a_k cos(t_k - phase_k) + sum_l b_l d_l,   and cv = s or cv = g(s) with a rising curve g

Terms are added one by one, each time the one that most lowers the error (forward selection), and no more than are
needed. A map of slow coordinates is flat within each state. Further terms would copy that flatness, and a bias cannot
push along a flat coordinate; so it is left to g, and the bias acts on s.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mdmanifold.export.plumed.candidates import Candidate, Candidates
from mdmanifold.export.plumed.sample import FAITHFUL, Error, Targets

MOST_TERMS = 12
_ENOUGH = 0.9 * FAITHFUL
_CURVE_IN_TERMS = 6  # that a plain sum may have beyond a curved one, and still be preferred
_SHORTLIST = 8
_KNOTS = 24
_JITTER_OF_TORSION, _JITTER_OF_DISTANCE = 0.02, 0.01  # rad, nm
"""The fit treats each candidate as uncertain by this, so that it leans on no stiff bond that a bias would stretch."""


@dataclass(frozen=True)
class Curve:
    """g(s) = offset + sum_j heights_j tanh((s - knots_j) / width), with positive heights."""

    offset: float
    heights: np.ndarray
    knots: np.ndarray
    width: float

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        return self.offset + np.tanh((sums[:, None] - self.knots) / self.width) @ self.heights


@dataclass(frozen=True)
class SparseFormula:
    terms: list[tuple[Candidate, np.ndarray]]
    """With the factors of a torsion's cosine and sine, or that of a distance."""
    offset: float
    sums: np.ndarray
    """s for each structure of the sample."""
    error: Error
    curve: Curve | None = None

    @property
    def microseconds(self) -> float:
        """What PLUMED takes for the sum and its derivatives."""
        return 0.7 * len(self.terms)


def fit_sparse(candidates: Candidates, targets: Targets) -> SparseFormula:
    """For one coordinate: the simplest formula that is faithful; failing that, the simplest that is nearly the best."""
    ranked: list[tuple[int, SparseFormula]] = []
    for plain in _growing_sums(candidates, targets):
        ranked += [(len(plain.terms), plain), (len(plain.terms) + _CURVE_IN_TERMS, _curved(plain, targets))]
        if plain.error.worst <= _ENOUGH:
            break
    least = min(formula.error.worst for _, formula in ranked)
    limit = _ENOUGH if least <= _ENOUGH else FAITHFUL if least <= FAITHFUL else 1.1 * least
    return min((each for each in ranked if each[1].error.worst <= limit), key=lambda each: each[0])[1]


def _growing_sums(candidates: Candidates, targets: Targets) -> Iterator[SparseFormula]:
    """Ridge regression on one candidate, on two, and so on. The first has none."""
    owners, cv = candidates.owners, targets.cv[targets.fitted, 0]
    centre, mean = candidates.columns[targets.fitted].mean(axis=0, dtype=np.float64), cv.mean()
    columns = candidates.columns[targets.fitted] - centre.astype(np.float32)
    jitter = np.array([_JITTER_OF_TORSION if each.turns else _JITTER_OF_DISTANCE for each in candidates.all])[owners]
    moments = (cv - mean).astype(np.float32) @ columns / len(cv)
    variances = np.einsum("ij,ij->j", columns, columns, dtype=np.float64) / len(cv) + jitter**2

    def regress(chosen: list[int]) -> tuple[np.ndarray, np.ndarray, float]:
        """The columns, their factors, and the variance that they explain."""
        used = np.flatnonzero(np.isin(owners, chosen))
        basis = columns[:, used].astype(np.float64)
        factors = np.linalg.solve(basis.T @ basis / len(cv) + np.diag(jitter[used] ** 2), moments[used])
        return used, factors, float(factors @ moments[used])

    chosen: list[int] = []
    while True:
        used, factors, _ = regress(chosen)
        offset = float(mean - centre[used] @ factors)
        sums = candidates.columns[:, used] @ factors + offset
        terms = [(candidates.all[each], factors[owners[used] == each]) for each in chosen]
        yield SparseFormula(terms, offset, sums, targets.error(sums[:, None]))
        if len(chosen) == min(MOST_TERMS, len(candidates.all)):
            return
        # What each column would add by itself makes a shortlist; a torsion's two are then tried together.
        shared = (columns[:, used].T @ columns).astype(np.float64) / len(cv)
        explained = (shared * np.linalg.solve(shared[:, used] + np.diag(jitter[used] ** 2), shared)).sum(axis=0)
        gains = np.bincount(owners, (moments - factors @ shared) ** 2 / np.maximum(variances - explained, jitter**2))
        shortlist = [each for each in np.argsort(-gains).tolist() if each not in chosen][:_SHORTLIST]
        chosen.append(max(shortlist, key=lambda each: regress([*chosen, each])[2]))


def _curved(plain: SparseFormula, targets: Targets) -> SparseFormula:
    """The small ridge shares a step evenly among the knots in a gap, where no frame says where it lies."""
    sums, cv = plain.sums[targets.fitted], targets.cv[targets.fitted, 0]
    if not np.ptp(sums):
        return plain
    knots, width = np.linspace(sums.min(), sums.max(), _KNOTS, retstep=True)
    steps = np.tanh((sums[:, None] - knots) / width)
    centred = steps - steps.mean(axis=0)
    root = cholesky(centred.T @ centred / len(cv) + 1e-4 * np.eye(_KNOTS))
    heights = nnls(root, solve_triangular(root, centred.T @ cv / len(cv), trans="T"), maxiter=1000)[0]
    curve = Curve(float((cv - steps @ heights).mean()), heights[heights > 0], knots[heights > 0], float(width))
    return replace(plain, curve=curve, error=targets.error(curve(plain.sums)[:, None]))
