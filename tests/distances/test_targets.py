import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

from mdmanifold.distances.metrics import Metric

POINTS = np.random.default_rng(0).random((37, 39), np.float32)


@pytest.mark.parametrize("metric", [Metric("rmsd"), Metric("euclidean", np.full(39, 0.7)), Metric("precomputed")])
def test_targets_pickle_as_plain_rows(metric):
    targets = metric.targets(POINTS, np.arange(37)[::-1])
    pickled = pickle.dumps(targets)
    assert b"panels" not in pickled
    assert len(pickled) < POINTS.nbytes + 1000
    np.testing.assert_array_equal(pickle.loads(pickled).matrix(POINTS), targets.matrix(POINTS))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_a_worker_with_another_vector_width_measures_alike():
    targets = Metric("euclidean").targets(POINTS, np.arange(37))
    worker = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); pickle.dump(f(x), sys.stdout.buffer)"
    haswell = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    task = pickle.dumps((targets.matrix, POINTS))
    done = subprocess.run([sys.executable, "-c", worker], input=task, env=haswell, capture_output=True, check=True)
    np.testing.assert_allclose(pickle.loads(done.stdout), targets.matrix(POINTS), atol=1e-5)
