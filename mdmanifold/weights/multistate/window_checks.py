"""What umbrella windows' own frames say about the list that describes them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.angles import wrapped
from mdmanifold.errors import InputError
from mdmanifold.weights.multistate import checks
from mdmanifold.weights.multistate.checks import Mistake
from mdmanifold.weights.multistate.mbar import Mbar, Potentials, Samples, apparent_factors, medians, spanning_tree

_FAR = 10  # times the usual distance of a frame from its centre
_TOO_WIDE = 0.01
_DEGREES = 180 / np.pi
_UNITS = [
    (1 / _DEGREES, "degrees", "radians"),
    (_DEGREES, "radians", "degrees"),
    (0.1, "angstroms", "nm"),
    (10.0, "nm", "angstroms"),
]
"""The factor that converts a coordinate, from what, and to what."""
_COORDINATE_MISTAKES = [
    Mistake(size**-2, f"k is for {old}, and the series are in {new}: multiply it by {size**-2:.5g}")
    for size, old, new in _UNITS
]
_HALF_MISTAKES = [
    Mistake(2, "k is for a bias of k (x - centre)^2 without the half, as in Amber: double it"),
    Mistake(0.5, "k was doubled, though the engine's bias has the half already: halve it"),
]


def misfit(values: np.ndarray, centres: np.ndarray, period: float) -> float:
    """Frames' typical distance from their centres, over that from each other. Near 1 if the two are unrelated."""
    others = values[np.random.default_rng(0).permutation(len(values))]
    own, any_other = (np.abs(wrapped(values - each, np.array(period))).mean() for each in (centres, others))
    return float(own / any_other) if any_other else np.inf


