import mdtraj
import numpy as np
import pytest

from mdmanifold.distances.panels import Panels


@pytest.mark.parametrize("n_frames", [1, 37])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_internal_coordinates_against_mdtraj(n_frames, dtype):
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(n_frames, 9, 3)).astype(dtype)
    quadruples = np.array([rng.permutation(9)[:4] for _ in range(5)])
    pairs = np.column_stack(np.triu_indices(9, 1))
    angles = mdtraj.compute_dihedrals(mdtraj.Trajectory(frames, None), quadruples)
    distances = np.linalg.norm(frames[:, pairs[:, 0]].astype(float) - frames[:, pairs[:, 1]], axis=2)
    found = Panels.of_internal_coordinates(frames + (1e6 if dtype is float else 0), pairs, quadruples).values
    np.testing.assert_allclose(found, np.hstack([np.log(distances), np.cos(angles), np.sin(angles)]), atol=1e-4)


def test_a_straight_chain_has_finite_torsions():
    frames = np.arange(12, dtype=np.float32).reshape(1, 4, 3)
    assert not Panels.of_internal_coordinates(frames, np.empty((0, 2), int), np.array([[0, 1, 2, 3]])).values.any()


@pytest.mark.parametrize("n_axes", [0, 1, 6, 13])
def test_projection_against_numpy(n_axes):
    rng = np.random.default_rng(0)
    values, axes, (centre, scale) = (rng.standard_normal((count, 23), np.float32) for count in (41, n_axes, 2))
    standardised, panels = (values.astype(float) - centre) * scale, Panels.of(values)
    coordinates, lengths = panels.project(centre, scale, axes)
    np.testing.assert_allclose(coordinates, standardised @ axes.T, atol=1e-4)
    np.testing.assert_allclose(lengths, np.linalg.norm(standardised, axis=1), rtol=1e-5)
    np.testing.assert_allclose(panels.values, standardised, atol=1e-5)
    np.testing.assert_array_equal(Panels.of(values[19:20]).project(centre, scale, axes)[0], coordinates[19:20])
