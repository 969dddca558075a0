"""mdmanifold basins"""

from json import dumps
from typing import Annotated

from cyclopts import Parameter

from mdmanifold.errors import InputError
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import as_keywords
from mdmanifold.options.landscape import BasinOptions, SourceOptions, SurfaceOptions, TableOptions


def basins(
    *inputs: Annotated[str, Parameter(required=True)],
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    samples: int = 0,
    path: str | None = None,
    nearest: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    columns: str | None = None,
    json: bool = False,
    energy: Annotated[EnergyOptions | None, Parameter(name="*", group="Energy")] = None,
    finding: Annotated[BasinOptions | None, Parameter(name="*", group="Basins")] = None,
    surface: Annotated[SurfaceOptions | None, Parameter(name="*", group="Figures")] = None,
    source: Annotated[SourceOptions | None, Parameter(name="*", group="Moved files")] = None,
    table: Annotated[TableOptions | None, Parameter(name="*", group="Tables")] = None,
    bias: Annotated[BiasOptions | None, Parameter(name="*", group="Weights of tables")] = None,
) -> None:
    """Find the states, with their populations, free energies, errors and structures.

    Example:

        mdmanifold basins cv.h5 --temperature 300 -o basins --samples 100 --path 1,2

    Parameters
    ----------
    inputs
        A saved map, or one or more tables.
    output
        A folder for each basin's structure, the figures, and each frame's basin.
    samples
        Also write this many frames of each basin as a trajectory.
    path
        Find the lowest-barrier path between two basins, as in 1,3.
    nearest
        Find the frame nearest to a point on the map, as in 0.5,-1.2.
    columns
        One or two coordinates or columns, as names or numbers from 1, separated by a comma.
    json
        Print one JSON object.
    """
    from mdmanifold.results.basin_folder import describe, save_basins
    from mdmanifold.results.landscape import free_energy

    ends = [] if path is None else [word.strip() for word in path.split(",")]
    if path is not None and (len(ends) != 2 or not all(map(str.isdecimal, ends))):
        raise InputError(f"--path is {path!r}. Give the numbers of two basins, as in --path 1,3.")
    if samples and output is None:
        raise InputError("--samples writes trajectories, and so needs a folder. Add -o DIR.")
    found = free_energy(inputs, columns, **as_keywords(source, energy, surface, finding, table, bias)).basins()
    passage = found.path(*map(int, ends)) if ends else None
    frame = None if nearest is None else found.surface.nearest_frame(nearest)
    description = (
        describe(found, passage, frame) if output is None else save_basins(found, output, samples, passage, frame)
    )
    if json:
        print(dumps(description))
        return
    parts = [
        "\n".join(found.surface.subject.notes),
        found,
        passage,
        frame
        and f"Nearest to {nearest}: {found.surface.subject.cite(frame)}, in basin {description['nearest']['basin']}.",
        output and f"Wrote to {output}: {', '.join(description['files'])}",
    ]
    print(*filter(None, parts), sep="\n\n")
