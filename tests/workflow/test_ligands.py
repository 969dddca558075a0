"""A ligand's poses, contacts and residence times, against those that it was generated with."""

import json
import re

import h5py
import mdtraj
import numpy as np
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from tests.support.ligand import CUBE, binding
from tests.support.series import switching

LIGAND = "resname LIG"


@pytest.fixture(scope="module")
def made():
    return binding(3000)


@pytest.fixture(scope="module")
def result(made):
    return mm.embed(made.trajectory, ligand=LIGAND)


def matched(basins, labels, accuracy=0.99):
    """The basins in the order of the true states, which they must reproduce."""
    found = [np.bincount(basins.labels[labels == state]).argmax() for state in np.unique(labels)]
    assert sorted(found) == list(range(len(basins)))
    assert np.mean(np.array(found)[np.unique(labels, return_inverse=True)[1]] == basins.labels) >= accuracy
    assert [basins[index].name == "unbound" for index in found] == [state == 0 for state in np.unique(labels)]
    return [basins[index] for index in found]


def assert_contacts(basin, expected):
    assert list(basin.contacts.values()) == sorted(basin.contacts.values(), reverse=True)
    assert basin.contacts == pytest.approx(
        {name: share for name, share in expected.items() if share >= 0.05}, abs=0.003
    )


def test_two_sites_and_the_bulk_are_three_states_with_their_residues_and_lifetimes(made, result):
    basins = result.basins()
    ordered = matched(basins, made.labels)
    assert [basin.lifetime for basin in ordered] == pytest.approx(made.lifetimes, rel=0.08)
    assert made.occupancies(made.labels == 0), "the free ligand brushes the surface"
    for basin in ordered[1:]:
        assert_contacts(basin, made.occupancies(basins.labels == basin.number - 1))
        assert set(basin.name.removeprefix("at ").split(", ")) <= basin.contacts.keys()
        assert basin.spread < 0.06, "though its symmetric atoms swap"


