"""A box is used where it mends molecules, and nowhere else."""

import itertools

import mdtraj as md
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mdmanifold.errors import InputError
from mdmanifold.frames.periodic.probe import cells_of
from mdmanifold.frames.readers.reader import box_vectors
from mdmanifold.kernels import periodic

EDGE = 7.0


@pytest.fixture
def complex_(lab):
    """A receptor at the origin, whose ligand is bound at first and then anywhere in the nearest cell."""
    receptor = lab.protein(lab.sequence[:10], n_frames=120)
    receptor.xyz -= receptor.xyz.mean(axis=1, keepdims=True)
    ligand, places = lab.ring(120, at=(0, 0, 0)), lab.rng.uniform(-EDGE / 2, EDGE / 2, (120, 3))
    places[np.sort(np.abs(places), axis=1)[:, -1] > 0.45 * EDGE] *= 0.9  # so that the nearest image is clear
    places[:30] = receptor.xyz[:30, 0] + 0.4
    ligand.xyz += places[:, None].astype(np.float32)
    return receptor.stack(ligand)


@pytest.mark.parametrize("centre", [0, EDGE / 2])
def test_fitted_frames_keep_their_distances(lab, complex_, centre):
    turns = Rotation.random(120, rng=0).as_matrix()
    complex_.xyz[:, 50:] = np.einsum("fij,faj->fai", turns, complex_.xyz[:, 50:])
    complex_.xyz += centre
    assert np.abs(complex_.xyz - centre).max() > 0.55 * EDGE
    frames = lab.open(lab.boxed(complex_, (EDGE,) * 3), select="all")
    np.testing.assert_array_equal(frames.read(slice(None)).data, complex_.xyz)
    assert "were fitted" in frames.notes[-1]

    raw = lab.wrapped(complex_[:30], (EDGE,) * 3)
    mixed = lab.rows([lab.boxed(complex_, (EDGE,) * 3), raw], select="all", label=["a", "b"])
    lab.assert_same_shape(mixed, np.concatenate([complex_.xyz, complex_.xyz[:30]]))
    parts = [lab.boxed(complex_[start::12], (EDGE,) * 3) for start in range(12)]
    np.testing.assert_array_equal(lab.rows(parts, select="all"), np.concatenate([part.xyz for part in parts]))


@pytest.mark.parametrize("output", ["wrapped", "unwrapped", "bound in another image"])
def test_a_restrained_receptor_is_not_taken_for_a_fitted_one(lab, complex_, output):
    complex_.xyz += 1.2
    raw = lab.boxed(complex_, (EDGE,) * 3)
    if output == "wrapped":
        raw.xyz[:, 50:] -= EDGE * np.floor(raw.xyz[:, 50:51] / EDGE)
    elif output == "unwrapped":
        raw.xyz[:, 50:] += EDGE * lab.rng.integers(-1, 2, (120, 1, 3))
    else:
        raw.xyz[[3, 4, 20], 50:, 0] -= EDGE
    lab.assert_same_shape(lab.rows(raw, select="all"), complex_.xyz)


@pytest.mark.parametrize("atoms", [range(240), range(1, 240, 5)])
def test_a_box_in_which_molecules_would_overlap_is_ignored(lab, atoms):
    chain = lab.protein()
    dimer = lab.tumbled(chain.stack(md.Trajectory(chain.xyz + np.float32([0, 0, 1.4]), chain.top)).atom_slice(atoms))
    frames = lab.open(lab.boxed(dimer, (1.6, 1.6, 1.6)), select="all")
    np.testing.assert_array_equal(frames.read(slice(None)).data, dimer.xyz)
    assert "1.6 x 1.6 x 1.6 nm is too small" in frames.whole.notes[0]


@pytest.mark.parametrize("atoms", [range(120), range(1, 120, 5)])
@pytest.mark.parametrize("fault", ["stale", "turned"])
def test_a_box_that_rejoins_bonds_with_wrong_lengths_is_refused(lab, atoms, fault):
    protein = lab.tumbled(lab.protein(n_frames=30)).atom_slice(atoms)
    wrapped = lab.wrapped(protein, (5, 5, 5))
    lab.assert_same_shape(lab.rows(wrapped, select="all"), protein.xyz)
    if fault == "stale":
        wrapped.unitcell_lengths += 0.2
    else:
        wrapped.xyz = wrapped.xyz @ Rotation.from_rotvec([0.04, 0.04, 0.04]).as_matrix()
    with pytest.raises(InputError, match="rejoins their bonds with wrong lengths"):
        lab.open(wrapped)


def test_a_few_broken_frames_without_a_box_are_refused(lab):
    protein = lab.protein(n_frames=200)
    protein.xyz[5::10, 60:, 0] += 4
    with pytest.raises(InputError, match=r"broken in frame \d*5 of"):
        lab.rows(protein)


def test_beads_without_a_box_may_stretch_but_not_jump(lab):
    beads = lab.protein(n_frames=50).atom_slice(range(1, 120, 5))
    beads.xyz[7, 12:, 0] += 1.5
    np.testing.assert_array_equal(lab.rows(beads), beads.xyz)
    beads.xyz[7, 12:, 0] += 1.5
    with pytest.raises(InputError, match="broken in frame 7 of"):
        lab.rows(beads)


@pytest.mark.parametrize("residues", [1, 2])
def test_two_atoms_in_a_skewed_cell_are_as_near_as_brute_force_finds(lab, residues):
    lengths, angles = np.array([[2, 2, 2]]), np.array([[46.8, 34.4, 78.7]])
    box = box_vectors(lengths, angles)[0]
    atoms = [("MOL", 1, ["C1", "C2"])] if residues == 1 else [("MOL", 1, ["C1"]), ("MOL", 2, ["C1"])]
    pair = md.Trajectory(lab.rng.random((1000, 2, 3)) @ box, lab.topology(atoms))
    images = np.array(list(itertools.product(range(-3, 4), repeat=3))) @ box
    expected = np.linalg.norm((pair.xyz[:, 0] - pair.xyz[:, 1])[:, None] + images, axis=2).min(axis=1)
    found = lab.rows(lab.boxed(pair, lengths[0], angles[0]), select="all", features="distances")
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)


def test_clashes_are_those_that_brute_force_counts(lab):
    box = box_vectors(np.array([[2, 2.2, 2.4]]), np.array([[60, 60, 90]]))
    xyz, counts = lab.rng.uniform(0, 2.5, (1, 80, 3)).astype(np.float32), np.zeros((1, 2), np.int64)
    periodic.count_clashes(xyz, cells_of(box), 0.4, counts)
    first, second = np.triu_indices(80, 1)
    images = np.array(list(itertools.product(range(-3, 4), repeat=3))) @ box[0].astype(float)
    close = (np.linalg.norm((xyz[0, first] - xyz[0, second])[:, None] + images, axis=2) < 0.4).sum(axis=0)
    assert counts[0].tolist() == [close[171], close.sum() - close[171]]
