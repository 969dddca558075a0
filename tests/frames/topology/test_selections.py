"""Default atoms, the selection language and index groups."""

import mdtraj as md
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.inputs import read_topology
from mdmanifold.frames.topology.expressions import select


def taken(lab, trajectory, **options):
    return lab.open(trajectory, **options).recipe.identity.labels


def with_residues(lab, trajectory, residues):
    """More residues, scattered about."""
    xyz = [6 * lab.rng.random((len(trajectory), 1, 3)) + np.outer(range(len(r[2])), [0.1, 0, 0]) for r in residues]
    return trajectory.stack(md.Trajectory(np.concatenate(xyz, axis=1), lab.topology(residues)))


def test_a_peptide_takes_backbone_c_betas_and_caps(lab, data):
    labels = taken(lab, data / "ala2/run2.xtc", top=data / "ala2/ala2.gro")
    assert " ".join(labels) == "ACE1.CH3 ACE1.C ACE1.O ALA2.N ALA2.CA ALA2.CB ALA2.C ALA2.O NME3.N NME3.C"


@pytest.mark.parametrize("text", [None, "name CA", "protein and name CA"])
def test_variants_and_calcium_give_the_same_c_alphas(lab, tmp_path, text):
    variants = ["NMET", "ASH", "LYN", "HISE", "CYX", *lab.sequence[5:]]
    others = [("CA", 30, ["CA"]), ("CAL", 31, ["CAL"]), ("SOL", 32, ["OW", "HW1", "HW2"]), ("NA", 33, ["NA"])]
    with_residues(lab, lab.protein(variants), others).save(tmp_path / "variants.gro")
    assert taken(lab, tmp_path / "variants.gro", select=text) == taken(lab, lab.protein())
    assert len(taken(lab, lab.protein())) == 24


def test_a_ligand_that_looks_like_a_residue_is_not_protein(lab):
    system = with_residues(lab, lab.protein(), [("SAH", 300, ["N", "CA", "C"]), ("ATP", 301, ["C1'", "C3'", "C4'"])])
    assert len(taken(lab, system)) == len(taken(lab, system, select="protein and name CA")) == 24


def test_nucleic_acids_coarse_grains_and_small_molecules(lab):
    def chain(names, atoms):
        xyz = np.outer(np.arange(len(names) * len(atoms)), [0.15, 0, 0]) + 1
        return md.Trajectory(xyz[None], lab.topology([(name, i + 1, atoms) for i, name in enumerate(names)]))

    rna = chain(["RC5", "RG3"], ["P", "C5'", "C4'", "C3'", "C1'", "H1'", "C2", "C4", "C6"])
    assert taken(lab, rna)[:7] == ["C1.P", "C1.C4'", "C1.C1'", "C1.C2", "C1.C4", "C1.C6", "G2.P"]
    assert taken(lab, rna, select="name C1'") == ["C1.C1'", "G2.C1'"]
    assert {label[-3:] for label in taken(lab, chain(lab.sequence, ["BB", "SC1"]))} == {".BB"}
    assert len(taken(lab, chain(["PEG"] * 12, ["C1", "C2", "O"]))) == 36

    cluster = md.Trajectory(3 * lab.rng.random((2, 13, 3)), lab.topology([("LJ", i, ["C"]) for i in range(13)]))
    assert len(taken(lab, cluster)) == 13

    solvent = [("MOH", i, ["C", "O", "H"]) for i in range(20)] + [("HOH", 20, ["O"]), ("CL", 21, ["CL"])]
    assert taken(lab, with_residues(lab, lab.ring(), solvent)) == taken(lab, lab.ring(), select="not element H")


def test_guessed_elements_do_not_fool_selections(tmp_path):
    line = "ATOM      1 {:<4} SER A   1       0.000   0.000   0.000  1.00  0.00\n"
    (tmp_path / "left.pdb").write_text("".join(map(line.format, ["N", "HN", "CA", "HG", "HE", "CD", "1HB", "C"])))
    assert select("not element H", "--select", read_topology(tmp_path / "left.pdb"), {}).atoms.tolist() == [0, 2, 5, 7]


