"""The kinetic map beside deeptime: how slow its coordinates and states are, and its time for a million frames.

    python kinetic.py [FOLDER] [--frames N] [--solvated N] [--limit SECONDS]

FOLDER, or $MDMANIFOLD_DATA, is searched for EncoderMap's asp7 and glu7 (.xtc and .pdb) and for the whole folding run.
Without it, the test data's folding run is scored, which holds every third frame and so scores lower.

A score is the sum of the three greatest squared autocorrelations at 5 frames (VAMP-2, at most 3). For coordinates, the
frames are cut into 20 blocks; five are fitted on every other block and scored on the rest, and the halves are swapped.
"""

import argparse
import os
import signal
import subprocess
import time
import warnings
from itertools import pairwise
from pathlib import Path

import mdtraj
import numpy as np
from scipy.linalg import eigh

LAG = 5
_MOST_PCCA = 6  # states; its optimisation takes minutes for twenty


def score(blocks):
    early, late = np.vstack([each[:-LAG] for each in blocks]), np.vstack([each[LAG:] for each in blocks])
    mean = (early.mean(axis=0, dtype=float) + late.mean(axis=0, dtype=float)) / 2
    early, late = early - mean, late - mean
    instant, lagged = early.T @ early + late.T @ late, early.T @ late + late.T @ early
    values = eigh(lagged, instant + 1e-9 * np.trace(instant) * np.eye(len(instant)), eigvals_only=True)
    return (values[-3:] ** 2).sum()


def held_out(blocks, fit):
    """`fit` takes blocks, and gives the function that places a block."""
    places = [fit(blocks[fold::2]) for fold in (0, 1)]
    return np.mean([score([place(each)[:, :5] for each in blocks[1 - fold :: 2]]) for fold, place in enumerate(places)])


def label_score(labels):
    return score([np.eye(labels.max() + 1)[labels]])


def markov_model(blocks):
    """TICA to 10 coordinates, 100 k-means cells and a reversible Markov model. Also the cells of any features."""
    from deeptime.clustering import KMeans
    from deeptime.decomposition import TICA
    from deeptime.markov import TransitionCountEstimator
    from deeptime.markov.msm import MaximumLikelihoodMSM

    tica = TICA(lagtime=LAG, dim=10).fit_fetch(blocks)
    projected = [tica.transform(each) for each in blocks]
    points = np.vstack(projected)
    kmeans = KMeans(100, max_iter=50, fixed_seed=1).fit_fetch(points[:: 1 + (len(points) - 1) // 50_000])
    cells = [kmeans.transform(each) for each in projected]
    counts = TransitionCountEstimator(LAG, "sliding", n_states=100).fit_fetch(cells).submodel_largest()
    return MaximumLikelihoodMSM().fit_fetch(counts), cells, lambda features: kmeans.transform(tica.transform(features))


def per_cell(model, values):
    """Cells outside the connected set get zero."""
    out = np.zeros((100, *values.shape[1:]), values.dtype)
    out[model.count_model.state_symbols] = values
    return out


def by_deeptime(blocks):
    model, _, cells_of = markov_model(blocks)
    return lambda block: per_cell(model, model.eigenvectors_right(6)[:, 1:].real)[cells_of(block)]


def by_hand(path, top):
    """From a file to states and rates: distances between every second C-alpha, the Markov model and PCCA+."""
    atoms = mdtraj.load_topology(top).select("name CA")[::2]
    pairs = np.column_stack(np.triu_indices(len(atoms), 1))
    chunks = mdtraj.iterload(path, 50_000, top=top, atom_indices=atoms)
    model, cells, _ = markov_model([mdtraj.compute_distances(chunk, pairs) for chunk in chunks])
    states = model.pcca(3)
    return per_cell(model, states.assignments)[np.concatenate(cells)], model.mfpt(*states.sets[:2])


def print_scores(folder):
    from sklearn.decomposition import PCA
    from timing import DATA, heading, row

    import mdmanifold as mm

    def by_kinetic_map(blocks):
        result = mm.embed(blocks)
        return lambda block: result.project(block).record.slow

    def cut(frames):
        edges = np.arange(21) * len(frames) // 20
        return [frames[start:stop] for start, stop in pairwise(edges)]

    tops = {"asp7": "asp7.pdb", "glu7": "glu7.pdb", "folding": "native.pdb"}
    found = {name: min((folder or DATA).rglob(f"{name}.xtc"), default=None) for name in tops}
    systems = {name: (path, path.with_name(tops[name])) for name, path in found.items() if path}
    heading("Scores", "System", "Kinetic map", "TICA and Markov model", "States", "Our labels", "PCCA+, up to 6")
    for name, (path, top) in systems.items():
        angles, distances = (mm.matrix(path, top=top, features=kind).values for kind in ("torsions", "distances"))
        kinds = np.hstack([np.cos(angles), np.sin(angles)]), PCA(60, random_state=0).fit_transform(distances)
        features = np.hstack(kinds, dtype=float)
        labels = mm.embed(path, top=top).basins().labels
        model, (cells,), _ = markov_model([features])
        count = len(np.unique(labels))
        theirs = per_cell(model, model.pcca(int(np.clip(count, 2, _MOST_PCCA))).assignments)[cells]
        row(
            name,
            f"{held_out(cut(mdtraj.load(path, top=top)), by_kinetic_map):.3f}",
            f"{held_out(cut(features), by_deeptime):.3f}",
            count,
            f"{label_score(labels):.3f}",
            f"{label_score(theirs):.3f}",
        )


def print_times(n_frames, n_solvated, limit):
    from MDAnalysisTests.datafiles import GRO
    from timing import heading, protein_files, row, run_command, run_process, solvated

    def embed(path, top):
        return run_command("embed", path, "--top", top, "-o", "kinetic.h5")

    embed(*protein_files(5000))  # compile
    heading("From a file to states and rates", "Input", "`embed`, s", "GB", "mdtraj and deeptime, s", "GB", "Ratio")
    jobs = {f"{n_frames:,} frames of 62 atoms": protein_files(n_frames)}
    if n_solvated:
        jobs[f"{n_solvated:,} solvated frames of 214 residues"] = solvated(n_solvated), GRO
    for name, files in jobs.items():
        ours, start = embed(*files), time.perf_counter()
        try:
            theirs = run_process(Path(__file__).absolute(), "--limit", limit, "--by-hand", *files)
            cells = f"{theirs.seconds:.1f}", f"{theirs.gigabytes:.2f}", f"{theirs.seconds / ours.seconds:.1f}x"
        except subprocess.SubprocessError:
            if time.perf_counter() - start < limit:
                raise
            cells = f"stopped at {limit}", "", f"over {limit / ours.seconds:.1f}x"
        row(name, f"{ours.seconds:.1f}", f"{ours.gigabytes:.2f}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("MDMANIFOLD_DATA"))
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument(
        "--solvated", type=int, default=0, help="frames; the peer needs minutes for its 5,671 distances"
    )
    parser.add_argument("--limit", type=int, default=120, help="seconds that the peer may take")
    parser.add_argument("--by-hand", nargs=2, help="only run the peer, on this trajectory and topology")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.by_hand:
        signal.alarm(arguments.limit)
        by_hand(*arguments.by_hand)
    else:
        print_scores(arguments.folder)
        print_times(arguments.frames, arguments.solvated, arguments.limit)
