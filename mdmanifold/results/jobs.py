"""The jobs as Python functions: keywords in, objects out."""

from collections.abc import Sequence
from typing import Any

from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.run import RunOptions
from mdmanifold.results.comparison import Comparison
from mdmanifold.results.matrix import Matrix
from mdmanifold.results.result import Result
from mdmanifold.results.states.clusters import Clusters
from mdmanifold.workflow.cluster import KINDS as CLUSTER_KINDS
from mdmanifold.workflow.cluster import make_clusters
from mdmanifold.workflow.compare import compare_methods
from mdmanifold.workflow.embed import KINDS, make_map
from mdmanifold.workflow.matrix import make_matrix


def embed(inputs: Any, *, method: str = "auto", client: Any = None, **options: Any) -> Result:
    """Make a map of trajectories or tables.

    `inputs` is a path, an `mdtraj.Trajectory`, an MDAnalysis `Universe` or `AtomGroup`, an array, a DataFrame, or a
    list of them. `method` is "kinetic", "diffusion", "sammon", "sketchmap", "isomap", "pca", "polypca" or "tica";
    "auto" is the kinetic map where time supports it, else the diffusion map. `client` is a Dask client to run on. The
    other keywords are the options of `mdmanifold embed`, with underscores for hyphens: top, select, features, skip,
    stride, components, landmarks, temperature, bias, bias_column, seed and so on.

    >>> from mdmanifold.datasets import alanine_dipeptide
    >>> trajectory, topology = alanine_dipeptide()
    >>> embed(trajectory, top=topology, stride=10).cv.shape
    (501, 2)
    """
    return Result(make_map(inputs, method, Options.from_keywords(options, *KINDS), client), inputs)


def compare(
    inputs: Any, *, methods: Sequence[str] | str | None = None, client: Any = None, **options: Any
) -> Comparison:
    """Make a map with each of `methods` (by default, all that suit the input). Takes `embed`'s keywords."""
    return Comparison(*compare_methods(inputs, methods, Options.from_keywords(options, *KINDS), client), inputs)


def matrix(inputs: Any, *, client: Any = None, **options: Any) -> Matrix:
    """The square RMSD matrix of trajectories in nm, or their `features`. Takes `embed`'s input options."""
    return Matrix(**vars(make_matrix(inputs, Options.from_keywords(options, InputOptions, RunOptions), client)))


def cluster(inputs: Any, *, client: Any = None, **options: Any) -> Clusters:
    """Cluster trajectories or tables, by a `cutoff` (Daura's method) or a `count` (weighted medoids).

    Frames are compared by their RMSD in nm, or by the Euclidean distance of their `features` or columns. It also takes
    `mass_weighted`, `listed`, `resample`, and `embed`'s input, energy, bias and running options.

    >>> import numpy as np
    >>> cluster(np.array([[0.0], [5.0], [0.2], [5.1], [0.1]]), cutoff=1).labels.tolist()
    [0, 1, 0, 1, 0]
    """
    return Clusters(make_clusters(inputs, Options.from_keywords(options, *CLUSTER_KINDS), client))
