import shutil

import h5py
import mdtraj
import numpy as np
import pytest
import xarray
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation

import mdmanifold as mm
from mdmanifold.distances import rows
from mdmanifold.embedding.registry import METHODS
from mdmanifold.workflow import reading


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


@pytest.fixture(scope="module")
def alanine(data):
    return mdtraj.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")


@pytest.fixture(scope="module")
def folding(data):
    return mdtraj.load(data / "folding/folding.xtc", top=data / "folding/native.pdb")


def positive_phi(trajectory):
    phi = mdtraj.compute_phi(trajectory)[1][:, 0]
    return (phi > 0) & (phi < 2.2)


def test_raw_alanine_dipeptide_is_mapped_by_phi(data, alanine):
    result = mm.embed(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")
    assert correlation(result.cv[:, 0], positive_phi(alanine)) >= 0.97
    assert result.quality.correlation_time[0] > 20 * result.quality.correlation_time[1]
    assert max(result.quality.landmark_error) < 0.05
    assert result.to_dict()["method"] == result.settings["method"] == "kinetic" and result.record.slow.shape[1] == 1
    assert correlation(result.cv[:, 1], np.cos(mdtraj.compute_psi(alanine)[1][:, 0])) > 0.85
    before = alanine.xyz.copy()
    np.testing.assert_allclose(mm.embed(alanine).cv, result.cv, atol=1e-3)
    np.testing.assert_array_equal(alanine.xyz, before)


def test_twenty_frames_of_a_rare_state_get_a_coordinate(alanine):
    inside = positive_phi(alanine)
    start = np.convolve(inside, np.ones(20), "valid").argmax()
    kept = ~inside
    kept[start : start + 20] = True
    assert max(correlation(cv, inside[kept]) for cv in mm.embed(alanine[kept]).cv.T) >= 0.8


def test_folding_is_mapped_by_its_native_contacts(data, folding):
    pairs, native = np.loadtxt(data / "folding/native_contacts.txt", int), mdtraj.load(data / "folding/native.pdb")
    q = (mdtraj.compute_distances(folding, pairs, False) < 1.2 * mdtraj.compute_distances(native, pairs, False)).mean(1)
    landmark, exact = (mm.embed(folding, method="diffusion", landmarks=count).cv for count in ("auto", "all"))
    assert correlation(landmark[:, 0], q) >= 0.9 and correlation(mm.embed(folding).cv[:, 0], q) >= 0.9
    assert correlation(landmark[:, 0], exact[:, 0]) >= 0.99 and correlation(landmark[:, 1], exact[:, 1]) >= 0.95


def test_a_landmark_sammon_map_is_nearly_as_good_as_an_exact_one(folding):
    some = np.random.default_rng(0).choice(len(folding), 2048, replace=False)
    distances = squareform(mm.rmsd_matrix(folding[some]))
    lengths = pdist(mm.embed(folding, method="sammon").cv[some])
    exact = mm.Sammon(metric="rmsd").fit(folding[some]).stress_
    assert ((distances - lengths) ** 2 / distances).sum() / distances.sum() <= 1.03 * exact


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_map_alone_places_its_own_frames(method, data, tmp_path):
    files = [shutil.copy(data / "ala2" / name, tmp_path) for name in ("run2.xtc", "ala2.gro")]
    result = mm.embed(files[0], top=files[1], method=method, stride=5, landmarks=300, components=3)
    result.save(tmp_path / "cv.h5")
    for file in files:
        (tmp_path / file).unlink()
    loaded = mm.load(tmp_path / "cv.h5")
    assert repr(loaded) == repr(result) and loaded.to_dict() == result.to_dict()
    again = loaded.project(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", stride=5)
    np.testing.assert_allclose(again.cv, result.cv, atol=1e-3 * np.ptp(result.cv))
    for name in ("space", "slow", "layout") if method == "kinetic" else ("space",):
        np.testing.assert_allclose(getattr(again.record, name), getattr(result.record, name), atol=1e-4)
    np.testing.assert_array_equal(again.quality.outside, result.quality.outside)
    assert len(loaded.quality.figure().axes) >= 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", [None, "xyz", "distances"])
def test_turning_every_frame_changes_no_map(method, features, folding):
    frames = folding[:6000:20].atom_slice(range(24))
    turned, rng = frames[:], np.random.default_rng(0)
    turned.xyz = frames.xyz @ Rotation.random(len(frames), random_state=rng).as_matrix() + rng.random((300, 1, 3))
    first, second = (mm.embed(each, method=method, features=features).cv for each in (frames, turned))
    assert np.quantile(abs(second - first), 0.98) < 0.01 * np.ptp(first)


@pytest.mark.parametrize("method", ["kinetic", "diffusion", "sammon", "tica"])
@pytest.mark.parametrize("spooling", [0, np.inf])
def test_chunks_threads_and_the_temporary_file_change_nothing(method, spooling, data, monkeypatch):
    job = {"inputs": data / "ala2/run2.xtc", "top": data / "ala2/ala2.gro", "method": method, "landmarks": 300}
    expected = mm.embed(**job)
    monkeypatch.setattr(rows, "_NUMBERS_PER_PIECE", 5000)
    monkeypatch.setattr(reading, "_MOST_IN_MEMORY", 0)
    monkeypatch.setattr(reading, "_SPOOLING", spooling)
    found = mm.embed(**job, threads=3)
    np.testing.assert_allclose(found.cv, expected.cv, atol=1e-6)
    np.testing.assert_array_equal(found.time, expected.time)
    assert found.notes == expected.notes


def test_the_file_opens_without_this_package(data, tmp_path):
    files = [data / "ala2/run1.xtc", data / "ala2/run2.xtc"]
    result = mm.embed(files, top=data / "ala2/ala2.gro", skip=7, stride=40, temperature=500, label=["a", "ü"])
    result.save(tmp_path / "cv.h5")
    with h5py.File(tmp_path / "cv.h5") as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("mdmanifold", 2)
        assert list(file["files"].asstr()) == list(map(str, files))
        np.testing.assert_array_equal(file["frame"], [*range(7, 12501, 40), *range(7, 6251, 40)])
        np.testing.assert_array_equal(file["time"], file["frame"][:] * np.array([4, 8])[file["trajectory"][:]])
        assert file["free_energy"].attrs["unit"] == "kJ/mol" and np.nanmin(file["free_energy/values"]) == 0
    with xarray.open_dataset(tmp_path / "cv.h5") as opened:
        np.testing.assert_array_equal(opened.cv.sel(component="cv2"), result.to_xarray().cv.sel(component="cv2"))
        assert opened.time.dims == ("row",)
    with xarray.open_dataset(tmp_path / "cv.h5", group="free_energy") as surface:
        assert surface["values"].dims == ("cv1", "cv2")
    table = result.to_dataframe()
    assert table.label.iloc[-1] == "ü" and table.cv1.tolist() == result.cv[:, 0].tolist()


def test_compare_gives_the_maps_of_embed(folding):
    comparison = mm.compare(folding, stride=20)
    assert list(comparison) == list(METHODS) == list(comparison.to_dataframe().index)
    for method in "kinetic", "diffusion", "isomap", "pca":
        alone = mm.embed(folding, stride=20, method=method)
        np.testing.assert_allclose(comparison[method].cv, alone.cv, atol=1e-2)
        np.testing.assert_allclose(comparison[method].record.space, alone.record.space, atol=1e-2)
    assert len({result.quality.intrinsic_dimension for result in comparison.values()}) == 1


def test_options_are_checked_before_the_work():
    with pytest.raises(TypeError, match="Did you mean 'components'"):
        mm.embed("missing.xtc", n_components=3)
    with pytest.raises(mm.InputError, match="--method kinetic or tica"):
        mm.embed("missing.xtc", method="pca", lag=3)
    with pytest.raises(mm.InputError, match="--sigma is a setting of --method sketchmap, not of diffusion"):
        mm.embed("missing.xtc", alpha=1, sigma=1)
    with pytest.raises(mm.InputError, match="no method 'umap'"):
        mm.embed("missing.xtc", method="umap")
