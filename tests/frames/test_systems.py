"""Several systems on one map, new frames on a saved one, and reading a map's frames again."""

import shutil

import mdtraj as md
import numpy as np
import pytest

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.rereading import reopen
from mdmanifold.record import Model, Record


def variant(lab, protein, residues):
    """`residues` lists (index in the protein, name, number, atom names); a None among them starts a new chain."""
    chains, atoms = [[]], []
    for entry in residues:
        if entry is None:
            chains.append([])
            continue
        chains[-1].append(entry[1:])
        atoms += [protein.topology.residue(entry[0]).atom(name).index for name in entry[3]]
    return md.Trajectory(protein.xyz[:, atoms], lab.topology(*chains))


def described(protein):
    return [(r.index, r.name, r.resSeq, [atom.name for atom in r.atoms]) for r in protein.topology.residues]


def record_of(frames):
    origin = frames.origin()
    return Record(np.zeros((len(frames), 2)), origin, frames.source, frames.recipe, Model("pca", "", {}))


def test_a_mutant_renumbered_and_reordered_is_paired_by_identity(lab):
    wild = lab.protein()
    residues = [(index, name, number + 100, atoms[::-1]) for index, name, number, atoms in described(wild)]
    residues[6] = (6, "GLY", 107, ["N", "CA", "C", "O"])
    frames = lab.open([wild, variant(lab, wild, residues)], select="all")
    rows = frames.read(slice(None)).data
    np.testing.assert_array_equal(rows[:12], rows[12:])
    assert rows.shape[1] == 119
    assert "left out 1 that the latter lacks (ALA7.CB)" in frames.notes[1]


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize("features", ["rmsd", "torsions"])
def test_missing_ends_and_loops_are_left_out(lab, renumbered, features):
    whole = lab.protein()
    kept = [residue for residue in described(whole) if residue[0] not in (0, 1, 11, 12, 13)]
    short = variant(lab, whole, [(r[0], r[1], i + 1 if renumbered else r[2], r[3]) for i, r in enumerate(kept)])
    for inputs in ([whole, short], [short, whole]):
        rows = lab.rows(inputs, features=features, select="name CA")
        np.testing.assert_array_equal(rows[:12], rows[12:])
        assert rows.shape[1] == (19 if features == "rmsd" else 34)
    assert "MET1 to ASP2, THR12 to ASN14, which only the latter has" in lab.open([short, whole]).notes[1]


def test_chains_are_paired_in_any_order_and_when_a_file_merges_them(lab):
    dimer = lab.protein(lab.sequence + lab.sequence[::-1][:21])
    first, second = described(dimer)[:24], described(dimer)[24:]
    split, swapped = variant(lab, dimer, [*first, None, *second]), variant(lab, dimer, [*second, None, *first])
    rows = lab.rows([split, swapped, dimer], label=["a", "b", "c"]).reshape(3, 12, 45, 3)
    np.testing.assert_array_equal(rows[1:], [rows[0], rows[0]])


def test_a_mutation_in_one_chain_of_a_homodimer_does_not_swap_the_chains(lab):
    dimer = lab.protein(lab.sequence * 2)
    first, second = described(dimer)[:24], described(dimer)[24:]
    mutated = [(i, "GLY" if i % 24 == 6 else name, number, atoms) for i, name, number, atoms in first + second]
    one, other = ([*first, None, *mutated[24:]], [*mutated[:24], None, *second])
    rows = lab.rows([variant(lab, dimer, one), variant(lab, dimer, other)])
    np.testing.assert_array_equal(rows[:12], rows[12:])


