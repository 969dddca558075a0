import os
import subprocess
import sys

import mdtraj
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import mdmanifold as mm


def kabsch(first, second):
    first, second = (np.asarray(each, float) for each in (first, second))
    first, second = first - first.mean(1, keepdims=True), second - second.mean(1, keepdims=True)
    covariances = np.einsum("iak,jal->ijkl", first, second, optimize=True)
    singular = np.linalg.svd(covariances, compute_uv=False)
    singular[..., 2] *= np.sign(np.linalg.det(covariances))
    residual = (first**2).sum((1, 2))[:, None] + (second**2).sum((1, 2)) - 2 * singular.sum(-1)
    return np.sqrt(residual.clip(0) / first.shape[1])


def turned(frames, rng, distance=1):
    rotations = Rotation.random(len(frames), random_state=rng).as_matrix()
    return (frames @ rotations + rng.normal(0, distance, (len(frames), 1, 3))).astype(np.float32)


@given(
    n_atoms=st.sampled_from([1, 2, 3, 4, 10, 62, 129, 700]),
    shape=st.sampled_from([(1, 1, 1), (1, 1, 0), (1, 0, 0), (1, 0.01, 0.01), (1, 0.3, 0.3)]),
    size=st.sampled_from([0.1, 1, 5]),
    noise=st.sampled_from([0, 1e-6, 1e-4, 1e-3, 1e-2, 0.05, 1]),
    counts=st.tuples(st.integers(1, 60), st.integers(1, 60)),
    seed=st.integers(0, 1000),
)
def test_every_pair_is_within_the_tolerance(n_atoms, shape, size, noise, counts, seed):
    rng = np.random.default_rng(seed)
    base = size * rng.normal(size=(n_atoms, 3))
    first, second = (turned((base + noise * rng.normal(size=(n, n_atoms, 3))) * shape, rng) for n in counts)
    second[::2] *= -1  # mirror images
    np.testing.assert_allclose(mm.rmsd_matrix(first, second), kabsch(first, second), atol=1e-4, rtol=0)


def test_real_frames_give_a_symmetric_matrix_and_stay_untouched(data):
    trajectory = mdtraj.load(data / "folding/folding.xtc", top=data / "folding/native.pdb")[::21]
    before = trajectory.xyz.copy()
    matrix = mm.rmsd_matrix(trajectory)
    assert matrix.dtype == np.float32 and matrix.flags.c_contiguous
    np.testing.assert_allclose(matrix, kabsch(before, before), atol=1e-4, rtol=0)
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_array_equal(np.diagonal(matrix), 0)
    np.testing.assert_array_equal(trajectory.xyz, before)


def test_half_turns_and_far_copies():
    frame = np.random.default_rng(0).normal(size=(30, 3))
    frames = np.array([frame, frame * [-1, -1, 1], frame * [1, -1, -1] + 100, -frame], np.float32)
    matrix = mm.rmsd_matrix(frames)
    assert matrix[:3, :3].max() < 1e-5 and matrix[0, 3] > 0.5
    np.testing.assert_allclose(matrix, kabsch(frames, frames), atol=1e-4)


def test_a_pair_does_not_depend_on_its_neighbours():
    frames = np.random.default_rng(0).normal(size=(70, 12, 3)).astype(np.float32)
    np.testing.assert_array_equal(mm.rmsd_matrix(frames[5:6], frames[19:]), mm.rmsd_matrix(frames, frames)[5:6, 19:])


@pytest.mark.parametrize(
    ("frames", "other", "message"),
    [
        (np.ones((2, 3)), None, "shape"),
        (np.ones((2, 0, 3)), None, "shape"),
        (np.ones((2, 4, 3)), np.ones((2, 5, 3)), "4 atoms"),
        (np.ones((3, 4, 3)) * [[[1]], [[np.nan]], [[1]]], None, "Frame 1"),
        (np.ones((3_000_000, 1, 3), np.float32), None, "GB"),
    ],
)
def test_bad_input_is_named(frames, other, message):
    with pytest.raises(mm.InputError, match=message):
        mm.rmsd_matrix(frames, other)


def test_a_narrower_processor_and_no_cache_folder(tmp_path):
    frames = np.random.default_rng(0).normal(size=(37, 140, 3)).astype(np.float32)
    np.save(tmp_path / "frames.npy", frames)
    script = "import numpy as np, mdmanifold as mm; np.save('out.npy', mm.rmsd_matrix(np.load('frames.npy')))"
    # With only that locator, numba finds nowhere to write, as in a read-only install and home folder.
    machine = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | machine, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), kabsch(frames, frames), atol=1e-4)
