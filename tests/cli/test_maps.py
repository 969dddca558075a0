import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.datasets import load_iris

import mdmanifold as mm
from mdmanifold.cli.app import app, run

COMMAND = [sys.executable, "-m", "mdmanifold"]


@pytest.fixture
def alanine(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [str(data / "ala2/run2.xtc"), "--top", str(data / "ala2/ala2.gro"), "--stride", "20"]


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_embed_info_and_project(alanine, capsys):
    assert run(["embed", *alanine, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["frames"], summary["output"], summary["plot"]) == (313, "cv.h5", "cv.png")
    np.testing.assert_array_equal(mm.load("cv.h5").cv, mm.embed(alanine[0], top=alanine[2], stride=20).cv)
    assert run(["info", "cv.h5", "-o", "quality.svg"]) == 0
    assert "made whole" in capsys.readouterr().out
    assert run(["project", "cv.h5", *alanine, "-o", "again.h5"]) == 0
    np.testing.assert_allclose(mm.load("again.h5").cv, mm.load("cv.h5").cv, atol=1e-4)
    assert set(folder()) == {"cv.h5", "cv.png", "quality.svg", "again.h5", "again.png"}


def test_matrix_and_a_map_of_it(alanine):
    assert run(["matrix", *alanine]) == run(["matrix", *alanine, "--features", "torsions", "-o", "angles.h5"]) == 0
    with h5py.File("matrix.h5") as square, h5py.File("angles.h5") as angles:
        assert square["matrix"].shape == (313, 313) and square["matrix"][:].max() < 0.2
        assert list(angles["feature"].asstr()) == ["phi ALA2", "psi ALA2"]
    assert run(["embed", "matrix.h5", "--precomputed"]) == 0
    np.testing.assert_allclose(mm.load("cv.h5").cv, mm.embed(alanine[0], top=alanine[2], stride=20).cv, atol=1e-3)


def test_sammon_and_compare_on_a_table(alanine, capsys):
    np.savetxt("iris.csv", load_iris().data, delimiter=",", header="a,b,c,d", comments="")
    assert run(["embed", "iris.csv", "--method", "sammon", "--landmarks", "all", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["quality"]["stress"] <= 0.0041
    assert run(["compare", "iris.csv", "--methods", "pca,diffusion", "--bandwidth", "auto", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["methods"]["diffusion"]["bandwidth"] > 0


def test_only_an_earlier_map_is_replaced_and_only_on_request(alanine, capsys):
    assert run(["embed", *alanine]) == run(["matrix", *alanine]) == 0
    with h5py.File("trajectory.h5", "w") as file:
        file["coordinates"] = [1.0]
    Path("photo.png").write_bytes(b"mine")
    before = folder()
    for command in (
        ["embed", *alanine, "-o", "trajectory.h5"],
        ["embed", *alanine, "-o", "matrix.h5"],
        ["embed", *alanine, "-o", "photo.h5"],
        ["matrix", *alanine, "-o", "cv.h5"],
        ["project", "cv.h5", *alanine, "-o", "cv.h5"],
    ):
        assert run(command) == 1 and "will not be replaced" in capsys.readouterr().err
    assert folder() == before
    assert run(["embed", *alanine, "--method", "pca"]) == 0
    assert before.items() <= folder().items() and "cv_2.png" in folder()
    assert run(["embed", *alanine, "--method", "pca", "-o", "cv.h5"]) == 0
    assert mm.load("cv.h5").settings["method"] == "pca" and folder()["cv.png"] != before["cv.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed missing.xtc --top {data}/ala2/ala2.gro -o cv.h5", "missing.xtc"),
        ("embed {data}/ala2/run2.xtc --top {data}/folding/native.pdb -o cv.h5", "62"),
        ("embed {data}/ala2/run2.xtc --top {data}/ala2/ala2.gro --select water -o cv.h5", "water"),
        ("embed {data}/ala2/run2.xtc --top {data}/ala2/ala2.gro -o nowhere/cv.h5", "does not exist"),
        ("embed {data}/ala2/run2.xtc --top {data}/ala2/ala2.gro --bandwidth 1e-9", "too small"),
        ("embed {data}/ala2/run2.xtc --method umap", "umap"),
        ("embed {data}/ala2/run2.xtc --threads 0", "threads"),
        ("embed", "--help"),
        ("info {data}/ala2/ala2.gro", "not a map"),
        ("info missing.h5", "no file"),
    ],
)
def test_a_mistake_gets_one_paragraph_and_no_output(alanine, data, arguments, message, capsys):
    assert run([word.format(data=data) for word in arguments.split()]) in (1, 2)
    printed = capsys.readouterr()
    assert message in printed.err and "\n\n" not in printed.err and not printed.out and not folder()


def test_a_full_disk_leaves_the_earlier_map(alanine):
    resource = pytest.importorskip("resource")
    assert run(["embed", *alanine]) == 0
    before = folder()
    failed = subprocess.run(
        [*COMMAND, "embed", *alanine, "--seed", "1", "-o", "cv.h5"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1 and "Could not write cv.h5" in failed.stderr and "Traceback" not in failed.stderr
    assert folder() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_long_work(alanine):
    np.save("points.npy", np.random.default_rng(0).normal(size=(400_000, 40)))
    arguments = ["embed", "points.npy", "--method", "sketchmap", "--components", "2", "--threads", "1"]
    # A shell's background job ignores Ctrl-C, and so would its child, unless a handler is set.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    with process:
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and set(folder()) == {"points.npy"}


def test_every_help_has_an_example(capsys):
    for command in [[], *([name] for name in app if not name.startswith("-"))]:
        assert run([*command, "--help"]) == 0
        assert f"    mdmanifold {''.join(command)}" in capsys.readouterr().out


def test_starting_imports_nothing_heavy():
    script = "import sys, mdmanifold.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "matplotlib", "sklearn"} & set(loaded)


def test_a_file_of_a_later_format_is_refused(alanine):
    assert run(["embed", *alanine]) == 0
    with h5py.File(shutil.copy("cv.h5", "later.h5"), "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(mm.InputError, match="newer"):
        mm.load("later.h5")
