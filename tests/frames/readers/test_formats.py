"""Every format gives the frames that were written to it, and a damaged file gives a message."""

import gzip
import pickle
import struct
import sys
import warnings

import MDAnalysis
import mdtraj as md
import netCDF4
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.inputs import open_inputs, read_topology
from mdmanifold.frames.readers.gromacs import XtcReader

FORMATS = ["xtc", "trr", "dcd", "nc", "mdcrd", "h5", "pdb", "gro", "xyz", "lammpstrj"]
TIMED = {"xtc", "trr", "nc", "h5", "gro"}
reuses_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def written(lab, tmp_path):
    trajectory = lab.boxed(lab.protein(lab.sequence[:4], n_frames=23))
    trajectory.time = 100 + 2.0 * np.arange(23)
    trajectory[0].save(tmp_path / "top.pdb")

    def write(suffix):
        trajectory.save(str(tmp_path / f"run.{suffix}"))
        return tmp_path / f"run.{suffix}", tmp_path / "top.pdb", trajectory

    return write


def everything(path, top=None):
    (item,) = open_inputs([path], [top] if top else [])
    return item.reader.read(np.arange(item.reader.n_frames), np.arange(item.reader.n_atoms))


@pytest.mark.parametrize("suffix", FORMATS)
def test_skip_and_stride_in_tiny_chunks_under_an_awkward_name(lab, written, suffix, capfd):
    path, top, trajectory = written(suffix)
    path, top = path.rename(path.with_name(f"läuft 運 1.{suffix.upper()}")), top.rename(top.with_name("tö p.PDB"))
    capfd.readouterr()
    frames = pickle.loads(pickle.dumps(lab.open(path, top=top, skip=2, stride=3)))
    chunks = [frames.read(slice(start, start + 2)) for start in range(0, len(frames), 2)]
    origin = frames.origin()

    np.testing.assert_allclose(np.concatenate([chunk.data for chunk in chunks]), trajectory.xyz[2::3], atol=6e-4)
    np.testing.assert_allclose(frames.take(np.array([5, 0, 5])), trajectory.xyz[[17, 2, 17]], atol=6e-4)
    np.testing.assert_array_equal(origin.frame, np.arange(23)[2::3])
    np.testing.assert_array_equal(origin.time, trajectory.time[2::3] if suffix in TIMED else np.nan)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", sorted(set(FORMATS) - {"xyz", "mdcrd"}))
def test_a_triclinic_box_is_read(lab, tmp_path, suffix):
    trajectory = lab.boxed(lab.protein(lab.sequence[:3], n_frames=2), (4, 5, 6), (70, 80, 100))
    trajectory.save(str(tmp_path / f"run.{suffix}"))
    _, boxes = everything(tmp_path / f"run.{suffix}", trajectory.topology)
    np.testing.assert_allclose(boxes, trajectory.unitcell_vectors, atol=1e-3)


@pytest.mark.parametrize("suffix", sorted(set(FORMATS) - {"h5"}))
@pytest.mark.parametrize("lost", [3, 50])
def test_a_cut_last_frame_costs_only_that_frame(lab, written, suffix, lost):
    path, top, trajectory = written(suffix)
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b"ATOM") + 53 - lost] if suffix == "pdb" else content[:-lost])
    with pytest.warns(InputWarning, match="last frame .* incomplete"):
        np.testing.assert_allclose(lab.rows(path, top=top), trajectory.xyz[:22], atol=6e-4)


@pytest.mark.parametrize("suffix", ["xtc", "trr", "dcd"])
def test_zeros_that_a_crash_left_at_the_end_cost_no_frame(lab, written, suffix):
    path, top, trajectory = written(suffix)
    path.write_bytes(path.read_bytes() + bytes(4096))
    with pytest.warns(InputWarning, match="23 complete frames"):
        np.testing.assert_allclose(lab.rows(path, top=top), trajectory.xyz, atol=6e-4)


@pytest.mark.parametrize("suffix", FORMATS)
def test_empty_files_and_wrong_topologies_are_refused(lab, written, suffix):
    path, top, trajectory = written(suffix)
    for wrong in (trajectory.atom_slice(range(15)), trajectory.stack(trajectory)):
        with pytest.raises(InputError, match=rf"run\.{suffix}.* {wrong.n_atoms}\b"):
            lab.open(path, top=wrong.topology, select="name CA")
    with pytest.raises(InputError, match=rf"--skip 23 .*run\.{suffix}.* 23 frames"):
        lab.open(path, top=top, skip=23)
    path.write_bytes(b"")
    with pytest.raises(InputError, match=rf"run\.{suffix} is empty"):
        lab.open(path, top=top)


