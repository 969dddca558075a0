"""Markov models of the states at a ladder of lags: implied timescales, and the Chapman-Kolmogorov test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.counts import Counts, relative_error
from mdmanifold.states.transitions import components

_MOST_TIMESCALES = 5
_LEVEL = 0.1
"""A timescale has levelled off if it rises by less than this share, or than its error."""
_TOLERANCE = 0.05
"""A model fails if it misses a probability by more than this, and by more than chance would."""
_FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class ChapmanKolmogorov:
    """The chance of being in a state some time after having been in it. Arrays are (times, states)."""

    times: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    errors: np.ndarray

    @property
    def misses(self) -> np.ndarray:
        """Per state: the largest miss that chance does not explain, or 0."""
        from scipy.special import ndtri

        misses = np.nan_to_num(np.abs(self.predicted - self.observed))
        chance = -ndtri(_FALSE_ALARMS / 2 / misses.size) * self.errors
        return np.where((misses > _TOLERANCE) & (misses > chance), misses, 0).max(axis=0)

    @property
    def passed(self) -> bool:
        return not self.misses.any()


class Relaxation:
    """The lag doubles from one frame until it outlasts the slowest process, or is half of a typical run."""

    def __init__(self, labels: np.ndarray, size: int, clock: RowClock, block_starts: np.ndarray):
        self._counts = [Counts.of(labels, size, clock, clock.tick, block_starts)]
        component = components(self._counts[0].total > 0)
        exchanging = np.bincount(component)[component] > 1
        self._kept = component == np.bincount(component, self._counts[0].visits * exchanging).argmax()
        spectra = [_timescales(self._counts[0].among(self._kept), 1)]
        while (lag := clock.tick * 2 ** len(spectra)) <= clock.typical_duration / 2 and lag < 4 * spectra[-1][0, 0]:
            self._counts.append(Counts.of(labels, size, clock, lag, block_starts))
            spectra.append(_timescales(self._counts[-1].among(self._kept), 2 ** len(spectra)))
        self._frames = self._counts[0].visits
        self.lags = np.array([counts.lag for counts in self._counts])
        self.implied, self.implied_errors = np.swapaxes(spectra, 0, 1)
        """(lags, processes), slowest first. NaN for a process that is over within the lag."""

    @cached_property
    def chosen(self) -> int:
        """The first lag of a plateau: no slow timescale rises up to eight times that lag, where it can be seen."""
        allowed = np.maximum(_LEVEL * self.implied, self.implied_errors)
        floors = np.where(self.implied > 2 * self.lags[:, None], self.implied - allowed, 0)[:, :3]
        slowest = np.nan_to_num(self.implied[:, :3])
        return next(index for index, times in enumerate(slowest) if (times >= floors[index : index + 4]).all())

    @property
    def lag(self) -> float:
        return float(self.lags[self.chosen])

    @property
    def timescales(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that the chosen lag resolves, and their errors."""
        resolved = np.isfinite(self.implied[self.chosen])
        return self.implied[self.chosen, resolved], self.implied_errors[self.chosen, resolved]

    @cached_property
    def test(self) -> ChapmanKolmogorov | None:
        """The chosen model's powers against the counts at longer lags. None if there is nothing to compare."""
        model, *later = self._counts[self.chosen :]
        if not later or not len(self.timescales[0]):
            return None
        matrix, predicted = model.transition_matrix + np.diag(~model.total.any(axis=1)), []
        for _ in later:
            predicted.append(np.diag(matrix := matrix @ matrix))
        observed = np.array([np.where(c.total.any(axis=1), np.diag(c.transition_matrix), np.nan) for c in later])
        # Pairs that overlap are not independent: a state's frames are worth one trial in each lag.
        trials = self._frames / 2.0 ** np.arange(self.chosen + 1, len(self.lags))[:, None]
        chance = (np.nan_to_num(observed) + predicted) / 2
        errors = np.where(self._kept, np.sqrt((chance * (1 - chance)).clip(0) / trials), np.nan)
        return ChapmanKolmogorov(self.lags[self.chosen + 1 :], np.array(predicted), observed, errors)


def _timescales(counts: Counts, overlap: int) -> np.ndarray:
    """(2, processes): -lag / ln |eigenvalue|, and its error where each event is counted in `overlap` pairs."""
    spectrum = np.full((2, _MOST_TIMESCALES), np.nan)
    values, right = np.linalg.eig(counts.transition_matrix)
    left = np.linalg.pinv(right)
    for place, index in enumerate(np.argsort(-np.abs(values))[1 : _MOST_TIMESCALES + 1]):
        value, vector = values[index], right[:, index]
        if value.real < np.exp(-2) or abs(value) > 1 - 1e-12:
            break
        decay = -np.log(abs(value))
        influence = ((left[index] / counts.visits)[:, None] * (vector / value - vector[:, None])).real / decay
        error = relative_error(overlap * np.sum(counts.total * influence**2), np.tensordot(counts.blocks, influence))
        spectrum[:, place] = counts.lag / decay * np.array([1, error])
    return spectrum
