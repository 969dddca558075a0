import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import mdmanifold as mm
from mdmanifold.frames.tables.matrices import read_matrix

RELEASED = Path(__file__).parent / "format1" / "pca.h5"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return mm.load(RELEASED).save(tmp_path_factory.mktemp("saved") / "cv.h5")


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copy(saved, tmp_path / "copy.h5")


def content(value):
    if hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, dict | tuple | list):
        return [content(item) for item in (value.items() if isinstance(value, dict) else value)]
    return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)


def damaged(path, target, count):
    """Writes one damaged version after another. Half of the hits are on texts, which HDF5 guards least."""
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    with h5py.File(path) as file:  # the surface fills most of a small map, and is never read back
        surface = file.get("free_energy/values")
        end = surface.id.get_chunk_info(0).byte_offset if surface is not None and surface.chunks else len(whole)
    places = np.concatenate([rng.integers(0, end, count), whole.index(b"GCOL") + rng.integers(0, 1500, count)])
    edits = [(place, bytes([whole[place] ^ 1 << rng.integers(8)])) for place in places[::2]]
    edits += [(place, bytes(rng.choice([8, 64, 4096]))) for place in places[1::2]] + [(4096, bytes(4096))]
    for version in [whole[:place] + new + whole[place + len(new) :] for place, new in edits] + [whole[:-1], whole[:99]]:
        target.write_bytes(version)
        yield target


def outcome(read, path):
    try:
        return content(read(path))
    except mm.InputError as error:
        assert path.name in str(error) and "\n" not in str(error)
        return None


def test_a_damaged_map_is_refused_or_unchanged(saved, tmp_path):
    def read(path):
        return mm.load(path).record

    outcomes = [outcome(read, path) for path in damaged(saved, tmp_path / "damaged.h5", 80)]
    assert outcomes.count(None) > 40
    assert outcomes.count(None) + outcomes.count(content(read(saved))) == len(outcomes)


def test_a_damaged_matrix_is_refused_or_unchanged(data, tmp_path):
    def read(path):
        return read_matrix(path, None)

    saved = mm.matrix(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", stride=100).save(tmp_path / "matrix.h5")
    outcomes = [outcome(read, path) for path in damaged(saved, tmp_path / "damaged.h5", 30)]
    assert outcomes.count(None) > 15
    assert outcomes.count(None) + outcomes.count(content(read(saved))) == len(outcomes)


def test_damage_to_a_file_without_checksums_neither_hangs_nor_crashes(tmp_path):
    assert [outcome(mm.load, path) for path in damaged(RELEASED, tmp_path / "damaged.h5", 30)].count(None) > 15


def test_an_array_zeroed_along_with_its_checksum_is_noticed(copy):
    with h5py.File(copy) as file:
        chunk = file["log_weight"].id.get_chunk_info(0)
    with open(copy, "r+b") as stream:
        stream.seek(chunk.byte_offset), stream.write(bytes(chunk.size))
    with pytest.raises(mm.InputError, match="damaged"):
        mm.load(copy)


@pytest.mark.parametrize(
    ("name", "value"), [("cv", np.nan), ("cv", -np.inf), ("log_weight", np.nan), ("trajectory", 1)]
)
def test_impossible_values_are_refused(copy, name, value):
    with h5py.File(copy, "r+") as file:
        file[name][7] = value
    with pytest.raises(mm.InputError, match=f"/{name} "):
        mm.load(copy)


def test_edits_through_h5py_are_no_damage(copy):
    with h5py.File(copy, "r+") as file:
        file["cv"][7], file["mine"], file.attrs["author"] = 0.25, ["a", "b"], "me"
    assert (mm.load(copy).cv[7] == 0.25).all()
    with h5py.File(copy, "r+") as file:
        file["labels"][0] = "renamed"
    with pytest.raises(mm.InputError, match="delete the attribute text_checksums"):
        mm.load(copy)
    with h5py.File(copy, "r+") as file:
        del file.attrs["text_checksums"]
    assert mm.load(copy).record.origin.labels == ("renamed",)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_map_opens_while_h5py_has_it_open(copy, mode):
    with h5py.File(copy, mode) as file:
        np.testing.assert_array_equal(mm.load(copy).cv, file["cv"])
        mm.load(copy).save(copy)


def test_a_map_opens_while_another_process_edits_it(saved, copy):
    script = f"import h5py; file = h5py.File({str(copy)!r}, 'r+'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as editor:
        editor.stdout.readline()
        try:
            np.testing.assert_array_equal(mm.load(copy).cv, mm.load(saved).cv)
        finally:
            editor.communicate(b"\n")


def test_xarray_reads_past_the_checksums(saved):
    with xarray.open_dataset(saved, engine="netcdf4") as dataset:
        assert dataset["cv"].dims == ("row", "component")
        np.testing.assert_array_equal(dataset["cv"], mm.load(RELEASED).cv)