@pytest.mark.parametrize("suffix", sorted(set(FORMATS) - {"h5"}))
def test_damage_gives_a_message_or_finite_rows(lab, written, suffix):
    path, top, _ = written(suffix)
    content = path.read_bytes()

    @given(st.integers(0, 400) | st.integers(0, len(content) - 1), st.binary(min_size=1, max_size=12), st.booleans())
    def check(position, junk, cut):
        path.write_bytes(content[:position] + junk + (b"" if cut else content[position + len(junk) :]))
        with warnings.catch_warnings(action="ignore"):
            try:
                assert np.isfinite(lab.rows(path, top=top)).all()
            except InputError as error:
                assert path.name in str(error)

    check()


@pytest.mark.parametrize("suffix", ["pdb", "gro"])
def test_a_damaged_topology_gives_a_message_or_rows(lab, written, suffix):
    path, _, trajectory = written("xtc")
    top = path.with_name(f"damaged.{suffix}")
    trajectory[0].save(top)
    content = top.read_bytes()

    @given(st.integers(0, len(content) - 1), st.binary(min_size=1, max_size=12))
    def check(position, junk):
        top.write_bytes(content[:position] + junk + content[position + len(junk) :])
        with warnings.catch_warnings(action="ignore"):
            try:
                assert len(lab.rows(path, top=top)) == 23
            except InputError as error:
                assert top.name in str(error)

    check()


@pytest.mark.parametrize("name", ["ala2/run1.xtc", "folding/folding.xtc"])
def test_xtc_equals_mdtraj_bit_for_bit(data, name):
    reader = XtcReader(str(data / name))
    with md.open(str(data / name)) as file:
        xyz, time, _, _ = file.read()
    frames, atoms = np.arange(len(xyz)), np.arange(xyz.shape[1])
    np.testing.assert_array_equal(reader.read(frames, atoms)[0], xyz)
    np.testing.assert_array_equal(reader.read(frames[5::301], atoms[1:9:3])[0], xyz[5::301, 1:9:3])
    np.testing.assert_array_equal(reader.clock.at(frames), time)


@reuses_files
@given(
    st.integers(1, 90),
    st.sampled_from([0.01, 1, 30, 300, 3000, 20000]),
    st.sampled_from([0.005, 0.1, 3]),
    st.integers(0, 99),
)
def test_xtc_of_any_extent_equals_mdtraj(tmp_path, n_atoms, extent, step, seed):
    rng = np.random.default_rng(seed)
    jumps = rng.random((3, n_atoms, 1)) < 0.3
    xyz = np.where(jumps, rng.uniform(-extent, extent, (3, n_atoms, 3)) / 4, rng.normal(0, step, (3, n_atoms, 3)))
    with md.open(str(tmp_path / "run.xtc"), "w") as file:
        file.write(xyz.cumsum(axis=1).astype(np.float32))
    with md.open(str(tmp_path / "run.xtc")) as file:
        expected = file.read()[0]
    np.testing.assert_array_equal(
        XtcReader(str(tmp_path / "run.xtc")).read(np.arange(3), np.arange(n_atoms))[0], expected
    )


def test_a_file_that_grows_keeps_its_length(lab, written):
    path, top, _ = written("xtc")
    frames = lab.open(path, top=top)
    path.write_bytes(2 * path.read_bytes())
    assert len(frames.read(slice(None)).data) == 23


def test_trr_frames_without_coordinates_do_not_count(lab, tmp_path):
    def frame(time, x):
        sizes = struct.pack(">13i", 0, 0, 72, 0, 0, 0, 0, x.size * 8, 48, 0, 2, 0, 0)
        numbers = np.concatenate([[time, 0], 5 * np.eye(3).ravel(), x.ravel(), np.ones(6)])
        return struct.pack(">3i12s", 1993, 13, 12, b"GMX_trn_file") + sizes + numbers.astype(">f8").tobytes()

    xyz = lab.rng.random((2, 2, 3))
    (tmp_path / "double.trr").write_bytes(frame(0, xyz[0]) + frame(1, np.empty(0)) + frame(2, xyz[1]))
    frames = lab.open(tmp_path / "double.trr", top=lab.topology([("MOL", 1, ["C1", "C2"])]))
    np.testing.assert_allclose(frames.read(slice(None)).data, xyz, atol=1e-6)
    np.testing.assert_array_equal(frames.origin().time, [0, 2])


