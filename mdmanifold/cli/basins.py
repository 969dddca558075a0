"""mdmanifold basins"""

from json import dumps
from typing import Annotated

from cyclopts import Parameter

from mdmanifold.cli.parameters import Bias, Drawing, Energy, Finding, Output, Rows, Source
from mdmanifold.errors import InputError
from mdmanifold.options.keywords import Options


def basins(
    *inputs: str,
    output: Output = None,
    samples: int = 0,
    path: str | None = None,
    nearest: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    columns: str | None = None,
    json: bool = False,
    energy: Energy = None,
    finding: Finding = None,
    surface: Drawing = None,
    source: Source = None,
    table: Rows = None,
    bias: Bias = None,
) -> None:
    """Find the states, with their populations, free energies, rates, errors and structures.

    Examples:

        mdmanifold basins cv.h5 --temperature 300 -o basins --samples 100 --path 1,2
        mdmanifold basins run.xtc --top native.pdb --reference native.pdb --columns rmsd,rg -o basins
        mdmanifold basins cv.h5 --state "compact=rg < 1.3" --state "open=rg > 1.6"

    Parameters
    ----------
    inputs
        A saved map, trajectories or tables.
    output
        A folder for each basin's structure, the figures, and each frame's basin.
    samples
        Also write this many frames of each basin as a trajectory.
    path
        Find the lowest-barrier path and the transition state between two basins, as in 1,3.
    nearest
        Find the frame nearest to a point on the map, as in 0.5,-1.2.
    columns
        One or two coordinates, observables or columns, separated by a comma, as in cv1,cv3 or rmsd,rg.
    json
        Print one JSON object.
    """
    from mdmanifold.results.states.basins import Basins
    from mdmanifold.results.states.folder import check_folder
    from mdmanifold.workflow.analysis import analyse
    from mdmanifold.workflow.marks import nearest_frame

    ends = [] if path is None else [word.strip() for word in path.split(",")]
    if path is not None and len(ends) != 2:
        raise InputError(f"--path is {path!r}. Give the numbers or names of two basins, as in --path 1,3.")
    check_folder(output, samples)
    analysis = analyse(inputs, columns, Options(source, energy, surface, finding, table, bias))
    found = Basins(analysis)
    passage = found.path(*(int(end) if end.isdecimal() else end for end in ends)) if ends else None
    frame = None if nearest is None else nearest_frame(analysis, nearest)
    description = found.to_dict(passage, frame) if output is None else found.save(output, samples, passage, frame)
    if json:
        print(dumps(description))
        return
    parts = [
        "\n".join(analysis.subject.notes),
        found,
        passage,
        frame and f"Nearest to {nearest}: {analysis.subject.cite(frame)}, in basin {description['nearest']['basin']}.",
        output and f"Wrote to {output}: {', '.join(description['files'])}",
    ]
    print(*filter(None, parts), sep="\n\n")
