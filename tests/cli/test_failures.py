"""What goes wrong around a job: other jobs, full disks, and names in another encoding."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.results.states import folder as basin_folder
from mdmanifold.workflow import embed

LATIN_1 = os.fsdecode(b"caf\xe9")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and file names of any bytes")


@pytest.fixture
def alanine(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [str(data / "ala2/run2.xtc"), "--top", str(data / "ala2/ala2.gro"), "--stride", "40", "--method", "pca"]


@contextmanager
def files_of_at_most(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_job_that_finishes_second_takes_the_next_name(alanine, monkeypatch, capsys):
    make_map = embed.make_map

    def overtaken(*arguments):
        monkeypatch.setattr(embed, "make_map", make_map)
        assert run(["embed", *alanine, "--components", "3"]) == 0
        return make_map(*arguments)

    monkeypatch.setattr(embed, "make_map", overtaken)
    assert run(["embed", *alanine]) == 0
    assert capsys.readouterr().out.endswith("Wrote cv_2.h5 and cv_2.png\n")
    assert sorted(os.listdir()) == ["cv.h5", "cv.png", "cv_2.h5", "cv_2.png"]
    assert [mm.load(name).cv.shape[1] for name in ("cv.h5", "cv_2.h5")] == [3, 2]


def test_a_failed_write_of_basins_is_one_line_and_leaves_nothing(alanine, capsys):
    result = mm.embed(alanine[0], top=alanine[2], stride=40, method="pca")
    result.save("cv.h5")
    for size in 500, 20_000:  # a structure fails, or a figure
        with files_of_at_most(size):
            assert run(["basins", "cv.h5", "-o", "states"]) == 1
        assert capsys.readouterr().err.splitlines()[-1].startswith("Error: Could not write states: File too large")
        assert os.listdir() == ["cv.h5"]


def test_a_trajectory_that_lacks_its_last_bytes_is_no_success(alanine):
    structures, path = (
        mm.embed(alanine[0], top=alanine[2], stride=40, method="pca").structures(range(50)),
        Path("a.xtc"),
    )
    basin_folder._save_xtc(structures, path)
    size = path.stat().st_size
    for most in 0, size // 2, size - 100, size - 8:
        with pytest.raises(OSError), files_of_at_most(most):
            basin_folder._save_xtc(structures, path)


@linux_only
def test_standard_output_on_a_full_disk():
    with open("/dev/full", "w") as full:
        ended = subprocess.run([sys.executable, "-m", "mdmanifold", "--version"], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 1
    assert ended.stderr.count(b"\n") == 1 and b"standard output: No space left" in ended.stderr


def test_a_label_that_is_not_utf_8_is_refused(alanine, capsys):
    assert run(["embed", *alanine, "--label", LATIN_1]) == 1
    assert capsys.readouterr().err.startswith("Error: The label 'caf?' is not UTF-8") and os.listdir() == []


@linux_only
def test_a_file_name_need_not_be_utf_8(alanine):
    result = mm.embed(shutil.copy(alanine[0], f"{LATIN_1}.xtc"), top=alanine[2], stride=40, method="pca")
    drawn = [result.free_energy().save("fes.png", mark={name: (0, 0)}).read_bytes() for name in (LATIN_1, "caf?")]
    assert drawn[0] == drawn[1]
    for _ in range(2):  # the second must recognise the first
        result.export("plumed", "plumed")
    assert "caf?.xtc" in Path("plumed/plumed.dat").read_text()


@pytest.mark.parametrize("label", ["wild type\r", "wild\r\ntype", "wild\u2028type"])
def test_csv_has_a_line_for_each_frame(alanine, label):
    result = mm.embed(alanine[0], top=alanine[2], stride=40, method="pca", label=label)
    assert len(result.export("cv.csv").path.read_text().splitlines()) == len(result.cv) + 1
    assert list(pd.read_csv("cv.csv")["system"]) == ["wild type"] * len(result.cv)