def test_a_few_atoms_that_a_new_system_lacks_have_stand_ins(lab):
    wild = lab.protein(lab.sequence[:8])
    residues = described(wild)
    residues[6] = (6, "GLY", 7, ["N", "CA", "C", "O"])
    mutant = variant(lab, wild, residues)
    with pytest.warns(InputWarning, match=r"lacks 1 of .*ALA7\.CB"):
        frames = lab.open(mutant, lab.open(wild).recipe)
    np.testing.assert_allclose(frames.read(slice(None)).data, wild.xyz, atol=1e-4)
    reread = reopen(record_of(frames), mutant)
    assert reread.structures([3]).n_atoms == 39
    assert reread.frames("distances").space.shape == (39 * 38 // 2,)


def test_apo_and_holo_and_peptides_of_other_residues(lab):
    apo = lab.protein()
    frames = lab.open([apo.stack(lab.ring()), apo], select="name CA or resname LIG")
    assert frames.space.shape == (24, 3)
    assert "LIG900.C1" in frames.notes[1]
    assert lab.open([lab.protein(["ASP"] * 7), lab.protein(["GLU"] * 7)]).space.shape == (35, 3)
    alanines = lab.protein(["ALA"] * 7)
    mutant = variant(lab, alanines, [(i, "SER" if i == 3 else n, k, a) for i, n, k, a in described(alanines)])
    rows = lab.rows([alanines, mutant])
    np.testing.assert_array_equal(rows[:12], rows[12:])


def test_unrelated_proteins_are_refused(lab):
    with pytest.raises(InputError, match="None of the atoms"):
        lab.open([lab.protein(), lab.protein(["GLY", "PRO"] * 12)])


@pytest.mark.parametrize("features", ["rmsd", "xyz", "torsions", "distances", "contacts"])
def test_a_recipe_measures_new_frames_as_the_map_did(lab, features):
    protein = lab.protein()
    frames = lab.open(protein, features=features)
    other = variant(lab, protein, [(i, name, number + 7, atoms[::-1]) for i, name, number, atoms in described(protein)])
    again = lab.open(other[5:], frames.recipe)
    np.testing.assert_allclose(again.read(slice(None)).data, frames.read(slice(5, None)).data, atol=1e-6)
    assert again.space.names == frames.space.names
    with pytest.raises(InputError, match="lacks"):
        lab.open(protein.atom_slice(range(60)), frames.recipe)


@pytest.fixture
def solvated(lab, tmp_path):
    solute = lab.tumbled(lab.protein().stack(lab.ring()))
    water = md.Trajectory(6 * lab.rng.random((12, 30, 3)), lab.topology([("HOH", i, ["O"]) for i in range(30)]))
    system = lab.wrapped(solute.stack(water), (7, 7, 7))
    system.save(str(tmp_path / "run.trr"))
    system[0].save(tmp_path / "top.gro")
    return solute, record_of(lab.open(tmp_path / "run.trr", top=tmp_path / "top.gro", skip=2, stride=2))


def test_structures_are_whole_aligned_and_all_atom(lab, solvated):
    solute, record = solvated
    reread = reopen(record)
    structures, alphas = reread.structures([3, 0]), np.arange(1, 120, 5)
    np.testing.assert_array_equal(structures.topology.select("name CA"), alphas)
    assert structures.n_atoms == 132
    expected = lab.superposed(solute.xyz[[8, 2]], alphas, structures.xyz[1, alphas])
    np.testing.assert_allclose(structures.xyz, expected, atol=1e-4)
    np.testing.assert_array_equal(reread.structures([3]).xyz[0], structures.xyz[0])
    torsions = reread.frames("torsions").read(slice(None)).data
    np.testing.assert_allclose(torsions, lab.rows(solute[2::2], features="torsions"), atol=1e-4)


def test_files_that_moved_grew_or_changed(lab, solvated, tmp_path):
    _, record = solvated
    expected = reopen(record).frames().read(slice(None)).data
    moved = shutil.move(tmp_path / "run.trr", tmp_path / "moved.trr")
    with pytest.raises(InputError, match=r"run\.trr.* has moved.*--trajectory"):
        reopen(record)
    content = moved.read_bytes()
    moved.write_bytes(2 * content)
    np.testing.assert_array_equal(reopen(record, moved).frames().read(slice(None)).data, expected)
    for other in (
        content[:-500] + bytes(4) + content[-496:],
        content[len(content) // 2 :] + content[: len(content) // 2],
        content[: len(content) // 2],
    ):
        (tmp_path / "run.trr").write_bytes(other)
        with pytest.raises(InputError, match="has changed"):
            reopen(record)
    (tmp_path / "top.gro").write_text((tmp_path / "top.gro").read_text().replace("MET", "ALA"))
    with pytest.raises(InputError, match=r"top\.gro has changed"):
        reopen(record, moved)


def test_objects_in_memory_must_be_passed_again(lab):
    protein = lab.protein()
    record = record_of(lab.open(protein))
    assert len(reopen(record, protein).structures([0, 1])) == 2
    with pytest.raises(InputError, match="in memory"):
        reopen(record)
    with pytest.raises(InputError, match="has changed"):
        reopen(record, protein[::-1])
