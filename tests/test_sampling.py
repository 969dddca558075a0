import numpy as np

from mdmanifold.sampling import farthest_points

LINE = np.array([0.0, 1, 4, 10, 10])


def pick(count, **options):
    return farthest_points(lambda i: abs(LINE - LINE[i]), np.full(5, np.inf), count, **options).tolist()


def test_each_pick_is_the_farthest_and_no_point_repeats():
    assert pick(2) == [0, 3]
    assert pick(9) == [0, 3, 2, 1]


def test_picking_ends_once_all_lie_within_the_cutoff():
    assert pick(9, cutoff=1) == [0, 3, 2]


def test_every_other_pick_may_follow_a_given_order():
    assert pick(9, alternate=np.array([4, 3, 1, 2, 0])) == [4, 0, 1, 2]
