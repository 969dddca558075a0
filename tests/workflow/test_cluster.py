import operator
import os

import numpy as np
import pytest
from distributed import Client, LocalCluster

import mdmanifold as mm
from mdmanifold.distances import rows
from mdmanifold.embedding.kinetic import linear_stage
from mdmanifold.parallel import cluster_map

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def job(data):
    return {"inputs": [data / "ala2/run1.xtc", data / "ala2/run2.xtc"], "top": data / "ala2/ala2.gro", "landmarks": 300}


@pytest.mark.parametrize("method", ["kinetic", "diffusion", "sammon", "polypca", "tica"])
def test_a_cluster_gives_the_local_map(client, job, method):
    local, spread = mm.embed(**job, method=method), mm.embed(**job, method=method, scheduler=client.scheduler.address)
    np.testing.assert_allclose(spread.cv, local.cv, atol=1e-4 * np.ptp(local.cv))
    np.testing.assert_allclose(spread.record.space, local.record.space, atol=1e-5)
    np.testing.assert_array_equal(spread.time, local.time)
    assert spread.notes == local.notes
    projected = local.project(job["inputs"], top=job["top"], client=client)
    np.testing.assert_allclose(projected.cv, local.cv, atol=1e-4 * np.ptp(local.cv))


def test_a_cluster_samples_a_long_input_as_this_machine_does(client, job, monkeypatch):
    monkeypatch.setattr(linear_stage, "_PAIRS", 2000)
    local, spread = mm.embed(**job).record, mm.embed(**job, client=client).record
    for name in "cv", "slow", "layout":
        np.testing.assert_allclose(getattr(spread, name), getattr(local, name), atol=1e-5)


def test_a_worker_killed_in_mid_run_costs_nothing(client, job, monkeypatch):
    monkeypatch.setattr(rows, "_NUMBERS_PER_PIECE", 3000)
    killed = []

    def killing_map(client, function, items, label):
        for number, result in enumerate(cluster_map(client, function, items, label)):
            if label == "Placing frames" and number == 0:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[0], 9)
            yield result

    monkeypatch.setattr("mdmanifold.workflow.reading.cluster_map", killing_map)
    np.testing.assert_allclose(mm.embed(**job, client=client).cv, mm.embed(**job).cv, atol=1e-6)
    assert killed


def test_workers_open_the_files_and_a_cut_is_still_reported(client, job, tmp_path, monkeypatch):
    (tmp_path / "cut.xtc").write_bytes(job["inputs"][0].read_bytes()[:20_001])
    monkeypatch.setattr("mdmanifold.kernels.xtc.scan", None)  # here, but not on the workers
    with pytest.warns(mm.InputWarning, match="cut.xtc is incomplete"):
        assert len(mm.embed(tmp_path / "cut.xtc", top=job["top"], client=client).cv) > 100


def test_both_workers_work_and_errors_come_back(client):
    client.wait_for_workers(2)
    with pytest.raises(ValueError, match="invalid literal"):
        list(cluster_map(client, int, ["1", "x"]))
    assert len(set(cluster_map(client, operator.call, [os.getpid] * 200))) == 2
