"""mdmanifold embed, project, matrix, compare and info"""

from json import dumps
from pathlib import Path
from typing import Any, Literal

from mdmanifold.cli.parameters import Bias, Energy, Inputs, Mapping, Output, Reading, Running, Settings
from mdmanifold.embedding.registry import AUTO, METHODS
from mdmanifold.formats.outputs import Destination
from mdmanifold.options.keywords import Options

MethodName: Any = Literal[AUTO, *METHODS]


def embed(
    *inputs: Inputs,
    output: Output = None,
    method: MethodName = AUTO,
    json: bool = False,
    reading: Reading = None,
    mapping: Mapping = None,
    energy: Energy = None,
    bias: Bias = None,
    settings: Settings = None,
    running: Running = None,
) -> None:
    """Make a map of trajectories or tables, and plot its free energy.

    Examples:

        mdmanifold embed run.xtc --top protein.pdb -o cv.h5
        mdmanifold embed run1.xtc run2.xtc --top protein.pdb --method sammon --temperature 300

    Parameters
    ----------
    inputs
        Trajectories as the simulation left them, or tables.
    output
        The HDF5 file; the plot is written beside it. By default cv.h5, or a free name like it.
    method
        The kind of map. auto is kinetic where time supports it, else diffusion; a method's own setting selects it.
    json
        Print the summary as one JSON object.
    """
    from mdmanifold.results import result
    from mdmanifold.workflow.embed import make_map

    destination = Destination(output, "cv.h5", ".png")
    result.claim_map(destination.likely, inputs, plot=True)
    made = result.Result(make_map(inputs, method, Options(reading, mapping, energy, bias, settings, running)))
    with destination.reserved() as path:
        made.save(path, plot=True)
    _report(made, json, output=path, plot=result.plot_beside(path))


def project(
    model: str,
    /,
    *inputs: Inputs,
    output: Output = None,
    json: bool = False,
    reading: Reading = None,
    energy: Energy = None,
    bias: Bias = None,
    running: Running = None,
) -> None:
    """Place new frames on a saved map, and flag those that it has not seen.

    Example:

        mdmanifold project cv.h5 mutant.xtc --top mutant.pdb -o mutant.h5

    Parameters
    ----------
    model
        A map made by embed. Its trajectories are not needed.
    inputs
        The new trajectories or tables.
    output
        The HDF5 file; the plot is written beside it. By default projected.h5, or a free name like it.
    json
        Print the summary as one JSON object.
    """
    from mdmanifold.results import result
    from mdmanifold.workflow.project import project

    destination = Destination(output, "projected.h5", ".png")
    result.claim_map(destination.likely, [model, *inputs], plot=True)
    made = result.Result(project(result.load(model).record, inputs, Options(reading, energy, bias, running)))
    with destination.reserved() as path:
        made.save(path, plot=True)
    _report(made, json, output=path, plot=result.plot_beside(path))


def matrix(
    *inputs: Inputs, output: Output = None, json: bool = False, reading: Reading = None, running: Running = None
) -> None:
    """Write the RMSD between all pairs of frames, or with --features each frame's features.

    Examples:

        mdmanifold matrix run.xtc --top protein.pdb --stride 10 -o matrix.h5
        mdmanifold matrix run.xtc --top protein.pdb --features torsions -o torsions.h5

    Parameters
    ----------
    inputs
        Trajectories as the simulation left them, or tables.
    output
        The HDF5 file, with the values as /matrix. By default matrix.h5, or a free name like it.
    json
        Print the summary as one JSON object.
    """
    from mdmanifold.results.matrix import Matrix, claim_matrix
    from mdmanifold.workflow.matrix import make_matrix

    destination = Destination(output, "matrix.h5")
    claim_matrix(destination.likely, inputs)
    made = Matrix(**vars(make_matrix(inputs, Options(reading, running))))
    with destination.reserved() as path:
        made.save(path)
    _report(made, json, output=path)


def compare(
    *inputs: Inputs,
    output: Output = None,
    methods: str | None = None,
    json: bool = False,
    reading: Reading = None,
    mapping: Mapping = None,
    energy: Energy = None,
    bias: Bias = None,
    settings: Settings = None,
    running: Running = None,
) -> None:
    """Run several methods on one reading of the data, for a panel of maps and a table of scores.

    Example:

        mdmanifold compare run.xtc --top protein.pdb --methods diffusion,sammon,tica

    Parameters
    ----------
    inputs
        Trajectories as the simulation left them, or tables.
    output
        The figure: PNG, PDF or SVG. By default compare.png, or a free name like it.
    methods
        Their names, separated by commas. By default, all.
    json
        Print the scores as one JSON object.
    """
    from mdmanifold.results.comparison import Comparison
    from mdmanifold.views.saving import claim_figure
    from mdmanifold.workflow.compare import compare_methods

    destination = Destination(output, "compare.png")
    claim_figure(destination.likely, inputs)
    made = Comparison(*compare_methods(inputs, methods, Options(reading, mapping, energy, bias, settings, running)))
    with destination.reserved() as path:
        made.save(path)
    _report(made, json, plot=path)


def info(map: str, /, *, output: Output = None, json: bool = False) -> None:
    """Summarise a saved map and its quality.

    Example:

        mdmanifold info cv.h5 -o quality.png

    Parameters
    ----------
    map
        A map made by embed or project.
    output
        Also draw the Shepard diagram, the spectrum and the coordinates against time: PNG, PDF or SVG.
    json
        Print the summary and all settings as one JSON object.
    """
    from mdmanifold.results.result import load

    result = load(map)
    _report(result, json, **({"plot": result.quality.save(output)} if output else {}))


def _report(made: Any, json: bool, **written: Path) -> None:
    paths = {name: str(path) for name, path in written.items()}
    if json:
        print(dumps(made.to_dict() | paths))
    else:
        print(made, *[f"Wrote {' and '.join(paths.values())}"] * bool(paths), sep="\n\n")
