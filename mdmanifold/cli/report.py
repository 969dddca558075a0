"""mdmanifold report"""

from mdmanifold.cli.parameters import Drawing, Energy, Finding, MapFile, Output, Source
from mdmanifold.options.keywords import Options


def report(
    map_file: MapFile,
    /,
    *,
    output: Output = None,
    columns: str | None = None,
    energy: Energy = None,
    finding: Finding = None,
    surface: Drawing = None,
    source: Source = None,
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
