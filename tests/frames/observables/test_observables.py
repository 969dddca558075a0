import mdtraj as md
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from MDAnalysisTests.datafiles import GRO, XTC

import mdmanifold as mm
from mdmanifold.errors import InputError
from mdmanifold.frames.observables import formulas
from mdmanifold.frames.observables.labels import split_labels


@pytest.fixture(scope="module")
def kinase(tmp_path_factory):
    """A map of adenylate kinase, broken across a triclinic box; and the same frames as mdtraj makes them whole."""
    raw, folder = md.load(XTC, top=GRO), tmp_path_factory.mktemp("kinase")
    raw = raw.atom_slice(raw.topology.select("protein"))
    raw.save(str(folder / "raw.xtc"))
    raw[0].save(str(folder / "raw.gro"))
    whole = raw.make_molecules_whole()
    assert np.abs(md.compute_rg(raw) - md.compute_rg(whole)).min() > 0.01
    return mm.embed(folder / "raw.xtc", top=folder / "raw.gro", method="pca"), whole


def only(trajectory, selection):
    return trajectory.atom_slice(trajectory.topology.select(selection))


def best_hummer_q(trajectory, native, selection, reach, stretch):
    atoms = native.topology.select(selection)
    residues = np.array([native.topology.atom(atom).residue.index for atom in atoms])
    pairs = atoms[np.argwhere(residues[:, None] + 3 < residues)]
    lengths = md.compute_distances(native, pairs, periodic=False)[0]
    now = md.compute_distances(trajectory, pairs[lengths < reach], periodic=False).astype(float)
    return np.mean(1 / (1 + np.exp(50 * (now - stretch * lengths[lengths < reach]))), axis=1)


def test_rmsd_and_rg_of_broken_frames_are_mdtrajs_of_whole_ones(kinase):
    result, whole = kinase
    for select, atoms in (None, only(whole, "name CA")), ("protein", whole[:]):
        assert result.feature("rg", select=select) == pytest.approx(md.compute_rg(atoms), abs=1e-5)
        assert result.feature("RMSD", select=select)[1:] == pytest.approx(md.rmsd(atoms, atoms, 0)[1:], abs=1e-4)
    assert result.feature("rmsd")[0] < 1e-5
    assert result.feature("rg", [7, 2, 7]) == pytest.approx(result.feature("rg")[[7, 2, 7]])


def test_q_helix_and_sheet_are_mdtrajs(kinase):
    result, whole = kinase
    expected = best_hummer_q(whole, whole[4], "not element H", 0.45, 1.8)
    assert result.feature("q", reference=whole[4]) == pytest.approx(expected, abs=1e-3)
    for name, code in ("helix", "H"), ("sheet", "E"):
        assert result.feature(name) == pytest.approx((md.compute_dssp(whole) == code).mean(axis=1))


def test_any_distance_or_torsion(kinase):
    result, whole = kinase
    atoms = [
        whole.topology.select(f"resSeq {n} and name {name}")[0]
        for n, name in [(1, "CA"), (40, "NZ"), (150, "CA"), (214, "N")]
    ]
    distance = md.compute_distances(whole, [atoms[:2]], periodic=False)[:, 0]
    assert result.feature("distance met1 - LYS40.NZ") == pytest.approx(distance, abs=1e-5)
    torsion = np.degrees(md.compute_dihedrals(whole, [atoms], periodic=False)[:, 0])
    assert result.feature("torsion MET1-LYS40.NZ-GLY150-GLY214.N") == pytest.approx(torsion, abs=0.01)


def test_a_reference_that_lacks_a_loop_is_compared_by_the_rest(kinase, tmp_path):
    result, whole = kinase
    kept = "not element H and not (resSeq 120 to 130)"
    only(whole[3], kept).save(str(tmp_path / "crystal.pdb"))
    shared = only(whole, f"name CA and {kept}")
    assert result.feature("rmsd", reference=tmp_path / "crystal.pdb") == pytest.approx(
        md.rmsd(shared, shared, 3), abs=2e-3
    )
    with pytest.raises(InputError, match="lacks most"):
        result.feature("rmsd", reference=only(whole[3], "resSeq 1 to 20"))