@pytest.mark.parametrize(("order", "marker"), [("<", "i"), (">", "i"), ("<", "q")])
def test_charmm_dcd_with_fixed_atoms_and_a_symmetric_box(lab, tmp_path, order, marker):
    def record(content):
        return struct.pack(order + marker, len(content)) + content + struct.pack(order + marker, len(content))

    def numbers(values, kind):
        return np.asarray(values).astype(order + kind).tobytes()

    xyz, moving = 10 * lab.rng.random((3, 4, 3)), np.array([1, 3])
    xyz[:, [0, 2]] = xyz[0, [0, 2]]
    box = np.array([[30, 2, -3], [2, 31, 9], [-3, 9, 32]])
    content = record(b"CORD" + numbers([3, *[0] * 7, 2, 0, 1, *[0] * 8, 36], "i4"))
    content += record(numbers([1], "i4") + b" " * 80) + record(numbers([4], "i4")) + record(numbers(moving + 1, "i4"))
    for index, frame in enumerate(xyz):
        content += record(numbers(box[np.tril_indices(3)], "f8"))
        content += b"".join(record(numbers(axis, "f4")) for axis in (frame[moving] if index else frame).T)
    (tmp_path / "run.dcd").write_bytes(content)
    found, boxes = everything(tmp_path / "run.dcd", lab.topology([("MOL", 1, ["C1", "C2", "C3", "C4"])]))
    np.testing.assert_allclose(found, xyz / 10, atol=1e-6)
    np.testing.assert_allclose(boxes[2], box / 10, atol=1e-6)


@pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_netcdf_versions_with_a_scale_factor_and_times_all_zero(lab, tmp_path, version):
    trajectory = lab.protein(lab.sequence[:2], n_frames=3)
    with netCDF4.Dataset(tmp_path / "run.crd", "w", format=version) as file:
        for name, size in (("frame", None), ("atom", 10), ("spatial", 3)):
            file.createDimension(name, size)
        file.createVariable("time", "f4", ("frame",))[:] = np.zeros(3)
        coordinates = file.createVariable("coordinates", "f4", ("frame", "atom", "spatial"))
        coordinates.setncatts({"units": "angstrom", "scale_factor": 2.0})
        coordinates[:] = 10 * trajectory.xyz
    frames = lab.open(tmp_path / "run.crd", top=trajectory)
    np.testing.assert_allclose(frames.read(slice(None)).data, trajectory.xyz, atol=1e-6)
    assert np.isnan(frames.origin().time).all()


def test_a_lammps_dump_of_unsorted_box_fractions(tmp_path):
    header = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n0 40\n0 40\n0 20\n"
    with gzip.open(tmp_path / "run.lammpstrj.gz", "wt") as file:
        file.write(header + "ITEM: ATOMS id type xs ys zs\n7 1 0.5 0.5 0.5\n3 1 0.25 0.5 1\n")
    np.testing.assert_allclose(everything(tmp_path / "run.lammpstrj.gz")[0], [[[1, 2, 2], [2, 2, 1]]])


def test_a_pdb_from_a_windows_editor_with_alternate_locations(tmp_path):
    line = "ATOM      1  {:<3}{}SER A   1    {:8.3f}   0.000   0.000  1.00  0.00\n"
    atoms = [("N", " ", 1), ("CA", "A", 2), ("CA", "B", 3), ("C", " ", 4)]
    (tmp_path / "crystal.pdb").write_text("".join(line.format(*atom) for atom in atoms), "utf-8-sig", newline="\r\n")
    np.testing.assert_allclose(everything(tmp_path / "crystal.pdb")[0][0, :, 0], [0.1, 0.2, 0.4])


