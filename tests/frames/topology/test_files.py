"""Topologies as programs really write them name the same atoms as the clean file."""

import struct

import mdtraj as md
import numpy as np
import pytest

from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import read_topology


def labels(top):
    molecules = read_topology(top)
    return [molecules.atom_label(atom) for atom in range(molecules.n_atoms)], len(molecules.chains)


def pdb_line(name, residue, number, location=" ", occupancy=1.0, segment=""):
    site = f"{name:<4}{location}{residue:<4}A{number:>4}"
    return f"ATOM      1 {site}    {'   0.000' * 3}{occupancy:6.2f}  0.00      {segment}\n"


ATOMS = [(name, "ASN", number) for number in (1, 2, 3) for name in ("N", "CA", "HD21", "HD22", "C", "O")]
CLEAN = [f"ASN{number}.{name}" for name, _, number in ATOMS], 1


@pytest.mark.parametrize("occupancy", [0, 1])
def test_long_names_that_end_where_alternate_locations_belong(tmp_path, occupancy):
    lines = [pdb_line(f" {name[:3]}", *site, name[3:] or " ", occupancy) for name, *site in ATOMS]
    (tmp_path / "top.pdb").write_text("".join(lines))
    assert labels(tmp_path / "top.pdb") == CLEAN


def test_alternate_locations_of_three_letter_names_are_not_long_names(tmp_path):
    lines = [pdb_line(" OD1", "ASN", 1, location, 0.5) for location in "AB"]
    (tmp_path / "top.pdb").write_text("".join(lines))
    assert labels(tmp_path / "top.pdb")[0] == ["ASN1.OD1"]


@pytest.mark.parametrize("segment", [lambda name: "A" * (name[0] != "H"), lambda name: f"{name[0]:>4}"])
def test_segments_that_change_within_a_residue_are_none(tmp_path, segment):
    (tmp_path / "top.pdb").write_text("".join(pdb_line(*atom, segment=segment(atom[0])) for atom in ATOMS))
    assert labels(tmp_path / "top.pdb") == CLEAN


def test_segments_tell_apart_chains_that_meet_at_one_number(tmp_path):
    lines = [pdb_line(*atom, segment="P1") for atom in ATOMS]
    lines += [pdb_line(name, residue, number + 2, segment="P2") for name, residue, number in ATOMS]
    (tmp_path / "top.pdb").write_text("".join(lines))
    assert read_topology(tmp_path / "top.pdb").chain_names == ["P1", "P2"]


@pytest.mark.parametrize("number", ["****", 9999])
def test_residues_whose_numbers_overflow_stay_apart(tmp_path, number):
    solvent = [(name, "WAT", number) for name in ("O", "H1", "H2")] * 5 + [("NA", "NA", number)] * 2
    ligand = [(name, "BNZ", 1) for name in "CH" * 6]
    (tmp_path / "top.pdb").write_text("".join(pdb_line(*atom) for atom in ATOMS + solvent + ligand))
    kinds = [residue.kind.name for residue in read_topology(tmp_path / "top.pdb").residues]
    assert kinds == ["AMINO_ACID"] * 3 + ["WATER"] * 5 + ["ION"] * 2 + ["OTHER"]


@pytest.mark.parametrize("width", [4, 8])
def test_a_psf_with_blank_segments(tmp_path, width):
    lines = [
        f"{index:8} {'':{width}} {number:<{width}} {residue:{width}} {name:{width}} CT1   -0.470000   14.0070   0\n"
        for index, (name, residue, number) in enumerate(ATOMS, 1)
    ]
    (tmp_path / "top.psf").write_text(f"PSF\n\n{len(lines):8} !NATOM\n" + "".join(lines))
    assert labels(tmp_path / "top.psf") == CLEAN


def test_a_tpr_keeps_its_residue_numbers(lab, data, tmp_path):
    content = (data / "ala2/ala2.tpr").read_bytes()
    start = content.index(struct.pack(">ic", 1, b" "))
    for place in range(3):  # a name, a number and an insertion code each
        at = start + 9 * place
        assert content[at : at + 5] == struct.pack(">ic", place + 1, b" ")
        content = content[:at] + struct.pack(">i", 41 + place) + content[at + 4 :]
    (tmp_path / "top.tpr").write_bytes(content)
    found = lab.rows(data / "ala2/run2.xtc", top=tmp_path / "top.tpr", select="resSeq 42", stride=500)
    expected = lab.rows(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", select="resSeq 2", stride=500)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("first", [1, 25])
def test_martini_go_sites_are_no_second_chain(lab, first):
    backbone = lab.protein().xyz[:, 1::5]
    beads = [(name, number, ["BB"]) for number, name in enumerate(lab.sequence, 1)]
    sites = [(name, number, ["CA"]) for number, name in enumerate(lab.sequence, first)]
    model = md.Trajectory(np.hstack([backbone, backbone]), lab.topology(beads + sites))
    lab.assert_same_shape(lab.rows(lab.wrapped(model)), backbone)
    assert lab.open(model, features="torsions").space.shape == (21,)


def test_side_chain_atoms_in_another_order_are_refused_where_they_are_measured(lab):
    protein = lab.protein()
    swapped = lab.topology([(name, i + 1, ["N", "CA", "O", "C", "CB"]) for i, name in enumerate(lab.sequence)])
    np.testing.assert_array_equal(lab.rows(protein, top=swapped), lab.rows(protein))
    with pytest.raises(InputError, match=r"MET1\.O.* not bonded as their names say"):
        lab.open(protein, top=swapped, select="all")


@pytest.mark.parametrize(("atoms", "step", "count"), [(["N", "CA", "C"], 0.145, 16), (["CA"], 0.38, 8)])
def test_a_ring_has_the_torsions_that_close_it(lab, atoms, step, count):
    def chain(gap):
        size = 8 * len(atoms)
        angles = 2 * np.pi * np.arange(size) / (size + gap)
        radius = 0.8 * step / (2 * np.sin(angles[1] / 2))
        xyz = np.c_[radius * np.cos(angles), radius * np.sin(angles), 0.6 * step * (np.arange(size) % 2)]
        return md.Trajectory(xyz[None], lab.topology([("GLY", number, atoms) for number in range(1, 9)]))

    ring = lab.open(chain(0), features="torsions")
    assert ring.space.shape == (count,)
    assert np.ptp(np.abs(ring.read(slice(None)).data)) < 1e-3  # by symmetry
    assert lab.open(chain(1.5 if count == 16 else 0.5), features="torsions").space.shape == (14 if count == 16 else 5,)
