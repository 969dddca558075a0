"""A damaged file gives its good frames or an error, and what the error advises works."""

import re
import struct
import subprocess
import warnings

import numpy as np
import pytest

from mdmanifold.errors import InputError, InputWarning

FORMATS = ["xtc", "trr", "dcd", "nc"]
N_FRAMES = 40


class Run:
    """A wrapped protein in a file, which is written again with each damage."""

    def __init__(self, lab, path, protein=None):
        protein = lab.tumbled(lab.protein(n_frames=N_FRAMES)) if protein is None else protein
        self.lab, self.path, self.trajectory = lab, path, lab.wrapped(protein, (5, 5, 5))
        self.trajectory.time = 10.0 * np.arange(len(protein))
        self.trajectory.save(str(path))
        self.content = path.read_bytes()
        self.rows = self.read()

    def read(self, **options):
        return self.lab.rows(self.path, top=self.trajectory.topology, **options)

    def start(self, frame):
        if self.path.suffix == ".xtc":
            return [m.start() for m in re.finditer(re.escape(self.content[:8]), self.content)][frame]
        short = self.path.with_stem("short")
        self.trajectory[:2].save(str(short))
        size = (len(self.content) - short.stat().st_size) // (len(self.rows) - 2)
        return len(self.content) - (len(self.rows) - frame) * size

    def write(self, position, replacement):
        content = self.content[:position] + replacement + self.content[position + len(replacement) :]
        self.path.write_bytes(content[: len(self.content)])

    def flip(self, position, bit):
        self.write(position, bytes([self.content[position] ^ 1 << bit]))


def sweep(run, count, rng):
    """Yields the damage after which frames were lost or changed without an error."""
    starts = np.array([run.start(frame) for frame in range(len(run.rows))] + [len(run.content)])
    header = {".xtc": 92, ".trr": 84, ".dcd": 4, ".nc": 0}[run.path.suffix]
    for trial in range(count):
        kind, position, kept = ("cut", "zeros", "flip")[trial % 3], int(rng.integers(len(run.content))), len(run.rows)
        if kind == "cut":
            run.path.write_bytes(run.content[:position])
            kept = np.count_nonzero(starts[1:] <= position)
        elif kind == "zeros":
            size = int(rng.choice([512, 4096]))
            run.write(position := position // size * size, bytes(size))
            kept = np.count_nonzero(starts[1:] <= position) if position + size > starts[-2] else kept
        else:
            in_file_header = starts[0] and (trial % 2 or not header)
            position = rng.integers(starts[0]) if in_file_header else rng.choice(starts[:-1]) + rng.integers(header)
            if run.path.suffix == ".xtc" and 16 <= position - starts[starts <= position][-1] < 52:
                continue  # the box's digits are data, and no format can tell whether those are right
            run.flip(position, int(rng.integers(8)))
            kept -= position >= starts[-2]
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                rows = run.read(features="distances")
        except InputError as error:
            assert run.path.name in str(error)
            continue
        expected = np.linalg.norm(run.rows[:, :, None] - run.rows[:, None], axis=3)[
            :, *np.triu_indices(run.rows.shape[1], 1)
        ]
        if not kept <= len(rows) <= len(expected) or np.abs(rows - expected[: len(rows)]).max() > 0.02:
            yield kind, position, len(rows)


@pytest.mark.parametrize("suffix", FORMATS)
def test_seeded_damage_never_loses_or_changes_frames_in_silence(lab, tmp_path, suffix):
    assert list(sweep(Run(lab, tmp_path / f"run.{suffix}"), 45, np.random.default_rng(0))) == []


@pytest.mark.parametrize(("suffix", "count"), [("xtc", 88), ("trr", 52)])
def test_a_flipped_byte_count_is_named_and_the_frames_before_it_can_be_kept(lab, tmp_path, suffix, count):
    run = Run(lab, tmp_path / f"my run.{suffix}")
    for bit in range(2, 32):
        run.flip(run.start(7) + count + 3 - bit // 8, bit % 8)
        with pytest.raises(InputError, match="damaged at frame 7:") as error:
            run.read()
    subprocess.run(str(error.value).partition("that one: ")[2], shell=True, check=True, cwd=tmp_path)
    run.path = tmp_path / f"intact.{suffix}"
    np.testing.assert_array_equal(run.read(), run.rows[:7])


def test_a_byte_count_that_leads_to_a_later_frame_skips_none(lab, tmp_path):
    run = Run(lab, tmp_path / "run.xtc")
    run.write(run.start(7) + 88, struct.pack(">i", run.start(9) - run.start(7) - 92))
    with pytest.raises(InputError, match="damaged at frame 7:"):
        run.read(stride=5)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_hole_within_the_coordinates_is_refused(lab, tmp_path, suffix):
    run = Run(lab, tmp_path / f"run.{suffix}")
    run.write(run.start(11) + 160, bytes(256))
    with pytest.raises(InputError, match=r"frame 11\b"):
        run.read()


def test_a_hole_in_a_dcd_is_refused_even_where_it_stretches_no_bond(lab, tmp_path):
    run = Run(lab, tmp_path / "run.dcd")
    run.trajectory.xyz = lab.protein(n_frames=N_FRAMES).xyz / np.float32([10, 1, 1])
    run.trajectory.xyz[:, 100:, 2] = 0  # flat by design
    run.trajectory.save(str(run.path))
    run.content, rows = run.path.read_bytes(), run.read()
    run.write(run.start(11) + 160, bytes(256))
    with pytest.raises(InputError, match="damaged at frame 11") as error:
        run.read()
    subprocess.run(str(error.value).partition("that one: ")[2], shell=True, check=True, cwd=tmp_path)
    run.path = tmp_path / "intact.dcd"
    np.testing.assert_array_equal(run.read(), rows[:11])


def test_a_netcdf_count_that_lags_behind_costs_no_frame(lab, tmp_path):
    run = Run(lab, tmp_path / "run.nc")
    run.write(4, struct.pack(">i", 8))
    np.testing.assert_array_equal(run.read(), run.rows)
    run.path.write_bytes(run.content + bytes(8192))
    with pytest.warns(InputWarning, match="40 complete frames"):
        np.testing.assert_array_equal(run.read(), run.rows)


@pytest.mark.parametrize("suffix", ["trr", "dcd"])
def test_the_frames_around_a_bad_one_can_be_kept_as_advised(lab, tmp_path, suffix):
    run = Run(lab, tmp_path / f"run.{suffix}")
    run.trajectory.xyz[17] = np.nan
    run.trajectory.save(str(run.path))
    with pytest.raises(InputError, match="frame 17 ") as error:
        run.read()
    skip, end = re.search(r"--skip (\d+).*--end (?:of )?(\d+)", str(error.value)).groups()
    before = {"dt": 0.1, "end": 0.1 * int(end)} if suffix == "dcd" else {"end": float(end)}
    np.testing.assert_array_equal(run.read(skip=int(skip)), run.rows[18:])
    np.testing.assert_array_equal(run.read(**before), run.rows[:17])
