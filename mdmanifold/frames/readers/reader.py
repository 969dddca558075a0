"""What every trajectory reader offers, and the pieces they share."""

import mmap
import os
import shlex
from abc import ABC, abstractmethod

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.clock import Clock

NM_PER_ANGSTROM = np.float32(0.1)

Snapshots = tuple[np.ndarray, np.ndarray]
"""Coordinates (frames, atoms, 3) and box vectors (frames, 3, 3), float32 in nm.

A box vector of zeros marks a direction that is not periodic.
"""


class Reader(ABC):
    """The frames that an input held when it was opened."""

    name: str
    """The absolute path, or a description in angle brackets."""
    n_atoms: int
    n_frames: int
    clock = Clock()
    is_cut = False
    """Whether an incomplete frame follows."""

    @abstractmethod
    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        """New arrays for the given frames and atoms, both ascending."""

    def checked_read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        """As `read`, with a message for whatever a bad file makes it raise. Bad numbers are for the caller to find."""
        try:
            with np.errstate(all="ignore"):
                return self.read(frames, atoms)
        except InputError:
            raise
        except (OSError, TypeError, ValueError, IndexError) as error:
            raise InputError(
                f"{self.name} is damaged, or changed while it was read ({error}). Check it and try again."
            ) from error

    def damaged(self, frame: int, byte: int | None = None) -> InputError:
        """`byte` is where the frame starts, if the file can be cut there."""
        problem = f"{self.name} is damaged at frame {frame}: it cannot be decoded."
        if not frame or byte is None:
            return InputError(f"{problem} Copy the file again.")
        return InputError(
            f"{problem} Copy the file again, or keep the frames before that one: "
            f"head -c {byte} {shlex.quote(self.name)} > intact{os.path.splitext(self.name)[1]}"
        )


def mapped(path: str) -> mmap.mmap:
    """The bytes of a file. Only pages that are touched take memory, and only while the result is alive."""
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def gather(stored: np.ndarray, frames: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """A new array of `stored[frames][:, atoms]`, which touches little else."""
    first, span = atoms[0], atoms[-1] - atoms[0] + 1
    if span > 16 * len(atoms):
        return stored[frames[:, None], atoms]
    block = stored[frames, first : first + span]
    return block if span == len(atoms) else block.take(atoms - first, axis=1)


def no_boxes(n_frames: int) -> np.ndarray:
    return np.zeros((n_frames, 3, 3), dtype=np.float32)


def box_vectors(lengths: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Boxes (frames, 3, 3) from edge lengths and angles in degrees, a along x and b in the xy plane."""
    if not lengths.all():  # angles with an edge that is missing mean nothing
        angles = np.where((np.roll(lengths, 1, axis=1) == 0) | (np.roll(lengths, 2, axis=1) == 0), 90, angles)
    cos_bc, cos_ac, cos_ab = np.cos(np.radians(angles, dtype=np.float64)).round(12).T
    boxes = np.zeros((len(lengths), 3, 3))
    with np.errstate(all="ignore"):
        sin_ab = np.sqrt(1 - cos_ab**2)
        c_y = (cos_bc - cos_ac * cos_ab) / sin_ab
        boxes[:, 0, 0] = 1
        boxes[:, 1, 0], boxes[:, 1, 1] = cos_ab, sin_ab
        boxes[:, 2, 0], boxes[:, 2, 1], boxes[:, 2, 2] = cos_ac, c_y, np.sqrt(1 - cos_ac**2 - c_y**2)
        return (boxes * lengths[:, :, None]).astype(np.float32)
