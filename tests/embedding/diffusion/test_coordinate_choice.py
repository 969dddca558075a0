import numpy as np
import pytest

from mdmanifold.embedding.diffusion.coordinate_choice import without_repeats
from mdmanifold.embedding.diffusion.walk import Walk


@pytest.mark.parametrize(("second_value", "expected"), [(0.96, [0, 2]), (0.988, [0, 1])])
def test_a_function_of_the_first_vector_is_a_harmonic_only_if_it_decays_like_one(second_value, expected):
    x, y = np.pi * np.random.default_rng(0).random((2, 1000))
    vectors, even = 2**0.5 * np.cos([x, 2 * x, y]).T, np.full(1000, 1e-3)
    walk = Walk(even, even, np.array([0.99, second_value, 0.95]), vectors)
    assert without_repeats(walk, np.ones(3, bool), 2) == expected
