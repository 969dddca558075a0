import numpy as np
import pytest

from mdmanifold.distances.block import Block, Triangle


@pytest.mark.parametrize("size", [1, 47, 131])
def test_a_triangle_keeps_every_entry_to_three_digits(size):
    exponents = np.random.default_rng(0).uniform(0, 30, (size, size))
    matrix = np.exp(-exponents - exponents.T) * (1 - np.eye(size)) + 1.00001 * np.eye(size)
    triangle = Triangle(size, lambda slab: Block.of(matrix[slab, : slab.stop]))
    np.testing.assert_allclose(triangle @ np.eye(size), matrix, rtol=5e-4, atol=2e-19)
