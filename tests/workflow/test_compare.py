import numpy as np

import mdmanifold as mm


def test_methods_that_share_landmarks_give_the_maps_that_they_give_alone(data):
    job = {"top": data / "folding/native.pdb", "stride": 12, "landmarks": 100}
    methods = ["sketchmap", "diffusion", "isomap", "sammon"]
    together = mm.compare(data / "folding/folding.xtc", methods=methods, **job)
    assert list(together) == methods
    for method in methods:
        alone = mm.embed(data / "folding/folding.xtc", method=method, **job).record
        np.testing.assert_array_equal(together[method].cv, alone.cv)
        np.testing.assert_array_equal(together[method].record.space, alone.space)
        np.testing.assert_array_equal(together[method].record.quality["misfit"], alone.quality["misfit"])


def test_one_of_them_that_fails_leaves_the_others():
    found = mm.compare(mm.datasets.swiss_roll(400)[0], methods="diffusion,isomap", landmarks=100, bandwidth=1e-9)
    assert list(found) == ["isomap"]
