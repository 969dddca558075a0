"""mdmanifold report"""

from typing import Annotated

from cyclopts import Parameter

from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions, SourceOptions, SurfaceOptions


def report(
    map_file: Annotated[str, Parameter(name="MAP")],
    /,
    *,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    columns: str | None = None,
    energy: Annotated[EnergyOptions | None, Parameter(name="*", group="Energy")] = None,
    finding: Annotated[BasinOptions | None, Parameter(name="*", group="Basins")] = None,
    surface: Annotated[SurfaceOptions | None, Parameter(name="*", group="Figures")] = None,
    source: Annotated[SourceOptions | None, Parameter(name="*", group="Trajectories and observables")] = None,
) -> None:
    """Write one HTML page, which works offline: click on the map to see the molecule.

    Example:

        mdmanifold report cv.h5 --temperature 300 -o report.html

    Parameters
    ----------
    map_file
        A saved map.
    output
        The page to write. By default report.html, or a name like it that is not in use.
    columns
        The one or two coordinates to show, as in cv1,cv3.
    """
    from mdmanifold.results.sharing import write_report
    from mdmanifold.workflow.analysis import analyse_map

    analysis = analyse_map(map_file, columns, Options(source, energy, finding, surface))
    print(f"Wrote {write_report(analysis, output)}")
