"""mdmanifold explain"""

from json import dumps

from mdmanifold.cli.parameters import FindingWithoutCount, MapFile, Source
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions


def explain(
    map_file: MapFile,
    /,
    *,
    count: int = 5,
    columns: str | None = None,
    json: bool = False,
    finding: FindingWithoutCount = None,
    source: Source = None,
) -> None:
    """Rank the torsions, contacts and observables behind each coordinate, and between basins or systems.

    Example:

        mdmanifold explain cv.h5

    Parameters
    ----------
    map_file
        A saved map.
    count
        How many features to list.
    columns
        The one or two coordinates or observables to find basins on, as in cv1,cv3 or rmsd,rg.
    json
        Print one JSON object.
    """
    from mdmanifold.results.explanation import Explanation
    from mdmanifold.workflow.analysis import analyse_map

    explanation = Explanation(
        analyse_map(map_file, columns, Options(source, finding and BasinOptions(**vars(finding)))), count
    )
    print(dumps(explanation.to_dict()) if json else explanation)