@dataclass(frozen=True)
class WindowChecks:
    """Of one system. `names` go with the potentials, which are in order of their centres."""

    title: str
    names: list[str]
    columns: list[str]
    unit: str
    samples: Samples
    potentials: Potentials

    def refuse_missing_period(self) -> None:
        for axis in np.flatnonzero(self.potentials.periods == 0):
            apart = np.abs(self._few.values[:, axis] - self._centres[self._few.owners, axis])
            for period in 2 * np.pi, 360:
                turned = np.abs(apart - period) < period / 4
                if turned.any() and (turned | (apart < period / 4)).all():
                    raise InputError(
                        f"{self.names[self._few.owners[turned][0]]} has frames a whole turn from its centre, so "
                        f"{self.columns[axis]} is an angle, which the file does not say. Add --period {period:.7g}."
                    )

    def refuse_contradicted_constants(self) -> None:
        for axis, period in enumerate(self.potentials.periods):
            # Centres in degrees wrap round an angle in radians many times, which leaves no slope to test.
            if 0 < 2 * period < np.ptp(self._centres[:, axis]):
                self._refuse_centres_in_other_unit(axis)
        factors, errors = apparent_factors(self.samples, self.potentials, self._factors_by_width)
        for axis, (factor, error) in enumerate(zip(factors, errors, strict=True)):
            if checks.is_contradicted(factor, error):
                sign = f"Where windows overlap, they behave as if k were {factor:.3g} ± {abs(factor) * error:.2g}"
                self._refuse_constants(axis, sign, factor, error)

    def refuse_impossible_widths(self) -> None:
        """For windows that leave no slope to test. A landscape can narrow a window at will, but hardly widen it."""
        for axis in np.flatnonzero(self._factors_by_width < _TOO_WIDE).tolist():
            factor = self._factors_by_width[axis]
            self._refuse_constants(axis, f"The windows are as wide as if k were {factor:.2g}", factor, 0.3)

    def _refuse_constants(self, axis: int, sign: str, factor: float, error: float) -> None:
        self._refuse_misplaced_centres()
        kinds = _COORDINATE_MISTAKES, checks.unit_mistakes(self.unit, "force constants"), _HALF_MISTAKES
        if causes := [mistake.cause for mistake in checks.likely_mistakes(factor, error, kinds)]:
            remedy = f"Most likely {'; and '.join(causes)}."
        else:
            remedy = (
                f"The bias must be k/2 (x - centre)^2 in {self.unit}, with x as in the series; Colvars divides k by "
                "the square of the width. Check that, the temperature, and that the runs had settled (--begin)."
            )
        raise InputError(
            f"{self.title}: the windows' own frames contradict the force constants on {self.columns[axis]}. {sign} "
            f"times that given. {remedy}"
        )

    def of_solution(self, solution: Mbar, log_weight: np.ndarray) -> list[str]:
        """Notes on the overlap. Refuses windows that fall into groups, or that lie away from their centres."""
        groups, odd = checks.groups(solution), checks.stranger(solution, self.samples, log_weight)
        if groups.any() or odd is not None:
            self._refuse_misplaced_centres()
        if odd is not None:
            self._refuse_window(odd)
        if groups.any():
            raise InputError(
                f"{self.title}: the windows fall into {groups.max() + 1} groups that share no frames, so nothing fixes "
                f"the free energy of one against another. {self._gaps(groups)} Add windows there, or leave out all "
                f"groups but one.{self._doubt_of_widths()}"
            )
        return [checks.describe_overlap(solution, self.names, "Add a window between them."), *self._open_ring(solution)]

    @cached_property
    def _few(self) -> Samples:
        return self.samples.thinned(1000)

    @property
    def _centres(self) -> np.ndarray:
        return self.potentials.terms[0].T

    @cached_property
    def _medians(self) -> np.ndarray:
        return medians(self._few, self.potentials)

    @cached_property
    def _factors_by_width(self) -> np.ndarray:
        """Per coordinate: kT / (k variance), which is the factor on k only where the landscape is flat."""
        few, factors = self._few, []
        apart = wrapped(few.values - self._medians[few.owners], self.potentials.periods)
        for quadratic, values in zip(self.potentials.terms[1], apart.T, strict=True):
            bias = quadratic[few.owners] * values**2
            factors.append(0.2275 / np.median(bias[bias > 0]) if bias.any() else 1.0)  # half the median of chi^2
        return np.array(factors)

    def _doubt_of_widths(self) -> str:
        factor = max(self._factors_by_width, key=lambda each: abs(np.log(each)))
        doubt = f" But first check the unit of k: the windows' widths suit {factor:.2g} times that given."
        return "" if 0.1 < factor < 10 else doubt

    def _refuse_misplaced_centres(self) -> None:
        """Only once something is known to be wrong, since weak springs need not hold their windows at the centres."""
        for axis in range(len(self.columns)):
            self._refuse_centres_in_other_unit(axis)
        apart = np.abs(wrapped(self._few.values - self._centres[self._few.owners], self.potentials.periods))
        distances = np.abs(wrapped(self._medians - self._centres, self.potentials.periods))
        farthest = (distances / np.maximum(np.median(apart, axis=0), 1e-300)).max(axis=1)
        if farthest.max() > _FAR and np.count_nonzero(farthest > _FAR / 2) <= 2:
            self._refuse_window(int(farthest.argmax()))
        for axis, column in enumerate(self.columns):
            if self._misfit(axis) > 0.8 and len(np.unique(self._centres[:, axis])) > 2:
                raise InputError(
                    f"{self.title}: the column {column!r} does not follow the windows' centres. Check that each line "
                    "names its own series, and name the restrained column with --window-column."
                )

    def _refuse_centres_in_other_unit(self, axis: int) -> None:
        for size, old, new in _UNITS:
            if self._misfit(axis, size) < min(self._misfit(axis) / 2, 0.4):
                raise InputError(
                    f"{self.title}: the centres seem to be in {old}, and {self.columns[axis]} in {new}. Multiply the "
                    f"centres by {size:.6g}, and give k in {self.unit} for {new} too."
                )

    def _refuse_window(self, window: int) -> None:
        raise InputError(
            f"{self.title}: {self.names[window]} lies around {_point(self._medians[window])}, which the other windows "
            f"rule out for a centre of {_point(self._centres[window])}. Check its line."
        )

    def _misfit(self, axis: int, factor: float = 1.0) -> float:
        centres = self._centres[self._few.owners, axis] * factor
        return misfit(self._few.values[:, axis], centres, self.potentials.periods[axis])

    def _gaps(self, groups: np.ndarray) -> str:
        apart = wrapped(self._medians[:, None] - self._medians, self.potentials.periods)
        stiffness = self.potentials.terms[1].mean(axis=1)
        costs = np.where(groups[:, None] == groups, 0, 1 + apart**2 @ stiffness)
        gaps = sorted(sorted(pair) for pair in spanning_tree(costs) if costs[pair])
        more = f", and {len(gaps) - 4} more" if len(gaps) > 4 else ""
        return f"There is a gap {', and '.join(self._gap(*pair) for pair in gaps[:4])}{more}."

    def _gap(self, first: int, second: int) -> str:
        ends = (f"{self.names[each]} (centre {_point(self._centres[each])})" for each in (first, second))
        return "between {} and {}".format(*ends)

    def _open_ring(self, solution: Mbar) -> list[str]:
        """Around a circle, windows stay joined despite one gap."""
        if self.potentials.periods.shape != (1,) or not (period := self.potentials.periods[0]) or len(self.names) < 3:
            return []
        order = np.argsort(self._medians[:, 0] % period)
        meet = checks.meeting(solution)
        gaps = [pair for pair in zip(order, np.roll(order, -1), strict=True) if not meet[pair]]
        return [f"There is a gap {self._gap(*pair)}; the windows are joined the other way round." for pair in gaps[:1]]


def _point(values: np.ndarray) -> str:
    return ", ".join(f"{value:.4g}" for value in values)