def test_the_commands_give_the_same_and_need_no_trajectory_for_contacts(made, tmp_path, capsys):
    (trajectory, top), saved = made.save(tmp_path), str(tmp_path / "poses.h5")
    assert run(["embed", str(trajectory), "--top", str(top), "--ligand", LIGAND, "-o", saved]) == 0
    assert run(["export", saved, "--format", "plumed", "-o", str(tmp_path / "plumed")]) == 1
    assert "smooth force" in capsys.readouterr().err
    trajectory.unlink()
    assert run(["basins", saved, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["basins"]
    assert [(basin["name"] == "unbound", bool(basin["contacts"])) for basin in found].count((False, True)) == 2
    with h5py.File(saved, "r+") as file:
        residues = file["contacts/residues"][:]
        del file["contacts/residues"]
        file["contacts/residues"] = residues + 100
    with pytest.raises(mm.InputError, match="/contacts"):
        mm.load(saved)


def test_explain_names_only_residues_that_are_touched(result):
    basins, explanation = result.basins(), result.explain()
    for (first, second), differences in explanation.between_basins.items():
        touched = basins[first - 1].contacts | basins[second - 1].contacts
        assert differences and all(each.feature.rpartition("-")[2] in touched for each in differences)


def test_structures_have_each_copy_beside_the_receptor_even_in_a_tight_box():
    made = binding(1500, copies=3, box=CUBE * 0.7)
    basins = mm.embed(made.trajectory, ligand=LIGAND).basins()
    for basin in matched(basins, made.labels, 0.95):
        pairs = [(copy, residue) for copy in (64, 65, 66) for residue in range(64)]
        frames = [basins.structure(basin.number), made.trajectory[basin.row]]
        shown, true = (mdtraj.compute_contacts(frame, pairs)[0].reshape(3, 64).min(axis=1) for frame in frames)
        assert frames[0].unitcell_vectors is None
        np.testing.assert_allclose(shown[true < 0.5], true[true < 0.5], atol=1e-4)
        np.testing.assert_allclose(shown, true, atol=0.1)


def test_a_flipped_ligand_is_another_pose_in_the_same_pocket():
    made = binding(2000, flipped=True, box=CUBE)
    _, first, second = matched(mm.embed(made.trajectory, ligand=LIGAND).basins(), made.labels)
    assert first.contacts.keys() & second.contacts.keys() and first.name != second.name


def test_a_peptide_is_a_ligand_and_a_plain_map_says_how():
    made = binding(2000, peptide=True)
    (selection,) = re.findall('--ligand "(.*?)"', " ".join(mm.embed(made.trajectory[:40]).notes))
    basins = mm.embed(made.trajectory, ligand=selection).basins()
    for basin in matched(basins, made.labels)[1:]:
        assert_contacts(basin, made.occupancies(basins.labels == basin.number - 1))


def test_a_plain_map_mentions_a_ligand_only_where_there_is_one(made):
    assert any(f'--ligand "{LIGAND}"' in note for note in mm.embed(made.trajectory[:40]).notes)
    alone = mm.embed(made.trajectory[:40].atom_slice(range(made.ligand[0])))
    assert "ligand" not in " ".join(alone.notes) and alone.basins()[0].contacts is None


@pytest.mark.parametrize(
    ("stays", "remark"), [((1, 0, 0), "nowhere"), ((0, 9, 0), "never leaves"), ((0, 80, 80), "never leaves")]
)
def test_a_ligand_that_never_binds_or_never_leaves(stays, remark):
    made = binding(1500, stays)
    basins = mm.embed(made.trajectory, ligand=LIGAND).basins()
    matched(basins, made.labels)
    assert remark in " ".join(basins.notes)


def test_other_methods_and_new_frames_have_the_same_states(made, result):
    for method in "pca", "sammon":
        matched(mm.embed(made.trajectory, ligand=LIGAND, method=method).basins(), made.labels)
    other = binding(1500, seed=1, box=CUBE)
    projected = matched(result.project(other.trajectory).basins(), other.labels)
    assert [basin.name for basin in projected] == [basin.name for basin in matched(result.basins(), made.labels)]


def test_biased_frames_in_no_order_give_weighted_populations_and_contacts(made):
    order = np.random.default_rng(0).permutation(len(made.labels))[:1200]
    frames, labels = made.trajectory[order], made.labels[order]
    frames.time = np.arange(len(frames))
    weights = np.array([1, 3, 0.5])[labels]
    basins = mm.embed(frames, ligand=LIGAND, bias=2.494 * np.log(weights), temperature=300).basins()
    ordered = matched(basins, labels, 0.98)
    assert [basin.population for basin in ordered] == pytest.approx(
        np.bincount(labels, weights) / weights.sum(), abs=0.01
    )
    assert all(basin.lifetime is None for basin in ordered)
    expected = made.occupancies(order[labels == 1])
    assert ordered[1].contacts == pytest.approx({name: expected[name] for name in ordered[1].contacts}, abs=0.02)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_count_is_met_with_one_unbound_state_at_most(result, count):
    names = [basin.name for basin in result.basins(count=count)]
    assert len(set(names)) == count and names.count("unbound") <= 1


def test_clusters_have_contacts_too(made):
    clusters = mm.cluster(made.trajectory[:600], ligand=LIGAND, count=3)
    for cluster in clusters:
        assert_contacts(cluster, made.occupancies(np.flatnonzero(clusters.labels == cluster.number - 1)))


def test_mistakes_are_named(made, result):
    frames = made.trajectory[:20]
    with pytest.raises(mm.InputError, match="needs the whole ligand"):
        result.project(frames.atom_slice(range(made.ligand[0])))
    for options, cause in [
        ({"ligand": "all"}, "holds no receptor"),
        ({"ligand": "resname ATP"}, '--ligand "resname ATP" matches no atom'),
        ({"ligand": LIGAND, "fit": "name CA"}, "neither --fit"),
    ]:
        with pytest.raises(mm.InputError, match=cause):
            mm.embed(frames, **options)
    distant = mdtraj.compute_contacts(made.trajectory, [(64, residue) for residue in range(64)])[0].min(axis=1) > 1.01
    with pytest.raises(mm.InputError, match="unbound throughout"):
        mm.embed(made.trajectory[distant][:50], ligand=LIGAND)


def test_a_guest_binds_a_host_of_one_residue():
    rng, topology, angles = np.random.default_rng(0), mdtraj.Topology(), np.arange(18) * np.pi / 9
    for name, size in ("HST", 18), ("GST", 2):
        residue = topology.add_residue(name, topology.add_chain())
        for number in range(size):
            topology.add_atom(f"C{number}", mdtraj.element.carbon, residue)
    labels = switching(rng, 1500, 40)
    centres = np.where(labels[:, None], rng.normal(0, 0.02, (1500, 3)), rng.uniform(-1.5, 1.5, (1500, 3)))
    ring = 0.38 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) + rng.normal(0, 0.005, (1500, 18, 3))
    xyz = np.hstack([ring, centres[:, None] + [[0, 0, 0.07], [0, 0, -0.07]]]) % 3
    frames = mdtraj.Trajectory(xyz, topology)
    frames.unitcell_vectors = np.tile(3 * np.eye(3), (1500, 1, 1))
    matched(mm.embed(frames, ligand="resname GST").basins(), labels, 0.97)


def test_sites_that_are_each_visited_for_some_twenty_frames_are_poses():
    made = binding(stays=(500, 40, 25), seed=1)
    assert np.bincount(made.labels)[1:].max() < 25
    matched(mm.embed(made.trajectory, ligand=LIGAND).basins(), made.labels)
