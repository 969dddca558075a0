"""The verdict on convergence, in words."""

import numpy as np

from mdmanifold.states.convergence import FEWEST_SAMPLES, MAJOR, TOLERANCE, Difference, Verdict
from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.views.listing import time_text
from mdmanifold.weights.flow import Flow


def sentences(verdict: Verdict, clock: RowClock, system: str = "") -> list[str]:
    """The verdict with its reasons, then what to do about it."""
    head = f"{'Converged' if verdict.converged else 'Not converged'}{f' ({system})' * bool(system)}: "
    reasons = _merits(verdict) if verdict.converged else _reasons(verdict)
    words = [head + "; ".join(reasons) + ".", *([] if verdict.converged else [_advice(verdict, clock)])]
    if len(lacking := np.flatnonzero(verdict.undersampled)):
        enough = np.flatnonzero(verdict.present & ~verdict.undersampled)
        words.append(f"Undersampled: {_basins(lacking)}." + f" Well sampled: {_basins(enough)}." * bool(len(enough)))
    return words


def flow_note(flow: Flow, system: str) -> str:
    return (
        f"The runs{f' of {system}' * bool(system)} have a net flow, so the populations and the surface are those of a "
        f"Markov model at a lag of {time_text(flow.lag, flow.time_unit, 2)}."
    )


def _merits(verdict: Verdict) -> list[str]:
    known = [f"every basin of {MAJOR:.0%} or more has a free energy known to {TOLERANCE} kT"]
    drift = "nothing drifts" if verdict.ordered else "the frames are taken as independent, having no order in time"
    return [*known * bool(verdict.present.sum() > 1), *["the replicas agree"] * verdict.replicas_compared, drift]


def _reasons(verdict: Verdict) -> list[str]:
    reasons = []
    if len(lacking := np.flatnonzero(verdict.major & verdict.undersampled)):
        reasons.append(f"the free energy of {_basins(lacking)} is not known to {TOLERANCE} kT")
    if verdict.present.sum() > 1 and len(traps := np.flatnonzero(verdict.never_left)):
        reasons.append(f"no run leaves {_basins(traps)}, which may be far more stable than it looks")
    if verdict.samples < FEWEST_SAMPLES and not verdict.ordered:
        reasons.append(f"it takes {FEWEST_SAMPLES:.0f} frames to tell, not {verdict.samples:.0f}")
    elif verdict.samples < FEWEST_SAMPLES:
        reasons.append(
            f"the slowest motion is still drifting, and has had about {int(verdict.samples)} independent frames "
            f"of the {FEWEST_SAMPLES:.0f} needed"
        )
    if drift := verdict.drift:
        early, late = drift.shares
        reasons.append(f"{_region(drift)} drifts from {early:.0%} of the first half to {late:.0%} of the second")
    if apart := verdict.disagreement:
        low, high = apart.shares.min(), apart.shares.max()
        reasons.append(f"the replicas disagree, with {low:.0%} to {high:.0%} in {_region(apart)}")
    return reasons


def _advice(verdict: Verdict, clock: RowClock) -> str:
    if np.isnan(verdict.lengthening):
        return "How much more simulation is needed cannot be told until the runs have gone both ways between these."
    if not clock.duration:
        return "Give more frames."
    more, bound = time_text(verdict.more * clock.duration, clock.unit, 1), "About" if verdict.steady else "At least"
    done = time_text(clock.duration, clock.unit)
    return f"{bound} {more} more, beyond the {done} so far, would bring the errors under {TOLERANCE} kT."


def _region(difference: Difference) -> str:
    return "one half of the space" if difference.state is None else f"basin {difference.state + 1}"


def _basins(indices: np.ndarray) -> str:
    """
    >>> _basins(np.array([0, 1, 2, 4, 6, 7]))
    'basins 1 to 3, 5, 7, 8'
    """
    spans = np.split(indices + 1, np.flatnonzero(np.diff(indices) > 1) + 1)
    words = [f"{span[0]} to {span[-1]}" if len(span) > 2 else ", ".join(map(str, span)) for span in spans]
    return f"basin{'s' * (len(indices) > 1)} {', '.join(words[:12])}{' and others' * (len(words) > 12)}"
