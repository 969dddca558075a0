"""What a column's name and numbers say that it holds: a feature, an angle, a clock, a label or a bias."""

import re

import numpy as np

_PS_PER_UNIT = {"f": 1e-3, "p": 1.0, "n": 1e3, "u": 1e6, "µ": 1e6, "μ": 1e6, "mu": 1e6, "m": 1e9, "": 1e12}
_PS_PER_UNIT |= {"femto": 1e-3, "pico": 1.0, "nano": 1e3, "micro": 1e6, "milli": 1e9}
_CLOCK = r"(?:(?:sim\w*[ _])?time|t)"
TIME = re.compile(rf"{_CLOCK}(?:[\s_./(\[]*(?:in )?({'|'.join(_PS_PER_UNIT)})s(?:ec(?:ond)?s?)?[)\]]?)?")
_UNIT_ALONE = re.compile(r"[fpnuµμm]s")
STEP = re.compile(r"(frame|(time)?[ _]?step)s?([ _]?(no\.?|number|index|id))?")
RUN = re.compile(r"(replica|run|walker|traj(ectory)?)s?([ _]?id)?")
ANGLE = re.compile(r"(?<![a-z])(phi|psi|chi|omega|theta|dih(ed(ral)?)?|torsion|angle)\d*(?![a-z])", re.IGNORECASE)
LOG_WEIGHT = re.compile(r"(.*[._ ])?(log|ln)[ _.(-]?w(eights?)?\)?", re.IGNORECASE)
BIAS = re.compile(r"(.*[._ ])?[ruve]?bias([._ ]?(potential|energy|\d+))?\s*([(\[].*)?|dv\s*([(\[].*)?", re.IGNORECASE)
_COUNTER = re.compile(r"(index|idx|id|row|snapshot)s?([ _]?(no\.?|number|index|id))?|unnamed: 0")
_LABEL = re.compile(rf"(label|class|cluster|state|basin|species|target)s?([ _]?id)?|{RUN.pattern}")
_OF_BIAS = re.compile(rf"{BIAS.pattern}|{LOG_WEIGHT.pattern}|weights?|.*[._](rct|work|zed|neff|nker|acc|force2)")
_PROGRESS = re.compile(  # of OpenMM and LAMMPS
    r"progress ?\(%\)|speed ?\(.*/day\)|(elapsed|wall|cpu)[ _]?time.*|time remaining|elapsed|([st]/)?cpu(left)?"
)
_ANGULAR_UNITS = {360.0: r"deg(rees?)?|°", 2 * np.pi: r"rad(ians?)?"}


def ps_per_unit(title: str) -> float:
    unit = TIME.fullmatch(f"t {title}" if _UNIT_ALONE.fullmatch(title) else title)
    return 1.0 if unit is None or unit[1] is None else _PS_PER_UNIT[unit[1]]


def is_progress(title: str) -> bool:
    """Whether the column tells of the computer, not of the molecule."""
    return _PROGRESS.fullmatch(title) is not None


def role(array: np.ndarray, title: str, first: bool, quoted: bool) -> str | None:
    """What a column of numbers holds, if not a feature. `title` is in lower case."""
    present = array[np.isfinite(array)]
    if not len(present):
        return "empty" if np.isnan(array).all() else None
    steps = np.diff(present)
    whole = bool((present == np.round(present)).all())
    is_terse = title in ("t", "ts") or _UNIT_ALONE.fullmatch(title)  # so it may mean something else
    if _rises(steps, first) if is_terse else TIME.fullmatch(title):
        return "time"
    # cpptraj heads its first column "Frame" even if it holds times, in a unit that only its user knows.
    if (STEP.fullmatch(title) and (whole or first)) or (_COUNTER.fullmatch(title) and whole):
        return "counter"
    if re.fullmatch(r"time\s*[(\[].*", title):  # in a unit that says nothing in ps
        return "counter"
    step = np.median(steps) if first and len(steps) >= 3 and (whole or not title) else 0
    if step > 0 and np.mean(np.abs(steps - step) < 0.01 * step) > 0.9:
        return "counter"
    if whole and (quoted or _LABEL.fullmatch(title)):
        return "label"
    return "bias or weight" if _OF_BIAS.fullmatch(title) else None


def _rises(steps: np.ndarray, first: bool) -> bool:
    """Walkers that share a file repeat each time a few times over. A temperature T stays the same for longer."""
    rising = np.count_nonzero(steps > 0)
    return bool(rising > 0.9 * len(steps) or (first and rising**2 > len(steps) and (steps >= 0).all()))


def may_be_classes(values: np.ndarray) -> bool:
    """Whether the last of these (rows, columns) holds a few whole numbers, and the others are measurements."""
    last = values[:, -1]
    if len(last) < 50 or (last[:50] % 1).any() or not (values[:50, :-1] % 1).any():
        return False
    return not (last % 1).any() and 1 < len(np.unique(last)) <= 10


def in_blocks(values: np.ndarray) -> bool:
    """Whether no value returns once another has followed it."""
    return np.count_nonzero(values[1:] != values[:-1]) + 1 == len(np.unique(values))


def round_length(values: np.ndarray) -> int:
    """After how many the same values come round again, or 0. The last may have been cut short."""
    returns = np.flatnonzero(values[1 : len(values) // 2 + 1] == values[0])[:100] + 1
    return next((count for count in returns.tolist() if (values[count:-1] == values[: -count - 1]).all()), 0)


def period_of_unit(title: str) -> float:
    """A full turn, if the title ends in a unit of angle such as (deg); else 0."""
    for period, unit in _ANGULAR_UNITS.items():
        if re.search(rf"[\s(\[_/]({unit})[)\]]?$", title, re.IGNORECASE) and "temp" not in title.lower():
            return period
    return 0.0


def period_shown(values: np.ndarray, name: str, unit: float) -> float:
    """The period of a column that does not state one, or 0. `unit` is a full turn, if its unit is one of angle.

    An angle that keeps to half the circle needs none. Without a name or a unit, the values must crowd against both
    ends of a circle and never pass them, which nothing but an angle does.
    """
    low, high = values.min(), values.max()
    if unit:
        return unit if 0.51 * unit < high - low <= 2 * unit else 0.0  # more is a count of turns
    for period in _ANGULAR_UNITS:
        for start in (-period / 2, 0.0):
            if start - 2e-3 * period <= low and high <= start + 1.002 * period and high - low > 0.9 * period:
                ends = (np.count_nonzero(np.abs(values - end) < 0.01 * period) for end in (start, start + period))
                if ANGLE.search(name) or (min(ends) >= 3 and _stops_at(low, high, start, period, values)):
                    return period
    return 0.0


def _stops_at(low: float, high: float, start: float, period: float, values: np.ndarray) -> bool:
    """Whether the gap across the seam is no wider than those between the values next to it, as on a circle."""
    around = np.sort((values - start + period / 2) % period - period / 2)
    near = around[np.abs(around) < 0.01 * period]
    return bool(low + period - high <= max(2 * np.sort(np.diff(near))[-2], 1e-3 * period))
