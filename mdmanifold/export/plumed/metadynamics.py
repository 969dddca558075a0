"""Settings for well-tempered metadynamics, taken from the values that a coordinate had in the map's frames."""

from dataclasses import dataclass

import numpy as np

from mdmanifold import units

_STEPS_PER_HILL, _STEPS_PER_ROW, _BIAS_FACTOR = 250, 500, 10
_USUAL_KT = 2.5  # kJ/mol, for the hills' height and the walls where the temperature is not known
_NARROWEST, _WIDEST = 1 / 100, 1 / 20  # of the sampled range
_WALL, _GRID = 3, 23  # widths beyond that range; a wall reaches 200 kT at the edge of the grid
_BINS_PER_WIDTH = 5
_GAP = 0.25  # of the range, beyond which an empty stretch is pointed out


@dataclass(frozen=True)
class BiasAxis:
    label: str
    values: np.ndarray
    """For frames in the order of time."""

    @property
    def width(self) -> float:
        """The fluctuation within a state, from the steps between frames. The rare ones between states count little."""
        fluctuation = np.abs(np.diff(self.values)).mean() * np.sqrt(np.pi) / 2
        return float(np.clip(fluctuation, *np.ptp(self.values) * np.array([_NARROWEST, _WIDEST])))

    def limits(self, widths: float) -> tuple[float, float]:
        return self.values.min() - widths * self.width, self.values.max() + widths * self.width

    def gap(self) -> tuple[float, float] | None:
        """The ends of a wide stretch without frames, if there is one."""
        ordered = np.sort(self.values)
        low, high = ordered[np.diff(ordered).argmax() :][:2]
        return (low, high) if high - low > _GAP * np.ptp(ordered) else None


def bias_actions(axes: list[BiasAxis], names: list[str], kt: float | None) -> list[str]:
    """It also prints `names`. Without `kt`, in kJ/mol, PLUMED takes the temperature from the MD engine."""

    def each(values: list[float]) -> str:
        return ",".join(f"{value:.6g}" for value in values)

    labels, energy = [axis.label for axis in axes], kt or _USUAL_KT
    (lower, upper), (first, last) = (zip(*(axis.limits(by) for axis in axes), strict=True) for by in (_WALL, _GRID))
    bins = [round(_BINS_PER_WIDTH * (np.ptp(axis.values) / axis.width + 2 * _GRID)) for axis in axes]
    on, stiffness = f"ARG={','.join(labels)}", each([energy / 2 / axis.width**2 for axis in axes])
    temperature = f" TEMP={kt / units.BOLTZMANN:.6g}" if kt else ""
    printed = dict.fromkeys([*names, *labels, "metad.bias", "metad.rbias", "lower.bias", "upper.bias"])
    return [
        f"metad: METAD {on} SIGMA={each([axis.width for axis in axes])} HEIGHT={energy / 2:.3g} PACE={_STEPS_PER_HILL} "
        f"BIASFACTOR={_BIAS_FACTOR}{temperature} GRID_MIN={each(list(first))} GRID_MAX={each(list(last))} "
        f"GRID_BIN={each(bins)} CALC_RCT RCT_USTRIDE=10 FILE=HILLS",
        f"lower: LOWER_WALLS {on} AT={each(list(lower))} KAPPA={stiffness}",
        f"upper: UPPER_WALLS {on} AT={each(list(upper))} KAPPA={stiffness}",
        f"PRINT ARG={','.join(printed)} STRIDE={_STEPS_PER_ROW} FILE=COLVAR FMT=%.8g",
        "ENDPLUMED",
    ]
