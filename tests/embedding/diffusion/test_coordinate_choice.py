import mdtraj
import numpy as np
import pytest

import mdmanifold as mm
from mdmanifold.embedding.diffusion.coordinate_choice import without_repeats
from mdmanifold.embedding.diffusion.walk import Walk


@pytest.mark.parametrize(("second_value", "expected"), [(0.96, [0, 2]), (0.988, [0, 1])])
def test_a_function_of_the_first_vector_is_a_harmonic_only_if_it_decays_like_one(second_value, expected):
    x, y = np.pi * np.random.default_rng(0).random((2, 1000))
    vectors, even = 2**0.5 * np.cos([x, 2 * x, y]).T, np.full(1000, 1e-3)
    walk = Walk(even, even, np.array([0.99, second_value, 0.95]), vectors)
    assert without_repeats(walk, np.ones(3, bool), 2, np.zeros((1000, 1))).columns == expected


def coordinates(values, angle):
    """Of a rectangle whose second harmonic and second side are mixed by `angle`: how well each matches its side."""
    x, y = np.pi * np.random.default_rng(0).random((2, 1000))
    pure, even = 2**0.5 * np.cos([x, 2 * x, y]).T, np.full(1000, 1e-3)
    vectors = pure @ [[1, 0, 0], [0, np.cos(angle), np.sin(angle)], [0, -np.sin(angle), np.cos(angle)]]
    walk = Walk(even, even, np.array(values), vectors)
    choice = without_repeats(walk, np.ones(3, bool), 2, np.column_stack([2 * x, y]))
    np.testing.assert_allclose(choice.mixtures.T @ choice.mixtures, np.eye(3), atol=1e-12)
    return abs(np.corrcoef((vectors @ choice.mixtures[:, choice.columns]).T, pure[:, [0, 2]].T).diagonal(2)), choice


@pytest.mark.parametrize("angle", np.linspace(0, np.pi, 7))
def test_it_does_not_matter_how_equal_eigenvalues_mixed_their_vectors(angle):
    assert coordinates([0.99, 0.96, 0.958], angle)[0].min() > 0.995


def test_vectors_with_distinct_eigenvalues_are_left_as_they_are():
    np.testing.assert_array_equal(coordinates([0.99, 0.96, 0.94], 0.7)[1].mixtures, np.eye(3))


def test_landmarks_and_all_frames_agree_where_two_eigenvalues_are_close(data):
    with mdtraj.open(str(data / "folding/folding.xtc")) as file:
        frames = file.read(4200)[0]
    first, second = (mm.DiffusionMap(metric="rmsd", n_landmarks=count).fit(frames) for count in ("auto", "all"))
    assert second.spectrum_[1] - second.spectrum_[2] < 0.05
    assert abs(np.corrcoef(first.embedding_.T, second.embedding_.T).diagonal(2)).min() > 0.99
