"""What every job that reads inputs has in common: its options, its weights, and where it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.errors import InputError, import_extra
from mdmanifold.frames.inputs import as_list, is_path, require_file
from mdmanifold.frames.source import Space
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.run import RunOptions
from mdmanifold.parallel import using_threads
from mdmanifold.progress import showing_progress
from mdmanifold.weights.multistate.temperatures import wanted_energy
from mdmanifold.weights.weighing import Weigher, Weighing, features_beside_weights
from mdmanifold.workflow.reading import ReadRows

__all__ = ["Job", "Weighing"]

_COVERAGE_LANDMARKS = 256


class Job:
    """Checks what can be checked without the frames.

    `stated` is what the user said of these inputs, where `options` hold a temperature inherited from a map. No weights
    are made at an inherited one.
    """

    KINDS = (InputOptions, EnergyOptions, BiasOptions, RunOptions)

    def __init__(self, inputs: Any, options: Options, stated: EnergyOptions | None = None) -> None:
        options = options.replaced(wanted_energy(options[BiasOptions], options[EnergyOptions]))
        if stated is None and options[InputOptions].columns is None:  # a saved map's columns are settled
            features: Any = features_beside_weights(options[BiasOptions], as_list(inputs))
            options = options.replaced(replace(options[InputOptions], columns=features))
        self.inputs, self.reading, self.run = as_list(inputs), options[InputOptions], options[RunOptions]
        self.settings = options.settings(InputOptions, EnergyOptions, BiasOptions)
        if is_path(self.reading.reference):  # rmsd and q may be asked for later, from another folder
            self.settings["reference"] = require_file(self.settings["reference"])
        self.separate = options[BiasOptions].has_ensembles
        """Whether inputs stay apart even where their times continue."""
        if not self.inputs:
            raise InputError("There is no input. Name at least one trajectory or table.")
        if self.run.threads is not None and not (isinstance(self.run.threads, Integral) and self.run.threads > 0):
            raise InputError(f"The number of threads must be a whole number of at least 1, not {self.run.threads!r}.")
        options[EnergyOptions].unit()
        self._weigher = Weigher(
            options[BiasOptions], stated or options[EnergyOptions], self.inputs, self.reading.period
        )

    @contextmanager
    def running(self, client: Any = None) -> Iterator[Any]:
        """Gives the Dask client, if there is one."""
        with ExitStack() as stack:
            stack.enter_context(using_threads(self.run.threads))
            stack.enter_context(showing_progress(self.run.progress))
            if client is None and self.run.scheduler is not None:
                distributed = import_extra("distributed", "dask", "Running on a cluster")
                try:
                    client = stack.enter_context(
                        distributed.Client(self.run.scheduler, timeout=10, set_as_default=False)
                    )
                except (OSError, ValueError) as error:
                    raise InputError(
                        f"Cannot reach a Dask scheduler at {self.run.scheduler}: {error}. Check that it is running."
                    ) from error
            yield client

    def weigh(self, source: ReadRows, rows: Rows) -> Weighing:
        return self._weigher.weigh(source.frames, source.origin, lambda: _rough_map(source.frames.space, rows))


def _rough_map(space: Space, rows: Rows) -> np.ndarray:
    """Unweighted coordinates that keep distances, for telling which ground a run has covered."""
    from mdmanifold.embedding.stress.sammon import Sammon

    return Sammon(metric=space.metric, periods=space.periods, n_landmarks=_COVERAGE_LANDMARKS).embed_rows(rows).cv
