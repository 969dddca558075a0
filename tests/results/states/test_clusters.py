import json

import mdtraj as md
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import chi2

import mdmanifold as mm
from mdmanifold.cli.app import run
from tests.support.markov import chain, transition_matrix


@pytest.fixture
def folding(data):
    return str(data / "folding" / "folding.xtc"), str(data / "folding" / "native.pdb")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("cutoff", "sizes", "middles"),
    [
        (0.6, [207, 9, 6, 4, 4], [0, 30_600, 177_000, 144_600, 144_000]),
        (1.0, [284, 40, 10, 10, 8], [0, 247_800, 79_800, 62_400, 157_200]),
        (1.2, [355, 21, 14, 11, 5], [149_400, 111_000, 123_000, 206_400, 166_800]),
    ],
)
def test_the_clusters_and_middle_structures_of_gromacs(folding, cutoff, sizes, middles):
    """As GROMACS 2026.3 logs them for `gmx cluster -method gromos -skip 20 -nopbc`."""
    found = mm.cluster(folding[0], top=folding[1], stride=20, cutoff=cutoff)
    assert (found.sizes[:5].tolist(), [each.time for each in found[:5]]) == (sizes, middles)


def test_with_masses_raw_frames_give_the_clusters_of_gromacs(data):
    """As it logs them for the group Protein-H, after `gmx trjconv -pbc mol -skip 10`."""
    run2, given = data / "ala2" / "run2.xtc", {"top": data / "ala2" / "ala2.gro", "stride": 10, "cutoff": 0.05}
    found = mm.cluster(run2, select="protein and not element H", mass_weighted=True, **given)
    assert found.sizes[:5].tolist() == [324, 198, 34, 22, 21]
    assert [each.time for each in found[:4]] == [28_400, 26_800, 18_160, 36_880]
    assert mm.cluster(run2, select="not element H", **given).sizes[0] != 324
    with pytest.raises(mm.InputError, match="for the RMSD"):
        mm.cluster(run2, features="torsions", mass_weighted=True, **given)


def test_the_folder_labels_every_frame_and_holds_the_listed_centres(folding, tmp_path, capsys):
    out, arguments = tmp_path / "out", ["cluster", folding[0], "--top", folding[1], "--stride", "10"]
    assert run([*arguments, "--cutoff", "0.5", "--listed", "3", "--samples", "5", "-o", str(out), "--json"]) == 0
    found, frames = json.loads(capsys.readouterr().out), pd.read_csv(out / "frames.csv")
    basins, labels = found["basins"], frames["basin"].to_numpy()
    assert len(basins) > 300
    assert np.bincount(labels)[1:].tolist() == found["sizes"] == sorted(found["sizes"], reverse=True)
    assert [each["population"] for each in basins] == pytest.approx(np.array(found["sizes"]) / len(labels))
    assert [labels[each["row"]] for each in basins] == [each["number"] for each in basins]
    assert basins[0].keys() == basins[-1].keys() | {"sample"}
    assert found["other"]["population"] == pytest.approx(np.mean(labels > 3))
    assert [each["population_error"] is not None for each in basins[:5]] == [True, True, True, False, False]
    stays = labels[:-1] == 1
    exits = (stays & (labels[1:] != 1)).sum()
    assert (sum(basins[0]["transitions"]), basins[0]["lifetime_is_bound"]) == (exits, True)  # many last one frame
    assert 1 < basins[0]["lifetime"] / (300 * stays.sum() / exits) < 1.3
    assert sorted(path.name for path in out.glob("*.pdb")) == ["basin_1.pdb", "basin_2.pdb", "basin_3.pdb"]
    assert {path.name for path in out.glob("*.png")} == {"basins.png", "errors.png", "kinetics.png"}
    centre = md.load_frame(folding[0], basins[1]["frame"], top=folding[1])
    assert mm.rmsd_matrix(md.load(out / "basin_2.pdb"), centre)[0, 0] < 1e-3


def test_a_cluster_that_is_not_listed_has_structures_too(folding):
    found = mm.cluster(folding[0], top=folding[1], stride=20, cutoff=1.0, listed=2)
    assert len(found.sample(4)) == found.sizes[3] == found.to_dataframe().loc[4, "size"] == 10
    assert found.structure(4).time[0] == found[3].time
    assert f"3 stands for all {len(found) - 2} clusters" in str(found)
    assert all(hasattr(found, key) for key in found.to_dict().keys() - {"basins"})
    with pytest.raises(mm.InputError, match="no cluster 99"):
        found.structure(99)


