"""Features against mdtraj and float64 formulas; fits, references and symmetric ligands."""

import mdtraj as md
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.features.measure import superpose


def angle_between(a, b):
    return np.abs(np.angle(np.exp(1j * (a - b))))


def rigid_receptor(lab, n_frames):
    receptor = lab.protein(n_frames=n_frames)
    receptor.xyz = np.tile(receptor.xyz[:1], (n_frames, 1, 1))
    return receptor


@pytest.mark.parametrize("shape", ["general", "planar", "collinear", "two atoms", "one atom"])
def test_superposition_is_as_good_as_float64_kabsch(lab, shape):
    reference = lab.rng.normal(size=({"two atoms": 2, "one atom": 1}.get(shape, 9), 3))
    reference *= {"planar": [1, 1, 0], "collinear": [1, 0, 0]}.get(shape, 1)
    turned = reference @ Rotation.random(random_state=1).as_matrix()
    xyz = np.float32(
        [reference, turned + 100, reference * [1, -1, -1], -reference, lab.rng.normal(size=reference.shape)]
    )
    fit = np.arange(len(reference))
    expected = lab.superposed(xyz, fit, reference)
    superpose(xyz, fit, reference)
    misfits = (np.linalg.norm(frames - reference, axis=(1, 2)) for frames in (xyz, expected))
    np.testing.assert_allclose(*misfits, atol=1e-5)


def test_torsions_equal_mdtrajs_on_broken_frames(lab):
    protein = lab.protein(first=41)
    frames = lab.open(lab.wrapped(protein), features="torsions")
    rows, names = frames.read(slice(None)).data, np.array(frames.space.names)
    assert names[:3].tolist() == ["psi MET41", "phi ASP42", "psi ASP42"]
    np.testing.assert_array_equal(frames.space.periods, 2 * np.pi)
    for kind, compute in (("phi", md.compute_phi), ("psi", md.compute_psi)):
        assert angle_between(rows[:, np.char.startswith(names, kind)], compute(protein)[1]).max() < 1e-4


def test_no_torsion_spans_a_gap_or_two_chains(lab, tmp_path):
    protein = lab.protein(lab.sequence[:8])
    gapped = protein.atom_slice(protein.topology.select("not resid 3 4"))
    for residue in gapped.topology.residues:
        residue.resSeq = residue.index + 1  # so that only the geometry shows the gap
    names = lab.open(gapped, features="torsions").space.names
    assert len(names) == 8
    assert not {"psi LYS3", "phi SER4"} & set(names)
    protein.stack(md.Trajectory(protein.xyz + 1, protein.topology)).save(tmp_path / "two.gro")
    names = lab.open(tmp_path / "two.gro", features="torsions").space.names
    assert len(names) == 28
    assert names[13:15] == ("phi A:VAL8", "psi B:MET1")


def test_side_chains_beads_and_small_molecules_have_torsions(lab, data):
    def zigzag(*residues):
        xyz = lab.protein().xyz[:, [atom for atom in range(120) if atom % 5 in (0, 1, 3)]]
        topology = lab.topology(list(residues))
        return md.Trajectory(xyz[:, : topology.n_atoms], topology)

    asp = zigzag(("ASP", 1, ["N", "CA", "CB", "CG", "OD1", "C"]), ("NME", 2, ["C"]))
    frames = lab.open(asp, features="torsions", side_chains=True)
    assert frames.space.names == ("chi1 ASP1", "chi2 ASP1")
    np.testing.assert_allclose(frames.space.periods, [2 * np.pi, np.pi])
    assert angle_between(2 * frames.read(slice(None)).data[:, 1:], 2 * md.compute_chi2(asp)[1]).max() < 1e-4

    hexane = zigzag(("HEX", 1, [f"C{i}" for i in range(6)]))
    expected = md.compute_dihedrals(hexane, np.arange(3)[:, None] + np.arange(4))
    assert angle_between(lab.rows(hexane, features="torsions"), expected).max() < 1e-4
    assert lab.open(data / "folding/native.pdb", features="torsions").space.shape == (59,)
    with pytest.raises(InputError, match="no torsion"):
        lab.open(zigzag(("PRP", 1, ["C1", "C2", "C3"])), features="torsions")


def test_distances_and_contacts_follow_their_formulas(lab):
    protein = lab.protein()
    wrapped, expected = lab.wrapped(protein, (5, 5, 5)), np.array([pdist(f) for f in protein.xyz[:, 1::5]])
    np.testing.assert_allclose(lab.rows(wrapped, features="distances"), expected, atol=1e-5)
    apart = pdist(np.arange(24)[:, None]) >= 3
    for option, scale in ((None, 0.8), (0.6, 0.6)):
        contacts = lab.rows(wrapped, features="contacts", contact_distance=option)
        np.testing.assert_allclose(contacts, 1 / (1 + (expected[:, apart] / scale) ** 6), atol=1e-5)
    assert lab.open(protein, features="contacts").space.names[0] == "contact MET1.CA-HIS4.CA"


