"""The numbers that a map would be made from: all RMSDs, or the features."""

from typing import Any

import numpy as np

from mdmanifold.distances.metrics import Metric, require_matrix_memory
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.keywords import Options
from mdmanifold.record import MatrixRecord
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows


def make_matrix(inputs: Any, options: Options, client: Any = None) -> MatrixRecord:
    job = Job(inputs, options)
    with job.running(client) as client:
        source = ReadRows(open_frames(job.inputs, job.reading, client=client, separate=job.separate), client)
        space, n = source.frames.space, len(source)
        square = job.reading.features in (None, "rmsd") and source.frames.recipe.has_atoms
        if square:
            require_matrix_memory(n, n)
        values = source.in_memory().data
        if square:
            values = Metric(space.metric).targets(values, np.arange(n)).square(values)
        columns = () if square else space.names
        return MatrixRecord(values, space.unit, columns, source.origin, options.settings(InputOptions), source.notes())
