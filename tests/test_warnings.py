import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import mdmanifold as mm
from mdmanifold.errors import InputWarning, collected_warnings, keeping_warnings, warn
from mdmanifold.parallel import cluster_map, ordered_map, using_threads

MESSAGES = [f"Piece {number // 2} is odd." for number in range(40)]


@pytest.mark.parametrize("where", ["serial", "threads", "cluster"])
def test_warnings_of_workers_are_collected_once_and_in_order_and_are_given(where):
    with collected_warnings() as collected, pytest.warns(InputWarning) as given:
        if where == "cluster":
            with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
                list(cluster_map(client, warn, MESSAGES))
        else:
            with using_threads(3 if where == "threads" else 1):
                list(ordered_map(warn, MESSAGES))
    assert collected == MESSAGES[::2]
    assert [str(each.message) for each in given if each.category is InputWarning] == MESSAGES


def test_a_collection_ignores_filters_but_not_what_is_withheld_or_another_job():
    with warnings.catch_warnings(action="ignore"), collected_warnings() as outer:
        warn("first")
        with collected_warnings() as inner:
            warn("second")
        with warnings.catch_warnings(action="error"), collected_warnings(withheld=True) as withheld:
            warn("trial")
        with ThreadPoolExecutor(1) as other_job:
            other_job.submit(warn, "not ours").result()
    assert (outer, inner, withheld) == (["first", "second"], ["second"], ["trial"])


def test_a_job_keeps_its_warnings_beside_those_that_it_inherits():
    @keeping_warnings
    def job(*inherited):
        warn("new"), warn("both")
        return make_dataclass("Made", ["warnings"])(inherited)

    with pytest.warns(InputWarning):
        assert job("both", "old").warnings == ("new", "both", "old")


def test_a_map_stores_what_embed_warned_of(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "y": rng.normal(size=300), "kind": rng.integers(3, size=300)})
    with pytest.warns(InputWarning) as given:
        mm.embed(table, method="pca")
    with warnings.catch_warnings(action="ignore"):
        saved = mm.embed(table, method="pca").save(tmp_path / "cv.h5")
    assert list(mm.load(saved).record.warnings) == [str(each.message) for each in given]