def test_a_fitted_map_measures_its_atoms_after_that_fit(kinase):
    atoms = only(kinase[1], "name CA")
    result = mm.embed(atoms, select="resid 120 to 150", fit="resid 0 to 30", method="pca")
    moved = atoms[:].superpose(atoms, 0, np.arange(31)).xyz[:, 120:151]
    assert result.feature("rmsd") == pytest.approx(
        np.sqrt(((moved - moved[0]) ** 2).sum(axis=2).mean(axis=1)), abs=1e-4
    )


def test_systems_are_measured_by_the_atoms_that_they_share(kinase):
    atoms = only(kinase[1], "name CA")
    shorter = only(atoms[::-1], "resid 5 to 213")
    result = mm.embed([atoms, shorter], label=["full", "cut"], method="pca")
    expected = md.compute_rg(shorter)
    assert result.feature("rg") == pytest.approx(np.append(expected[::-1], expected), abs=1e-5)
    with pytest.raises(InputError, match=r"MET1.CA, which not every system has"):
        result.feature("distance MET1-GLY214")


def test_beads_have_a_q_and_the_map_remembers_its_reference(data, tmp_path, monkeypatch):
    monkeypatch.chdir(data / "folding")
    result = mm.embed("folding.xtc", top="native.pdb", reference="native.pdb", stride=50, method="pca")
    frames, native = md.load("folding.xtc", top="native.pdb")[::50], md.load("native.pdb")
    monkeypatch.chdir(tmp_path)
    assert result.feature("q") == pytest.approx(best_hummer_q(frames, native, "all", 0.8, 1.2), abs=1e-5)
    assert result.feature("rmsd") == pytest.approx(md.rmsd(frames, native), abs=1e-4)
    with pytest.raises(InputError, match="N, CA, C and O"):
        result.feature("helix")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("distance MET1-ALA999", "no residue 'ALA999'.*MET1 to GLY214"),
        ("distance MET1.XX-GLY214", "atoms of MET1 are N, "),
        ("distance MET1-MET1.CA", "twice"),
        ("radius", "no feature 'radius'.*rmsd, rg"),
    ],
)
def test_a_wrong_name_is_explained(kinase, name, message):
    with pytest.raises(InputError, match=message):
        kinase[0].feature(name)


def test_rg_keeps_its_digits_far_from_the_origin():
    xyz = np.random.default_rng(0).normal(500, 1, (5, 3000, 3)).astype(np.float32)
    exact = np.sqrt(xyz.astype(float).var(axis=1).sum(axis=1))
    assert formulas.radius_of_gyration(xyz) == pytest.approx(exact, rel=1e-5)


@given(
    st.lists(
        st.from_regex(r"([A-C]:)?[A-Z]{2,3}-?[0-9]{1,3}(\.[A-Z]{1,2}[0-9]?'?)?", fullmatch=True), min_size=1, max_size=4
    )
)
def test_labels_come_apart_as_they_were_joined(labels):
    assert split_labels("-".join(labels)) == split_labels(" - ".join(labels)) == labels


@pytest.mark.parametrize("n_atoms", [2, 3, 50])
def test_rmsd_is_kabschs_also_of_mirror_images_and_copies(n_atoms):
    xyz = np.random.default_rng(0).normal(3, 1, (6, n_atoms, 3)).astype(np.float32)
    xyz[1], atoms = xyz[0] * [-1, 1, 1], np.arange(n_atoms)
    centred = xyz - xyz.mean(axis=1, keepdims=True, dtype=float)
    left, singular, right = np.linalg.svd(centred.transpose(0, 2, 1) @ centred[0])
    singular[:, 2] *= np.linalg.det(left @ right)
    squares = (centred**2 + centred[0] ** 2).sum(axis=(1, 2)) - 2 * singular.sum(axis=1)
    assert formulas.rmsd(xyz, xyz[0], atoms, atoms) == pytest.approx(np.sqrt(squares.clip(0) / n_atoms), abs=1e-5)
