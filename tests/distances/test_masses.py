import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mdmanifold.distances.masses import MassWeighted


def test_it_is_the_least_mass_weighted_rmsd():
    rng = np.random.default_rng(0)
    frames, masses = (rng.normal(size=(6, 9, 3)) + 5).astype(np.float32), rng.uniform(1, 32, 9)
    centred = frames - np.average(frames, 1, masses)[:, None]
    slow = [[Rotation.align_vectors(a, b, masses / masses.sum())[1] for b in centred[3:]] for a in centred[:3]]
    targets = pickle.loads(pickle.dumps(MassWeighted("rmsd", masses=masses).targets(frames[3:], np.arange(3))))
    assert targets.block(frames[:3]).values == pytest.approx(np.array(slow), abs=1e-5)
