import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from mdmanifold.errors import InputError
from mdmanifold.formats.outputs import Destination, claim, write_folder, writing


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_jobs_that_write_at_once_get_a_name_each():
    together = Barrier(6, timeout=30)

    def job(number):
        together.wait()
        with Destination(None, "cv.h5", ".png").reserved() as path, writing(path) as file:
            together.wait()
            file.write_text(str(number))

    Path("cv_2.png").touch()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(job, range(6)))
    maps = ["cv.h5", *(f"cv_{number}.h5" for number in range(3, 8))]
    assert sorted(os.listdir()) == sorted([*maps, "cv_2.png"])
    assert sorted(int(Path(name).read_text()) for name in maps) == list(range(6))


def test_a_failure_leaves_neither_a_reservation_nor_a_folder():
    with pytest.raises(KeyboardInterrupt), Destination(None, "cv.h5").reserved() as path, writing(path) as file:
        file.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="Cannot write"):
        write_folder(Path("new/states"), {"fine": b"", "missing/folder": b""}, lambda _: True)
    assert os.listdir() == []


def test_protection_is_respected_and_privacy_is_kept():
    path = Path("cv.h5")
    path.write_text("old"), path.chmod(0o444)
    with pytest.raises(InputError, match="write-protected"):
        claim(path, lambda _: True)
    for files in {"cv.h5": b"new"}, {"other": b"new"}:  # the second would remove it as stale
        with pytest.raises(InputError, match="write-protected"):
            write_folder(Path(), files, lambda _: True)
    assert os.listdir() == ["cv.h5"] and path.read_text() == "old"
    path.chmod(0o600)
    with writing(claim(path, lambda _: True)) as file:
        file.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
