"""mdmanifold fes"""

from json import dumps
from typing import Annotated

from cyclopts import Parameter

from mdmanifold.cli.parameters import Bias, Drawing, Energy, Finding, Output, Rows, Source
from mdmanifold.options.keywords import Options


def fes(
    *inputs: str,
    output: Output = None,
    columns: str | None = None,
    color_by: str | None = None,
    mark: list[str] | None = None,
    cmap: str | None = None,
    errors: bool = False,
    basins: Annotated[bool, Parameter(negative="--no-basins")] = True,
    json: bool = False,
    energy: Energy = None,
    surface: Drawing = None,
    finding: Finding = None,
    source: Source = None,
    table: Rows = None,
    bias: Bias = None,
) -> None:
    """Plot the free energy of a map, of observables of trajectories, or of columns of a table.

    Examples:

        mdmanifold fes cv.h5 --temperature 300 -o fes.pdf
        mdmanifold fes run.xtc --top native.pdb --reference native.pdb --columns rmsd,rg
        mdmanifold fes COLVAR --columns phi,psi --bias-column metad.rbias --temperature 300
        mdmanifold fes --windows windows.dat --temperature 300 --errors

    Parameters
    ----------
    inputs
        A saved map, trajectories or tables. With --windows, none is needed.
    output
        The figure: PNG, PDF or SVG; or NAME.dat for a text grid. By default fes.png, or a free name like it.
    columns
        One or two coordinates, observables or columns, separated by a comma, as in cv1,cv3 or rmsd,rg.
    color_by
        Draw the frames, coloured by time, replica, system, basin, or an observable or column such as rg or "phi ALA2".
    mark
        A structure to mark on the map: FILE, NAME=FILE or NAME=X,Y. May be repeated.
    cmap
        A matplotlib colour map, such as magma_r.
    errors
        Add an error map, a convergence plot, and the overlap of windows or temperatures.
    basins
        Number the basins on the plot, and list them.
    json
        Print the grid and the basins as one JSON object.
    """
    from mdmanifold.export.grid import claim_grid, names_a_grid
    from mdmanifold.formats.outputs import Destination
    from mdmanifold.results.surface import Surface
    from mdmanifold.views.saving import claim_figure
    from mdmanifold.workflow.analysis import analyse

    destination = Destination(output, "fes.png")
    as_text = names_a_grid(destination.likely)
    (claim_grid if as_text else claim_figure)(destination.likely, inputs)
    found = Surface(analyse(inputs, columns, Options(source, energy, surface, finding, table, bias)))
    with destination.reserved() as path:
        found.save(path, errors=errors, basins=basins, color_by=color_by, mark=mark or (), cmap=cmap)
    if json:
        written = {"grid" if as_text else "figure": str(path)}
        print(dumps(written | (found.basins().to_dict() if basins else {}) | found.to_dict(errors)))
    else:
        print(found, *[found.basins()] if basins else [], f"Wrote {path}", sep="\n\n")
