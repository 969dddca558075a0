"""mdmanifold cluster"""

from json import dumps
from typing import Annotated

from cyclopts import Parameter

from mdmanifold.cli.parameters import Bias, Energy, Inputs, Output, Reading, Running
from mdmanifold.options.clusters import ClusterOptions
from mdmanifold.options.keywords import Options
from mdmanifold.words import abridged


def cluster(
    *inputs: Inputs,
    finding: Annotated[ClusterOptions | None, Parameter(name="*")] = None,
    output: Output = None,
    samples: int = 0,
    json: bool = False,
    reading: Reading = None,
    energy: Energy = None,
    bias: Bias = None,
    running: Running = None,
) -> None:
    """Cluster frames by RMSD or by features, with populations, errors, rates and structures.

    Examples:

        mdmanifold cluster run.xtc --top protein.pdb --cutoff 0.2 -o clusters
        mdmanifold cluster run.xtc --top protein.pdb --count 10 --features torsions

    Parameters
    ----------
    inputs
        Trajectories as the simulation left them, or tables.
    output
        A folder for each listed cluster's centre, the figures, and every frame's cluster.
    samples
        Also write this many frames of each listed cluster as a trajectory.
    json
        Print one JSON object.
    """
    from mdmanifold.results.states.clusters import Clusters
    from mdmanifold.results.states.folder import check_folder
    from mdmanifold.workflow.cluster import make_clusters

    check_folder(output, samples)
    found = Clusters(make_clusters(inputs, Options(finding, reading, energy, bias, running)))
    description = None if output is None else found.save(output, samples)
    if json:
        print(dumps(description or found.to_dict()))
        return
    written = description and f"Wrote to {output}: {abridged(list(description['files']), 8)}"
    print(*filter(None, ["\n".join(found.analysis.subject.notes), str(found), written]), sep="\n\n")
