"""Closest approaches against a search through many images."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mdmanifold.frames.periodic.probe import cells_of
from mdmanifold.kernels.contacts import closest_approaches

BOXES = [
    np.eye(3),
    np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.707]]),
    np.array([[1, 0, 0], [0.9, 1, 0], [-1, 0.4, 1]]),
]


@given(st.integers(0, 1000), st.sampled_from(BOXES), st.sampled_from([0, 1.5, 2.5, 6]), st.sampled_from([1.0, 1e6]))
def test_they_equal_the_least_over_all_images(seed, shape, width, reach):
    rng, box = np.random.default_rng(seed), width * shape
    starts, parts = np.array([0, 1, 4, 9, 16]), np.array([0, 1, 1, 2, 0, 1, 1, 2])
    centres = np.repeat(rng.uniform(0, 3, (6, 3)), [1, 3, 5, 7, 4, 4], axis=0)
    xyz = (centres + rng.normal(0, 0.3, (24, 3))).astype(np.float32)
    images = np.array(list(product(range(-8, 9), repeat=3))) @ box
    expected = np.full((4, 3), reach)
    for atom, own in product(range(16), range(8)):
        place = np.searchsorted(starts, atom, "right") - 1, parts[own]
        expected[place] = min(expected[place], np.linalg.norm(xyz[16 + own] - xyz[atom] + images, axis=1).min())

    out, cells = np.empty((1, 4, 3), np.float32), cells_of(box[None].astype(np.float32))
    closest_approaches(
        xyz[None], cells, np.arange(16), starts, np.arange(16, 24), np.array([0, 4, 8]), parts, reach, out
    )
    np.testing.assert_allclose(out[0], expected, atol=1e-5)