@pytest.mark.parametrize("how", [{"cutoff": 6}, {"count": 2}])
def test_populations_and_lifetimes_of_a_known_chain(rng, how):
    states = chain(rng, transition_matrix([0.7, 0.3], {(0, 1): 0.012}), 5000, 0)
    found = mm.cluster(20.0 * states[:, None] + rng.normal(size=(5000, 3)), **how)
    assert np.array_equal(found.labels, states)
    assert found.other is None
    assert found[0].population == pytest.approx(0.7, abs=2.5 * found[0].population_error)
    assert found[1].lifetime == pytest.approx(0.3 / 0.012, abs=2.5 * found[1].lifetime_error)
    assert found[0].spread == pytest.approx(1.54, abs=0.2)


def test_short_runs_are_numbered_by_their_equilibrium(rng):
    matrix = transition_matrix([0.2, 0.8], {(0, 1): 0.004})
    runs = [(20.0 * chain(rng, matrix, 40, 0) + rng.normal(size=40))[:, None] for _ in range(100)]
    found = mm.cluster(runs, count=2)
    assert found.equilibrium_from_transitions
    assert found.sizes[0] < found.sizes[1]
    assert found[0].position[0] > 10
    assert found.populations.tolist() == pytest.approx([each.population for each in found])


def test_a_biased_run_is_weighted(data):
    ala2 = data / "ala2"
    given = {"top": ala2 / "ala2.gro", "stride": 3, "features": "torsions", "cutoff": 1.2, "temperature": 500}
    found = mm.cluster(ala2 / "metad.xtc", bias=ala2 / "COLVAR", skip=1000, **given)
    phi = md.compute_phi(md.load(ala2 / "metad.xtc", top=ala2 / "ala2.gro"))[1][1000::3, 0][found.centres]
    positive = (phi > 0) & (phi < 2.2)
    assert found.populations[positive].sum() == pytest.approx(0.046, abs=0.02)
    assert found.sizes[positive].sum() > 0.2 * len(found.labels)
    assert found[0].lifetime is None


@pytest.mark.parametrize("how", [{"cutoff": 0.8}, {"count": 5}])
def test_a_matrix_gives_the_clusters_of_its_points(rng, how):
    points = rng.normal(size=(300, 3))
    of_points, of_matrix = mm.cluster(points, **how), mm.cluster(cdist(points, points), precomputed=True, **how)
    assert np.array_equal(of_points.labels, of_matrix.labels)
    assert of_matrix[0].spread == pytest.approx(of_points[0].spread)
    assert of_matrix.to_dict()["listed"] == of_points.listed


def test_angles_are_joined_across_their_period(rng):
    angles = (180 + rng.normal(0, 10, (200, 1)) + 180 * (np.arange(200) < 50)[:, None] + 180) % 360 - 180
    assert mm.cluster(angles, period=360, cutoff=60).sizes.tolist() == [150, 50]


@pytest.mark.parametrize(("cutoff", "count", "words"), [(1e-6, 3000, "No two frames"), (100, 1, "one cluster")])
def test_a_cutoff_that_finds_nothing_gives_the_scale(rng, cutoff, count, words):
    with pytest.warns(mm.InputWarning, match=words):
        found = mm.cluster(rng.normal(size=(3000, 3)), cutoff=cutoff)
    usual = np.sqrt(2 * chi2(3).ppf([0.05, 0.95]))
    assert [float(each) for each in found.warnings[0].rstrip(".").split()[-3::2]] == pytest.approx(usual, rel=0.1)
    assert len(found) == len(found.to_dict()["basins"]) == count
    assert len(str(found).splitlines()) < 60


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either a cutoff"),
        ({"cutoff": 1, "count": 2}, "either a cutoff"),
        ({"cutoff": float("nan")}, "positive distance"),
        ({"count": 0}, "at least 1"),
        ({"count": 10**6}, "at most 3,000"),
        ({"cutoff": 1, "listed": 101}, "at most 100"),
    ],
)
def test_bad_options_are_refused_before_reading(options, words):
    with pytest.raises(mm.InputError, match=words):
        mm.cluster("missing.xtc", **options)
