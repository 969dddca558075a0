"""A folder of basin structures and figures. Its index lists what was written, so only those files are ever replaced."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.formats.outputs import write_folder
from mdmanifold.results.states.kinetics import Kinetics
from mdmanifold.results.states.passage import Passage
from mdmanifold.states.states import States
from mdmanifold.views.saving import write_figure
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.base import Frame, Subject

if TYPE_CHECKING:
    import mdtraj
    from matplotlib.figure import Figure


_INDEX = "basins.json"


def check_folder(folder: str | os.PathLike[str] | None, samples: int) -> None:
    """What can be checked before the long work."""
    if samples and folder is None:
        raise InputError("--samples writes trajectories, and so needs a folder. Add -o DIR.")
    if folder is not None and Path(folder).exists() and not Path(folder).is_dir():
        raise InputError(f"{folder} is a file, and the basins need a folder. Choose another name.")


def save_basins(
    analysis: Analysis,
    description: dict[str, Any],
    folder: str | os.PathLike[str],
    samples: int,
    kinetics: list[Kinetics],
    passage: Passage | None,
    nearest: Frame | None,
    listed: int | None = None,
    labels: np.ndarray | None = None,
    figures: "tuple[Figure, Figure] | None" = None,
) -> dict[str, Any]:
    """Write the folder, and return the basins' description with the paths filled in.

    Clusters have structures only for the first `listed`, `labels` finer than the states', and their own `figures`.
    """
    check_folder(folder, samples)
    folder, subject = Path(folder), analysis.subject
    with _staging(folder) as stage:
        if subject.has_structures or samples:
            for entry in description["basins"][:listed]:
                name = f"basin_{entry['number']}"
                _save_pdb(subject.structures([entry["row"]]), stage / f"{name}.pdb")
                entry["structure"] = str(folder / f"{name}.pdb")
                if samples:
                    _save_xtc(sample_structures(subject, analysis.states, entry["row"], samples), stage / f"{name}.xtc")
                    entry["sample"] = str(folder / f"{name}.xtc")
            if passage is not None:
                _save_pdb(passage.structures(), stage / "path.pdb")
                description["path"]["structures"] = str(folder / "path.pdb")
            if passage is not None and passage.transition_state:
                _save_pdb(passage.transition_state_structures(), stage / "transition_state.pdb")
                description["path"]["transition_state_structures"] = str(folder / "transition_state.pdb")
            if nearest is not None:
                _save_pdb(subject.structures([nearest.row]), stage / "nearest.pdb")
                description["nearest"]["structure"] = str(folder / "nearest.pdb")
        if passage is not None:
            write_figure(passage.figure(), stage / "path.png")
        plain, with_errors = figures or (views.landscape.figure(analysis, each, basins=True) for each in (False, True))
        write_figure(plain, stage / "basins.png")
        write_figure(with_errors, stage / "errors.png")
        if moving := [each for each in kinetics if each.populations.transitions.any()]:
            systems = {each.system: (each.rates, each.populations) for each in moving}
            write_figure(views.kinetics.figure(systems), stage / "kinetics.png")
        _write_labels(analysis, analysis.states.labels if labels is None else labels, passage, stage / "frames.csv")
        description["files"] = {file.name: _digest(file) for file in sorted(stage.iterdir())}
        (stage / _INDEX).write_text(json.dumps({"format": "mdmanifold basins"} | description, indent=1))
        _move_in(stage, folder, subject.paths())
    return description


def sample_structures(subject: Subject, states: States, row: int, size: int) -> "mdtraj.Trajectory":
    """Up to `size` frames of this row's basin and system, drawn by weight."""
    if size < 1:
        raise InputError(f"--samples is {size}. Give the number of frames to take from each basin.")
    return subject.structures(states.sample(states.labels[row], size, subject.runs_like(row)))


def _write_labels(analysis: Analysis, labels: np.ndarray, passage: Passage | None, path: Path) -> None:
    import pandas as pd

    origin = analysis.subject.ensemble.origin
    columns = {"trajectory": origin.trajectory, "frame": origin.frame, "basin": labels + 1}
    if analysis.states.between is not None:
        columns["last_named"] = analysis.states.visited + 1
    if (ensemble := analysis.states.ensemble).flows:
        columns["weight"] = (ensemble.weights * len(ensemble)).round(4)
    if passage is not None and passage.committor is not None:
        columns["committor"] = passage.committor.round(3)
    pd.DataFrame(columns).to_csv(path, index=False)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A temporary folder, which also spares mdtraj's writers the names that they cannot open."""
    try:
        with tempfile.TemporaryDirectory() as stage:
            yield Path(stage)
    except OSError as error:
        raise InputError(
            f"Could not write {folder}: {error.strerror or error}. Its files are first made in the temporary folder, "
            "which TMPDIR sets. Any earlier files are unchanged."
        ) from error


def _save_xtc(structures: "mdtraj.Trajectory", path: Path) -> None:
    """It is read back, since mdtraj does not notice when the last bytes fail to reach the disk."""
    import mdtraj

    with suppress(RuntimeError):
        structures.save_xtc(str(path))
        if len(mdtraj.load_xtc(str(path), top=structures.topology)) == len(structures):
            return
    raise OSError(f"{path.name} was cut short")


def _save_pdb(structures: "mdtraj.Trajectory", path: Path) -> None:
    """With the insertion codes, which mdtraj leaves out."""
    structures.save_pdb(str(path))
    codes = cycle(atom.residue.insertion_code for atom in structures.topology.atoms)
    text = re.sub(r"(?m)^((?:ATOM  |HETATM).{20}).", lambda line: f"{line[1]}{next(codes):1.1}", path.read_text())
    path.write_text(text)


def _move_in(stage: Path, folder: Path, inputs: list[Any]) -> None:
    earlier = _earlier_files(folder)

    def is_ours(path: Path) -> bool:
        return bool(earlier) if path.name == _INDEX else path.name in earlier and earlier[path.name] == _digest(path)

    write_folder(folder, {file.name: file.read_bytes() for file in stage.iterdir()}, is_ours, inputs)


def _earlier_files(folder: Path) -> dict[str, str]:
    try:
        index = json.loads((folder / _INDEX).read_bytes())
        return dict(index["files"]) if index["format"] == "mdmanifold basins" else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
