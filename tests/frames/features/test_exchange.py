"""Identical chains that exchange roles give one state, and chains that keep their roles are left alone."""

import mdtraj as md
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mdmanifold as mm
from mdmanifold.frames.inputs import read_topology


def oligomer(lab, bends, noise=0.005):
    """A ring of helices. `bends` (frames, chains) holds how far each is bent, in radians."""
    helix = lab.protein(n_frames=1)
    straight, (n_frames, n_chains) = helix.xyz[0] - helix.xyz[0, 81], np.shape(bends)
    xyz = np.tile(straight, (n_frames, n_chains, 1, 1))
    for chain, bend in enumerate(np.transpose(bends)):
        hinge = Rotation.from_rotvec(np.outer(bend, straight[83] / np.linalg.norm(straight[83]))).as_matrix()
        xyz[:, chain, 84:] = np.einsum("fij,aj->fai", hinge, straight[84:])
        turn = Rotation.from_rotvec([0, 0, 2 * np.pi * chain / n_chains]).as_matrix()
        xyz[:, chain] = (xyz[:, chain] + [1.5 * n_chains, 0, 0]) @ turn.T
    residues = [(r.name, r.resSeq, [a.name for a in r.atoms]) for r in helix.top.residues]
    xyz = xyz.reshape(n_frames, -1, 3)
    return lab.tumbled(md.Trajectory(xyz + lab.rng.normal(0, noise, xyz.shape), lab.topology(*[residues] * n_chains)))


def gap(rows, states):
    """Between the states' means, in units of the scatter within a state."""
    groups = [rows[states == state].reshape(np.count_nonzero(states == state), -1) for state in np.unique(states)]
    return max(np.linalg.norm(g.mean(axis=0) - groups[0].mean(axis=0)) for g in groups) / np.linalg.norm(
        groups[0].std(axis=0)
    )


@pytest.mark.parametrize(
    ("n_chains", "features"), [(2, "torsions"), (2, "distances"), (2, "xyz"), (3, "distances"), (6, "torsions")]
)
def test_one_bent_chain_is_one_state_whichever_it_is(lab, n_chains, features):
    bent = np.arange(120) // 10 % n_chains
    run = oligomer(lab, np.eye(n_chains)[bent])
    assert gap(lab.rows(run, features=features), bent) < 0.5


def test_a_slight_bend_is_seen_through_noise(lab):
    assert "exchange roles" in lab.open(oligomer(lab, 0.25 * np.eye(2)[np.arange(200) % 2], noise=0.03)).notes[-1]


def test_states_that_differ_stay_apart(lab):
    bends = lab.rng.integers(0, 2, (200, 2))
    rows, count = lab.rows(oligomer(lab, bends), features="distances"), bends.sum(axis=1)
    assert gap(rows[count == 1], bends[count == 1, 0]) < 0.5
    assert min(gap(rows[count != left_out], count[count != left_out]) for left_out in range(3)) > 5


@pytest.mark.parametrize("both_unfold", [True, False])
def test_chains_that_unfold_in_turn(lab, data, both_unfold):
    native = md.load(data / "folding/native.pdb")
    run = md.load(data / "folding/folding.xtc", top=native, stride=10).superpose(native)
    rmsd = md.rmsd(run, native)
    unfolded = (lab.rng.random((2, 400)) < 0.5) & [[True], [both_unfold]]
    frames = np.where(unfolded, *(lab.rng.choice(np.flatnonzero(is_), (2, 400)) for is_ in (rmsd > 0.9, rmsd < 0.3)))
    first, second = run.xyz[frames] - native.xyz[0].mean(axis=0) + [1.6, 0, 0]
    dimer = md.Trajectory(np.hstack([first, second * [-1, -1, 1]]), native.top.join(native.top))
    rows = lab.rows(dimer)
    first_is_unfolded = md.rmsd(md.Trajectory(rows[unfolded.sum(axis=0) == 1, :62], native.top), native) > 0.6
    assert abs(first_is_unfolded.mean() - 0.5) > 0.47
    assert np.array_equal(rows, dimer.xyz) != both_unfold


@pytest.mark.parametrize("motion", ["noise", "one chain switches", "both switch together", "sway", "drift"])
def test_chains_that_keep_their_roles_keep_their_names(lab, motion):
    switch = lab.rng.integers(0, 2, 200)
    bends = {
        "noise": np.zeros((200, 2)),
        "one chain switches": np.c_[switch, 0 * switch],
        "both switch together": np.c_[switch, switch],
        "sway": lab.rng.normal(0, 0.3, (200, 2)),
        "drift": np.linspace([0, 0], [1, -0.5], 200),
    }[motion]
    run = oligomer(lab, bends)
    np.testing.assert_array_equal(lab.rows(run), run.xyz[:, 1::5])


def test_a_ligand_that_visits_both_chains_gives_them_no_roles(lab):
    dimer, ligand = oligomer(lab, np.zeros((100, 2))), lab.ring(100, at=(0, 0, 0))
    ligand.xyz += dimer.xyz[np.arange(100), 120 * (np.arange(100) % 2), None] + 0.3
    run = dimer.stack(ligand)
    np.testing.assert_array_equal(lab.rows(run, select="all"), run.xyz)


def test_chains_that_the_user_tells_apart_keep_their_names(lab):
    bent = np.arange(60) % 2
    assert gap(lab.rows(oligomer(lab, np.eye(2)[bent]), fit="chainid 0 and name CA"), bent) > 5


def test_whole_chains_follow_the_atoms_of_the_map(lab):
    bent = np.arange(40) % 2
    run = oligomer(lab, np.eye(2)[bent])
    frames, xyz = lab.open(run), run.xyz.copy()
    frames.whole.exchange.relabel_chains(xyz, np.arange(240), np.arange(1, 240, 5), read_topology(run))
    np.testing.assert_array_equal(xyz[::2], run.xyz[::2])
    np.testing.assert_array_equal(xyz[1::2], np.roll(run.xyz[1::2], 120, axis=1))


def test_a_saved_map_names_new_chains_in_the_same_way(lab, tmp_path):
    bent = np.arange(80) % 2
    run = oligomer(lab, np.eye(2)[bent] * lab.rng.normal(1, 0.05, (80, 1)))
    result = mm.embed(run, method="pca", features="distances")
    result.save(tmp_path / "map.h5")
    np.testing.assert_allclose(mm.load(tmp_path / "map.h5").project(run[1::2]).cv, result.cv[1::2], atol=1e-3)