def test_psf_prmtop_cif_and_tpr_name_the_atoms(lab, data, tmp_path):
    trajectory = lab.protein(["ALA", "SER", "LYS"])
    atoms = list(trajectory.topology.atoms)
    lines = [
        f"{a.index + 1} PROA {['1', '1A', '2'][a.residue.index]} {a.residue.name} {a.name} X 0 12 0" for a in atoms
    ]
    (tmp_path / "top.psf").write_text("PSF\n\n 15 !NATOM\n" + "\n".join(lines))
    sections = {"ATOM_NAME": "".join(f"{a.name:<4}" for a in atoms), "RESIDUE_LABEL": "ALA SER LYS "}
    sections["RESIDUE_POINTER"] = f"{1:8}{6:8}{11:8}"
    (tmp_path / "top.prmtop").write_text("".join(f"%FLAG {k}\n%FORMAT(20a4)\n{v}\n" for k, v in sections.items()))
    trajectory[0].save(str(tmp_path / "top.cif"))
    for suffix, number in (("psf", "1A"), ("prmtop", "2"), ("cif", "2")):
        names = lab.open(trajectory.xyz, top=tmp_path / f"top.{suffix}", features="torsions").space.names
        assert names[:2] == ("psi ALA1", f"phi SER{number}")
    by_tpr, by_gro = (lab.rows(data / "ala2/run2.xtc", top=data / f"ala2/ala2.{suffix}") for suffix in ("tpr", "gro"))
    np.testing.assert_array_equal(by_tpr, by_gro)


@pytest.mark.parametrize("suffix", ["psf", "prmtop", "xyz", "gro", "pdb"])
def test_any_text_is_a_topology_or_is_refused(tmp_path, suffix):
    lines = [
        "2 !NATOM",
        "1 A 1 ALA CA X",
        "%FLAG ATOM_NAME",
        "%FLAG RESIDUE_POINTER",
        "%FLAG RESIDUE_LABEL",
        "1",
        "ATOM",
    ]

    @given(st.lists(st.sampled_from(lines) | st.text(max_size=9), max_size=9))
    def check(content):
        (tmp_path / f"top.{suffix}").write_text("\n".join(content), "utf-8")
        try:
            assert read_topology(tmp_path / f"top.{suffix}").n_atoms
        except InputError as error:
            assert f"top.{suffix}" in str(error)

    check()


def test_messages_say_what_to_supply(lab, data, tmp_path, monkeypatch):
    run = data / "ala2/run2.xtc"
    (tmp_path / "topol.top").write_text("[ system ]\n")
    monkeypatch.setitem(sys.modules, "MDAnalysis", None)
    for inputs, top, message in [
        (run, None, "Give --top"),
        (run, data / "ala2/ala2.tpr", r"\.gro or \.pdb.*pip install"),
        (run, tmp_path / "topol.top", r"GROMACS.*\.gro"),
        (run, [data / "ala2/ala2.gro"] * 2, "once per input"),
        (tmp_path / "lost.xtc", None, "lost.xtc does not exist"),
        (data / "ala2/ala2.tpr", None, "is a topology"),
        ([run, data / "ala2/COLVAR"], None, "mix tables and trajectories"),
    ]:
        with pytest.raises(InputError, match=message):
            lab.open(inputs, top=top)


def test_objects_in_memory_give_the_files_rows_and_are_not_changed(lab, data):
    path, top = str(data / "ala2/run2.xtc"), str(data / "ala2/ala2.gro")
    expected = lab.rows(path, top=top, stride=200, features="xyz")
    trajectory = md.load(path, top=top, stride=200)
    before = trajectory.xyz.copy()
    universe = MDAnalysis.Universe(top, trajectory.xyz * 10, dimensions=[36, 36, 36, 90, 90, 90])
    universe.trajectory[3]

    for inputs in ([trajectory[:9], trajectory[9:]], universe, universe.select_atoms("not name H*")):
        np.testing.assert_allclose(lab.rows(inputs, features="xyz"), expected, atol=1e-5)
    assert lab.open(universe.select_atoms("resname ALA")).space.shape == (5, 3)
    assert lab.open(universe.select_atoms("name H*")).space.shape == (12, 3)
    np.testing.assert_array_equal(trajectory.xyz, before)
    np.testing.assert_array_equal(universe.atoms.positions, before[3] * 10)
    np.testing.assert_array_equal(lab.rows(before[:, ::2]), before[:, ::2])


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinite"), (0, "all zero")])
@pytest.mark.parametrize("frame", [0, 2, 22])
def test_a_bad_frame_is_named(lab, written, value, cause, frame):
    path, top, trajectory = written("trr")
    trajectory.xyz[frame] = value
    trajectory.save(str(path))
    with pytest.raises(InputError, match=rf"frame {frame} of .*run\.trr .*{cause}"):
        lab.rows(path, top=top)
