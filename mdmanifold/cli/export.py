"""mdmanifold export"""

from typing import Annotated, Literal

from cyclopts import Parameter

from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import SourceOptions, SurfaceOptions


def export(
    map_file: Annotated[str, Parameter(name="MAP")],
    /,
    *,
    format: Literal["csv", "colvar", "grid", "plumed", "chemiscope"] | None = None,
    output: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    columns: str | None = None,
    system: str | None = None,
    formula: Literal["sparse", "full"] = "sparse",
    energy: Annotated[EnergyOptions | None, Parameter(name="*", group="Energy")] = None,
    surface: Annotated[SurfaceOptions | None, Parameter(name="*", group="Grid")] = None,
    source: Annotated[SourceOptions | None, Parameter(name="*", group="Trajectories and observables")] = None,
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
