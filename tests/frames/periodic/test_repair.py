"""Molecules broken across the periodic box give the rows of whole ones."""

import itertools

import mdtraj as md
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmanifold.errors import InputError
from mdmanifold.frames.periodic.probe import Sample, cells_of
from mdmanifold.frames.readers.reader import box_vectors

CELLS = [(90, 90, 90), (60, 60, 90), (109.47, 109.47, 109.47)]


def beside(trajectory, shift):
    return md.Trajectory(trajectory.xyz + np.float32(shift), trajectory.topology)


@given(st.sampled_from([*CELLS, (46.8, 34.4, 78.7), (20, 25, 30), (150, 80, 95)]), st.integers(0, 999))
def test_nearest_images_are_those_that_brute_force_finds(angles, seed):
    rng = np.random.default_rng(seed)
    box = box_vectors(np.array([[2, 2, 2] if seed % 2 else rng.uniform(1.5, 4, 3)]), np.array([angles]))
    xyz = (rng.random((1, 40, 3)) @ box[0]).astype(np.float32)
    found = Sample(xyz, cells_of(box)).lengths(np.arange(20), np.arange(20, 40))[0]
    images = np.array(list(itertools.product(range(-7, 8), repeat=3))) @ box[0]
    expected = np.linalg.norm((xyz[0, :20] - xyz[0, 20:])[:, None] + images, axis=2).min(axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_raw_output_equals_mdtrajs_repair(lab, data):
    raw = md.load(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro")
    whole = raw.make_molecules_whole().xyz
    chunk = lab.open(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", select="all").read(slice(None))
    lab.assert_same_shape(chunk.data, whole)
    assert chunk.repaired == np.count_nonzero(np.ptp(whole - raw.xyz, axis=1).max(axis=1) > 1)


@pytest.mark.parametrize("angles", CELLS)
@pytest.mark.parametrize("select", ["name CA", "name CA CB", "resid 0 23", "all"])
def test_a_protein_wider_than_half_its_box_is_made_whole_and_not_folded(lab, angles, select):
    protein = lab.tumbled(lab.protein())
    expected = protein.xyz[:, protein.topology.select(select)]
    assert np.linalg.norm(expected[:, 0] - expected[:, -1], axis=1).min() > 2.5
    lab.assert_same_shape(lab.rows(lab.wrapped(protein, (5, 5, 5), angles), select=select), expected)
    chunk = lab.open(lab.boxed(protein, (5, 5, 5), angles), select=select).read(slice(None))
    np.testing.assert_array_equal(chunk.data, expected)
    assert chunk.repaired == 0


def test_a_molecule_in_a_strongly_skewed_cell(lab):
    peptide = lab.tumbled(lab.protein(lab.sequence[:3], n_frames=50))
    lab.assert_same_shape(lab.rows(lab.wrapped(peptide, (2, 2, 2), (46.8, 34.4, 78.7))), peptide.xyz)


@pytest.mark.parametrize(("residue", "atom"), [("ALA", "CA"), ("ALA", "BB"), ("RA", "P"), ("XYZ", "B1")])
def test_beads_without_bonds(lab, data, residue, atom):
    xyz = md.load(data / "folding/folding.xtc", top=data / "folding/native.pdb", stride=200).xyz
    beads = md.Trajectory(xyz, lab.topology([(residue, number, [atom]) for number in range(62)]))
    lab.assert_same_shape(lab.rows(lab.wrapped(beads, (8, 8, 8), CELLS[1])), xyz)


@pytest.mark.parametrize("angles", CELLS)
def test_a_dimer_and_its_ligand_come_into_one_image(lab, tmp_path, angles):
    chain = lab.protein(n_frames=40)
    joined = lab.tumbled(chain.stack(beside(chain, (0, 0, 1.0))).stack(lab.ring(40, at=chain.xyz[0, -1] - (0, 0, 0.7))))
    wrapped = lab.wrapped(joined, (6.5, 6.5, 6.5), angles)
    wrapped[0].save(tmp_path / "one_chain.gro")  # in which mdtraj would bond the two chains
    lab.assert_same_shape(lab.rows(wrapped, top=tmp_path / "one_chain.gro", select="all"), joined.xyz)

    moved = lab.boxed(joined, (6.5, 6.5, 6.5), angles)
    moved.xyz[[1, 7], 120:240] += moved.unitcell_vectors[0, 2]
    moved.xyz[[7, 9], 240:] -= moved.unitcell_vectors[0, 0]
    chunk = lab.open(moved, select="all").read(slice(None))
    lab.assert_same_shape(chunk.data, joined.xyz)
    assert chunk.repaired == 3


def test_a_dimer_is_not_split_by_a_closer_contact_across_the_box(lab):
    rod = np.outer(np.arange(20), [0.38, 0, 0])
    second = rod + np.array([0, 0.6, 0])
    second[-2:, 1] += [0.3, 0.6]  # its tail comes within 0.35 nm of the first rod's image, and only in a small box
    second = np.vstack([second, second[-1] + np.outer(np.arange(1, 4), [0, 0.38, 0])])
    chains = ([("ALA", number, ["CA"]) for number in range(len(beads))] for beads in (rod, second))
    dimer = md.Trajectory(np.tile(np.vstack([rod, second]), (5, 1, 1)), lab.topology(*chains))
    lab.assert_same_shape(lab.rows(lab.wrapped(dimer, (10, 2.69, 5))), dimer.xyz)


def test_a_ligand_that_visits_the_far_end_of_a_long_receptor(lab):
    receptor = lab.protein(n_frames=100)
    receptor.xyz = np.tile(receptor.xyz[:1], (100, 1, 1))
    axis = receptor.xyz[0, -1] - receptor.xyz[0, 0]
    ligand = lab.ring(100, at=receptor.xyz[0, 0] - 0.15 * axis)
    ligand.xyz[[3, 4]] += 1.3 * axis  # between the probed frames
    joined = receptor.stack(ligand)
    lab.assert_same_shape(lab.rows(lab.wrapped(joined, (6.5, 6.5, 6.5)), select="all"), joined.xyz)


@pytest.mark.parametrize("lengths", [(0.53, 0.76, 0.31), (0.1, 0.1, 0.1)])
def test_a_meaningless_box_is_ignored_and_reported(lab, lengths):
    chain = lab.protein(lab.sequence[:3])
    dimer = chain.stack(beside(chain, (0, 0, 1.0)))
    frames = lab.open(lab.boxed(dimer, lengths))
    np.testing.assert_array_equal(frames.read(slice(None)).data, dimer.xyz)
    assert "Ignored the box" in frames.notes[-1]


@pytest.mark.parametrize("length", [0, np.nan])
def test_a_box_without_volume_is_no_box(lab, length):
    peptide = lab.protein(lab.sequence[:3])
    np.testing.assert_array_equal(lab.rows(lab.boxed(peptide, (length,) * 3)), peptide.xyz)


def test_broken_molecules_without_a_box_do_not_pass_in_silence(lab):
    protein = lab.protein()
    with pytest.raises(InputError, match="Molecules are broken"):
        lab.open(md.Trajectory(lab.wrapped(protein, (4, 4, 4)).xyz, protein.topology))
    protein.xyz[5, 60:] += 4
    with pytest.raises(InputError, match="frame 5 "):
        lab.rows(protein)


def test_only_the_atoms_needed_are_read(lab):
    water = md.Trajectory(6 * lab.rng.random((12, 300, 3)), lab.topology([("HOH", i, ["O"]) for i in range(300)]))
    frames = lab.open(lab.wrapped(lab.protein().stack(water)))
    assert len(frames.whole.repairs[0].carried) <= 25
