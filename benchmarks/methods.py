"""Each method beside its strongest peer.

    python methods.py [--long] [--peptide TRAJECTORY TOPOLOGY]...

datafold needs an environment of its own: name that environment's Python in DATAFOLD_PYTHON.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import mdtraj
import numpy as np
import s_gd2
from deeptime.decomposition import TICA
from scipy.spatial.distance import pdist, squareform
from sklearn import decomposition, manifold
from timing import DATA, SCRATCH, best_time, heading, protein_files, row, verdict

import mdmanifold as mm

DATAFOLD = """
import sys, time, numpy
from datafold import dynfold, pcfold
points = numpy.load(sys.argv[1])
start = time.perf_counter()
cloud = pcfold.PCManifold(points)
cloud.optimize_parameters()
sparse = sys.argv[2] == "sparse"
kernel = pcfold.GaussianKernel(epsilon=cloud.kernel.epsilon, distance={"cut_off": cloud.cut_off} if sparse else None)
dynfold.DiffusionMaps(kernel, n_eigenpairs=3).fit_transform(points)
print(time.perf_counter() - start)
"""


def sammon(long, peptides):
    columns = "Frames", "Seconds", "s_gd2", "Ratio (100)", "Stress ratio (1.003)"
    heading("Exact Sammon map of a distance matrix, beside s_gd2.mds_direct(n, d, w=1/d)", *columns)
    folding, ala2 = ("folding/folding.xtc", "folding/native.pdb"), ("ala2/run1.xtc", "ala2/ala2.gro")
    jobs = [(*folding, "rmsd", n) for n in ((2000, 4000, 8000) if long else (2000,))] + [(*ala2, "rmsd", 2000)]
    jobs += [(*map(os.path.abspath, files), kind, 2000) for files in peptides for kind in ("rmsd", "torsions")]
    for name, top, kind, n in jobs:
        values = mm.matrix(DATA / name, top=DATA / top, features=kind, stride=8000 // n, progress=False).values[:n]
        if kind == "torsions":
            values = squareform(pdist(np.hstack([np.cos(values), np.sin(values)]))).astype(np.float32)
        matrix, n = values[:, :n].copy(), len(values)
        d, model = squareform(matrix).astype(float), mm.Sammon(metric="precomputed", n_landmarks="all")
        ours = best_time(lambda model=model, matrix=matrix: model.fit(matrix), 5)
        weights, start = 1 / d, time.perf_counter()
        peer = s_gd2.mds_direct(n, d, w=weights, random_seed=0)
        theirs = time.perf_counter() - start
        own, other = (((d - pdist(cv)) ** 2 / d).sum() for cv in (model.embedding_, peer))
        speed, stress = f"{theirs / ours:.0f}: {verdict(theirs >= 100 * ours)}", own / other
        job = f"{n:,} of {Path(name).name}, by {kind}"
        row(job, f"{ours:.3f}", f"{theirs:.1f}", speed, f"{stress:.4f}: {verdict(stress <= 1.003)}")


def versus(job, peer, ours, theirs, target):
    ratio = theirs / ours
    row(job, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ratio:.1f}", f"{target}: {verdict(ratio >= target)}")


def others(long):
    heading("Other methods", "Job", "Seconds", "Peer", "Its seconds", "Ratio", "Target")
    size = 10_000 if long else 5000
    protein = mm.matrix(protein_files(size)[0], top=protein_files(size)[1], features="xyz").values.astype(float)
    for name, points in ("Swiss roll", mm.datasets.swiss_roll(size)[0]), ("186 coordinates", protein):
        ours = best_time(lambda points=points: mm.Isomap().fit_transform(points))
        theirs = best_time(lambda points=points: manifold.Isomap(n_neighbors=10, n_jobs=-1).fit_transform(points), 1)
        versus(f"Isomap, {size:,} points, {name}", "scikit-learn", ours, theirs, 10)
        if python := os.environ.get("DATAFOLD_PYTHON"):
            np.save(SCRATCH / "points.npy", points)
            ours = best_time(lambda points=points: mm.DiffusionMap().fit_transform(points))
            # Dense is datafold's default. On the protein, its sparse solver runs out of memory.
            for kind in ("dense", "sparse") if points is not protein else ("dense",):
                command = [python, "-W", "ignore", "-c", DATAFOLD, SCRATCH / "points.npy", kind]
                theirs = float(subprocess.check_output(command, timeout=600))
                versus(f"Diffusion map, {size:,} points, {name}", f"datafold, {kind}", ours, theirs, 20)

    for n in (10_000, 100_000, 1_000_000) if long else (100_000,):
        path, top = protein_files(n)

        def aligned(path=path, top=top):
            frames = mdtraj.load(str(path), top=str(top))
            return frames.superpose(frames).xyz.reshape(len(frames), -1)

        for method, settings, peer, estimator in (
            ("pca", {}, "mdtraj + scikit-learn", decomposition.PCA(2)),
            ("tica", {"lag": 10}, "mdtraj + deeptime", TICA(lagtime=10, dim=2)),
        ):
            job = {"inputs": path, "top": top, "method": method, "progress": False} | settings
            ours = best_time(lambda job=job: mm.embed(**job))
            theirs = best_time(lambda estimator=estimator, read=aligned: estimator.fit_transform(read()), 2)
            versus(f"{method.upper()} from XTC, {n:,} frames", peer, ours, theirs, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--long", action="store_true", help="larger inputs, on which the peers need minutes")
    parser.add_argument("--peptide", nargs=2, action="append", default=[], help="more frames for Sammon maps")
    arguments = parser.parse_args()
    sammon(arguments.long, arguments.peptide)
    others(arguments.long)
