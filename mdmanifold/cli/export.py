"""mdmanifold export"""

from typing import Literal

from mdmanifold.cli.parameters import Drawing, Energy, MapFile, Output, Source
from mdmanifold.options.keywords import Options


def export(
    map_file: MapFile,
    /,
    *,
    format: Literal["csv", "colvar", "grid", "plumed", "chemiscope"] | None = None,
    output: Output = None,
    columns: str | None = None,
    system: str | None = None,
    formula: Literal["sparse", "full"] = "sparse",
    energy: Energy = None,
    surface: Drawing = None,
    source: Source = None,
) -> None:
    """Write a map for other programs, or as a PLUMED input that computes its coordinates.

    Example:

        mdmanifold export cv.h5 --format plumed -o biased_run

    Parameters
    ----------
    map_file
        A saved map.
    format
        csv or colvar: a row for each frame. grid: the free-energy surface, as PLUMED writes it. plumed: a folder with
        plumed.dat. chemiscope: a sample of frames with their structures. By default it follows the output's name.
    output
        The file to write, or the folder for plumed. By default, a name that is not in use.
    columns
        The one or two coordinates of the surface and the basins, as in cv1,cv3. For plumed: those of the commented
        bias, by default cv1.
    system
        For plumed: the label of the system whose atom numbers to use. By default, the first.
    formula
        For plumed. sparse: a few torsions and distances, where they follow the map. full: always the costly formula.
    """
    from mdmanifold.results.sharing import export
    from mdmanifold.workflow.analysis import analyse_map

    analysis = analyse_map(map_file, columns, Options(source, energy, surface))
    print(export(analysis, output, format, system, formula=formula, bias_columns=columns is not None))