def test_of_many_possible_contacts_those_that_form_are_kept(lab):
    protein = lab.protein(lab.sequence * 2)
    frames = lab.open(protein, select="all", features="contacts")
    closest = np.min([squareform(pdist(frame)) for frame in protein.xyz], axis=0)
    forming = {(a, b) for a, b in np.argwhere(closest < 0.6).tolist() if b // 5 - a // 5 >= 3}
    assert forming <= set(map(tuple, frames.measure.tuples.tolist()))
    assert frames.space.shape[0] < 6000


def test_too_many_distances_are_refused_with_the_way_out(lab):
    with pytest.raises(InputError, match=r"1,036,080 distances.* GB .*--select"):
        lab.open(lab.protein(lab.sequence * 12, n_frames=2), select="all", features="distances")


@pytest.mark.parametrize(
    "options", [{"features": kind} for kind in ("xyz", "torsions", "distances", "contacts")] + [{"fit": "resid < 9"}]
)
def test_turning_every_frame_changes_no_feature(lab, options):
    protein = lab.protein()
    np.testing.assert_allclose(lab.rows(lab.tumbled(protein), **options), lab.rows(protein, **options), atol=1e-4)


def test_fit_on_one_selection_and_measure_another(lab, tmp_path):
    protein = lab.tumbled(lab.protein())
    fit, measured = protein.topology.select("name CA and resid < 12"), protein.topology.select("resid 20")
    options = {"fit": "name CA and resid < 12", "select": "resid 20"}
    moved = lab.superposed(protein.xyz, fit, protein.xyz[0, fit])[:, measured].reshape(12, -1)
    np.testing.assert_allclose(pdist(lab.rows(protein, **options)), pdist(moved) / np.sqrt(5), atol=1e-5)

    protein[7].atom_slice(fit).save(tmp_path / "reference.pdb")  # of other atoms than the trajectory
    moved = lab.superposed(protein.xyz, fit, protein.xyz[7, fit])[:, measured].reshape(12, -1)
    found = lab.rows(protein, reference=tmp_path / "reference.pdb", features="xyz", **options)
    np.testing.assert_allclose(found, moved, atol=1e-3)
    with pytest.raises(InputError, match=r"reference\.pdb lacks 12 atoms"):
        lab.open(protein, reference=tmp_path / "reference.pdb", fit="name CA")


def test_a_ligand_moved_in_a_fixed_receptor(lab):
    ligand = lab.ring(2)
    ligand.xyz[1] += [0, 0.3, 0.4]
    system = lab.wrapped(lab.tumbled(rigid_receptor(lab, 2).stack(ligand)), (8, 8, 8))
    assert pdist(lab.rows(system, select="resname LIG", fit="protein")) == pytest.approx(0.5, abs=1e-4)
    assert lab.open(system, select="resname LIG", fit="name CA", features="distances").space.shape == (12 * 24,)


@pytest.mark.parametrize("select", ["resname LIG", "resname LIG and not element H"])
def test_a_flipped_ring_is_one_pose_wherever_the_first_frame_had_it(lab, select):
    ring = lab.ring(41, at=(0, 0, 0))
    tilt = np.r_[0, np.pi / 2 + lab.rng.normal(0, 0.05, 20)]  # a quarter turn from the first: either labelling fits it
    turns = Rotation.from_euler("x", np.r_[tilt, tilt[1:] + np.pi][:, None]).as_matrix()
    ring.xyz = np.einsum("fij,faj->fai", turns, ring.xyz) + 1
    frames = lab.open(lab.tumbled(rigid_receptor(lab, 41).stack(ring)), select=select, fit="protein")
    rows = frames.read(slice(None)).data
    np.testing.assert_allclose(rows[1:21], rows[21:], atol=1e-4)
    assert pdist(rows[1:]).max() < 0.04 < 0.1 < np.linalg.norm(rows[0] - rows[1])
    assert "symmetry-equivalent" in frames.notes[-1]


def test_a_turned_trifluoromethyl_is_one_pose_and_unlike_atoms_keep_their_places(lab):
    def distance_after_a_third_turn(names):
        turns = 2 * np.pi / 3 * np.array([[0, 1, 2], [1, 2, 0]])
        ends = np.stack([0.125 * np.cos(turns), 0.125 * np.sin(turns), np.full((2, 3), 0.045)], axis=2)
        xyz = np.concatenate([np.tile([[0, 0, -0.14], [0, 0, 0]], (2, 1, 1)), ends], axis=1) + 1
        ligand = md.Trajectory(xyz, lab.topology([("LIG", 1, ["O1", "C1", *names])]))
        return pdist(lab.rows(rigid_receptor(lab, 2).stack(ligand), select="resname LIG", fit="protein"))[0]

    assert distance_after_a_third_turn(["F1", "F2", "F3"]) < 1e-5
    assert distance_after_a_third_turn(["F1", "N1", "S1"]) > 0.1


def test_options_without_effect_are_pointed_out(lab):
    with pytest.warns(InputWarning, match="--side-chains has no effect"):
        lab.open(lab.protein(), side_chains=True)
