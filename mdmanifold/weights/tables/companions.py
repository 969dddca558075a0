"""Tables that go with a job's inputs: one for each input, or one for all."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.tables.table import Table, is_table, read_table
from mdmanifold.record import Origin
from mdmanifold.weights.tables.join import NO_ROW, join


def read_companions(given: Any, inputs: Sequence[Any], flag: str) -> tuple[Table, ...]:
    """The tables given with `flag`, or else the inputs themselves. A file named twice is one object."""
    sources = list(inputs) if given is None else as_tables(given)
    if given is None and not are_tables(sources):
        raise InputError(f"A column was named, but no file that holds it. Add {flag} FILE.")
    if len(sources) not in (1, len(inputs)):
        raise InputError(
            f"There are {len(inputs)} inputs and {len(sources)} {flag} files. Give one for each input, in the same "
            "order. Join the parts of a restarted run's COLVAR into one file, for example with cat."
        )
    keys = [os.path.realpath(each) if isinstance(each, str | os.PathLike) else n for n, each in enumerate(sources)]
    tables = {key: read_table(source) for key, source in dict(zip(keys, sources, strict=True)).items()}
    return tuple(tables[key] for key in keys)


def as_tables(given: Any) -> list[Any]:
    """One table or several; a list of numbers is one table."""
    several = isinstance(given, list | tuple) and not all(isinstance(item, int | float | np.number) for item in given)
    return list(given) if several else [given]


def are_tables(inputs: Sequence[Any]) -> bool:
    def holds_columns(source: Any) -> bool:
        if isinstance(source, str | os.PathLike):
            return is_table(source)
        return isinstance(source, Table) or getattr(source, "ndim", 0) == 2

    return len(inputs) > 0 and all(map(holds_columns, inputs))


def paired(tables: Sequence[Table], origin: Origin) -> Iterator[tuple[int, slice, np.ndarray]]:
    """For each input: the index of its table, its rows, and their positions in that table.

    A last frame that lies beyond its table is not among the rows.
    """
    spans, shared = origin.input_spans(), len(tables) < len(origin.files)
    starts = np.cumsum([0, *origin.lengths])
    in_order = shared and (tables[0].time is None or not _follow_in_time(origin, list(spans.values())))
    if in_order and len(tables[0].values) != starts[-1]:
        raise InputError(
            f"{tables[0].name} has {len(tables[0].values):,} rows, and the {len(origin.files)} inputs have "
            f"{starts[-1]:,} frames. Give one file for each input, in the same order."
        )
    if in_order and list(spans) != sorted(spans):
        raise InputError(
            f"The inputs were put in the order of their times, and {tables[0].name} holds no times. Give the parts in "
            "order, or one file for each."
        )
    for source, rows in spans.items():
        index = 0 if shared else source
        sharing = [] if shared else [span for other, span in spans.items() if tables[other] is tables[index]]
        if len(sharing) > 1 and not _follow_in_time(origin, sharing):
            raise InputError(
                f"{tables[index].name} is given for several inputs that are not parts of one run, so they would get "
                "the same rows. Give each run its own file."
            )
        positions = starts[source] + origin.frame[rows] if in_order else join(tables[index], origin, rows)
        positions = positions[positions != NO_ROW]
        yield index, slice(rows.start, rows.start + len(positions)), positions


def unpaired_notes(values: np.ndarray) -> list[str]:
    """`values` are NaN for the rows that `paired` left out."""
    count = np.count_nonzero(np.isnan(values))
    return [f"{count} final frame(s) lie beyond the last row of their table and have no weight."] if count else []


def _follow_in_time(origin: Origin, spans: Sequence[slice]) -> bool:
    """As restart parts do, in whatever order they are given."""
    times = sorted((origin.time[rows].min(), origin.time[rows].max()) for rows in spans)
    return bool(np.isfinite(times).all()) and all(early[1] <= late[0] for early, late in pairwise(times))
