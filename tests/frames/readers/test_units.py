"""Lengths, times and columns are what a file's header says, and impossible bonds are refused."""

import re
import struct

import netCDF4
import numpy as np
import pytest

from mdmanifold.errors import InputError


@pytest.fixture
def peptide(lab):
    return lab.tumbled(lab.protein(lab.sequence[:4], n_frames=6))


def write_netcdf(path, xyz, lengths, angles, version="NETCDF3_64BIT_OFFSET", **attributes):
    with netCDF4.Dataset(path, "w", format=version) as file:
        for name, size in (("frame", None), ("atom", xyz.shape[1]), ("spatial", 3)):
            file.createDimension(name, size)
        for name, values, dimensions in (
            ("time", 1000 * np.arange(len(xyz)), ()),
            ("coordinates", xyz, ("atom", "spatial")),
            ("cell_lengths", np.tile(lengths, (len(xyz), 1)), ("spatial",)),
            ("cell_angles", np.tile(angles, (len(xyz), 1)), ("spatial",)),
        ):
            variable = file.createVariable(name, "f4", ("frame", *dimensions))
            variable[:] = values
            variable.setncatts(attributes.get(name, {}))


@pytest.mark.parametrize("version", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
@pytest.mark.parametrize(("unit", "scale"), [("Angstrom", 10), ("", 10), ("nanometers", 1), ("bohr", 18.8973)])
def test_netcdf_units_in_any_spelling_or_by_convention(lab, peptide, tmp_path, version, unit, scale):
    length, time = {"units": unit} if unit else {}, {"units": "femtosecond", "scale_factor": np.float32(0.1)}
    xyz, path = scale * lab.wrapped(peptide, (3, 3, 3)).xyz, tmp_path / "run.nc"
    write_netcdf(path, xyz, [3 * scale] * 3, [90] * 3, version, coordinates=length, cell_lengths=length, time=time)
    frames = lab.open(path, top=peptide)
    lab.assert_same_shape(frames.read(slice(None)).data, peptide.xyz)
    np.testing.assert_allclose(frames.origin().time, 0.1 * np.arange(6), rtol=1e-12)


def test_an_unknown_unit_is_refused(lab, peptide, tmp_path):
    write_netcdf(tmp_path / "run.nc", peptide.xyz, [3] * 3, [90] * 3, coordinates={"units": "furlong"})
    with pytest.raises(InputError, match="'furlong'"):
        lab.open(tmp_path / "run.nc", top=peptide)


@pytest.mark.parametrize(
    ("lengths", "angles"), [((3, 3, 0), (90, 90, 90)), ((3, 3, 0), (0, 0, 60)), ((0, 3, 0), (0, 0, 0))]
)
def test_a_slab_or_wire_is_repaired_along_its_periodic_axes(lab, peptide, tmp_path, lengths, angles):
    edges = (
        np.array([[1, 0, 0], [0.5, 0.75**0.5, 0], [0, 0, 1]] if angles[2] == 60 else np.eye(3)) * np.c_[list(lengths)]
    )
    xyz = peptide.xyz + lab.rng.integers(-1, 2, peptide.xyz.shape) @ edges
    write_netcdf(tmp_path / "slab.nc", 10 * xyz, 10 * np.array(lengths), angles)
    lab.assert_same_shape(lab.rows(tmp_path / "slab.nc", top=peptide), peptide.xyz)


@pytest.mark.parametrize(("style", "scale", "step"), [("nano", 1, 2000), ("real", 10, 0.002), ("", 10, np.nan)])
def test_a_lammps_dump_states_its_units_once(lab, peptide, tmp_path, style, scale, step):
    text = f"ITEM: UNITS\n{style}\n" if style else ""
    for index, frame in enumerate(scale * lab.wrapped(peptide, (3, 3, 3)).xyz):
        text += f"ITEM: TIME\n{2 * index}\nITEM: TIMESTEP\n{index}\nITEM: NUMBER OF ATOMS\n20\n"
        text += "ITEM: BOX BOUNDS pp pp pp\n" + f"0 {3 * scale}\n" * 3 + "ITEM: ATOMS id x y z\n"
        text += "".join(f"{atom} {x} {y} {z}\n" for atom, (x, y, z) in enumerate(frame, 1))
    (tmp_path / "run.lammpstrj").write_text(text)
    frames = lab.open(tmp_path / "run.lammpstrj", top=peptide)
    lab.assert_same_shape(frames.read(slice(None)).data, peptide.xyz)
    np.testing.assert_allclose(frames.origin().time, step * np.arange(6))


def test_extended_xyz_declares_its_columns_and_periodic_axes(lab, tmp_path):
    ring = lab.ring(2)
    header = '12\nProperties=id:I:1:vel:R:3:species:S:1:pos:R:3:q:R:1 Lattice="30 0 0 0 30 0 0 0 1" pbc="T T F"\n'
    xyz = 10 * ring.xyz[0] + [[30 * (atom % 2), 0, 0] for atom in range(12)]
    lines = [f"{a.index} 1 2 3 {a.name[0]} {x} {y} {z} 0.5\n" for a, (x, y, z) in zip(ring.top.atoms, xyz, strict=True)]
    (tmp_path / "run.xyz").write_text(2 * (header + "".join(lines)))
    lab.assert_same_shape(lab.rows(tmp_path / "run.xyz", top=ring), ring.xyz[:, :7])
    assert lab.open(tmp_path / "run.xyz").space.shape == (7, 3)


@pytest.mark.parametrize("has_box", [False, True])
def test_amber_text_with_a_replica_line_before_each_frame(lab, peptide, tmp_path, has_box):
    (lab.wrapped(peptide, (3, 3, 3)) if has_box else peptide).save(str(tmp_path / "run.mdcrd"))
    title, *lines = (tmp_path / "run.mdcrd").read_text().splitlines(keepends=True)
    label, size = "REMD         1        0        0   300.00\n", 6 + has_box
    (tmp_path / "run.mdcrd").write_text(title + "".join(label * (i % size == 0) + x for i, x in enumerate(lines)))
    lab.assert_same_shape(lab.rows(tmp_path / "run.mdcrd", top=peptide), peptide.xyz, atol=2e-4)


def test_amber_text_takes_the_angles_of_its_box_from_a_pdb(lab, peptide, tmp_path):
    wrapped = lab.wrapped(peptide, (3, 3, 3), (109.47,) * 3)
    lab.boxed(wrapped, (3, 3, 3)).save(str(tmp_path / "run.mdcrd"))
    wrapped[0].save(tmp_path / "top.pdb")
    lab.assert_same_shape(lab.rows(tmp_path / "run.mdcrd", top=tmp_path / "top.pdb"), peptide.xyz, atol=5e-4)
    with pytest.raises(InputError, match="broken"):
        lab.rows(tmp_path / "run.mdcrd", top=peptide.topology)


def test_a_charmm_shape_matrix_that_looks_like_cosines(lab, peptide, tmp_path):
    box = np.array([[30, 0.7, -0.4], [0.7, 30, 0.2], [-0.4, 0.2, 30]])
    xyz = 10 * peptide.xyz + lab.rng.integers(-1, 2, peptide.xyz.shape) @ box
    records = [
        b"CORD" + struct.pack("<20i", 6, *[0] * 9, 1, *[0] * 8, 45),
        struct.pack("<i80x", 1),
        struct.pack("<i", 20),
    ]
    for frame in xyz:
        records += [box[np.tril_indices(3)].tobytes(), *(axis.astype("<f4").tobytes() for axis in frame.T)]
    (tmp_path / "run.dcd").write_bytes(b"".join(r.join([struct.pack("<i", len(r))] * 2) for r in records))
    lab.assert_same_shape(lab.rows(tmp_path / "run.dcd", top=peptide), peptide.xyz)


@pytest.mark.parametrize("model", ["atoms", "beads", "ligand"])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("scale", [10, 0.1])
def test_impossible_bonds_are_refused_and_the_advice_mends_them(lab, model, named, scale):
    protein = lab.protein()
    run = {"atoms": protein, "beads": protein.atom_slice(range(1, 120, 5)), "ligand": lab.ring()}[model]
    top = run.topology if named else None
    with pytest.raises(InputError, match="Bonds in <array> would be") as error:
        lab.open(scale * run.xyz, top=top)
    factor = {"divide": 0.1, "multiply": 10}[re.search(r"(\w+) the coordinates and the box by 10", str(error.value))[1]]
    np.testing.assert_allclose(lab.rows(scale * run.xyz * factor, top=top), lab.rows(run.xyz, top=top), atol=1e-5)


def test_bohr_taken_for_angstrom_is_refused(lab):
    protein = lab.protein()
    with pytest.raises(InputError, match=r"by 0\.529"):
        lab.open(protein.xyz / 0.529, top=protein)


@pytest.mark.parametrize("scale", [10, 0.1])
def test_a_short_input_in_another_unit_among_long_ones_is_refused(lab, scale):
    protein = lab.protein(n_frames=200)
    with pytest.raises(InputError, match="frame 0 of <array>"):
        lab.rows([protein[:100], scale * protein.xyz[:1], protein[100:]], top=protein.topology)


@pytest.mark.parametrize("bond", [1, 0.1])
def test_a_chain_in_reduced_units_is_taken_as_it_is(lab, bond):
    steps = lab.rng.normal([1, 0, 0], 0.4, size=(10, 30, 3))
    xyz = (bond * steps / np.linalg.norm(steps, axis=2, keepdims=True)).cumsum(axis=1)
    np.testing.assert_allclose(lab.rows(xyz), xyz, atol=1e-5)