@pytest.mark.parametrize(
    "text",
    ["backbone", "sidechain", "resid 1 to 2", "resSeq 2 and not name H", "mass > 5", "name =~ 'C.*'", "index < 7",
     "chainid 0 and element O", "rescode A", "resname ACE NME", "(water or protein) and name != CA"],
)  # fmt: skip
def test_selections_agree_with_mdtraj(data, text):
    expected = md.load_topology(data / "ala2/ala2.gro").select(text)
    np.testing.assert_array_equal(select(text, "--select", read_topology(data / "ala2/ala2.gro"), {}).atoms, expected)


def test_the_summary_shows_which_residues_were_taken(lab):
    protein = lab.protein(lab.sequence * 2, first=41)
    assert "TRP82" in lab.open(protein, select="resid 41").notes[0]
    assert "MET41 to LYS43" in lab.open(protein, select="resSeq 41 to 43").notes[0]


def test_a_chain_by_its_letter(lab, tmp_path):
    lab.protein().stack(lab.ring()).save(tmp_path / "two.pdb")
    assert taken(lab, tmp_path / "two.pdb", select="chainid B") == taken(lab, tmp_path / "two.pdb", select="chainid 1")


def test_a_ligand_named_36h_and_names_as_the_file_writes_them(lab):
    system = lab.protein(["ALA", "HIE", "ALA"]).stack(lab.ring(name="36H"))
    assert len(taken(lab, system, select="resname 36H")) == len(taken(lab, system, select="resname '36H'")) == 12
    assert taken(lab, system, select="resname HIE") == taken(lab, system, select="resname HIS")


@pytest.mark.parametrize("text", ["name ca", "resid 1-3", "name C*", "", "chainid Z", "resid A to 3", "name =~ '('"])
def test_a_selection_that_fails_gives_examples(lab, text):
    with pytest.raises(InputError, match="Examples"):
        lab.open(lab.protein(), select=text)


def test_any_text_selects_or_is_refused(data):
    molecules, groups = read_topology(data / "ala2/ala2.gro"), {"C-alpha": np.array([8])}
    words = st.sampled_from(["name", "resid", "and", "not", "to", "(", ")", "CA", "1", "'", "<", "mass", "C-alpha"])

    @given(st.lists(words | st.text(max_size=3), max_size=5))
    def check(parts):
        try:
            assert len(select(" ".join(parts), "--select", molecules, groups).atoms)
        except InputError as error:
            assert "Examples" in str(error)

    check()


def test_selected_water_is_pointed_out(lab):
    with pytest.warns(InputWarning, match="20 water molecules"):
        lab.open(with_residues(lab, lab.protein(), [("HOH", i, ["O"]) for i in range(20)]), select="all")


def test_index_groups_stand_alone_or_in_expressions(lab, tmp_path):
    index = tmp_path / "index.ndx"
    index.write_text("[ C-alpha ]\n 2 7\n12 ; a comment\n[ r_1_&_Side chain ]\n1 2 3\n[ LIG ]\n4 5\n[ far ]\n1 999\n")
    system = lab.protein(lab.sequence[:3]).stack(lab.ring())

    def atoms(text):
        return lab.open(system, select=text, index=index).recipe.identity.indices.tolist()

    assert atoms("C-alpha") == atoms("c-alpha") == [1, 6, 11]
    assert atoms("r_1_&_Side chain") == [0, 1, 2]
    assert atoms("(C-alpha and not resid 0) or LIG") == [3, 4, 6, 11]
    assert atoms("((((C-alpha and resid 0) or index 2) and protein) or LIG)") == [1, 2, 3, 4]
    assert atoms("resname LIG") == list(range(15, 27))
    with pytest.raises(InputError, match="beyond"):
        atoms("far")
    with pytest.raises(InputError, match="groups are C-alpha"):
        atoms("Backbone")
    index.write_text("[ a ]\n1 x\n")
    with pytest.raises(InputError, match="not a GROMACS index file"):
        atoms("a")


def test_a_topology_in_another_order_is_noticed(lab):
    protein = lab.protein()
    in_pdb_order = lab.topology([(name, i + 1, ["N", "CA", "C", "O", "CB"]) for i, name in enumerate(lab.sequence)])
    with pytest.warns(InputWarning, match="C and O come after"):
        found = lab.rows(protein, top=in_pdb_order, features="torsions")
    np.testing.assert_array_equal(found, lab.rows(protein, features="torsions"))
    scrambled = lab.topology([(name, i + 1, ["O", "CB", "N", "C", "CA"]) for i, name in enumerate(lab.sequence)])
    with pytest.raises(InputError, match="not what their names say"):
        lab.open(protein, top=scrambled)
