"""Topology files and objects, as a record per atom.

The common formats are read here. That is quick for solvated systems, and keeps the file's own names and numbers.
"""

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import groupby, islice, pairwise, takewhile
from operator import itemgetter
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.readers.text import PdbReader, has_alternate_locations, open_bytes, pdb_atom_lines, xyz_columns
from mdmanifold.frames.topology.molecules import AtomRecord
from mdmanifold.frames.topology.tpr import tpr_atoms


def _lines(path: str) -> Iterator[str]:
    with io.TextIOWrapper(open_bytes(path), "latin-1", newline="\n") as file:
        yield from file


def gro_atoms(path: str) -> Iterator[AtomRecord]:
    lines = _lines(path)
    count = int(list(islice(lines, 2))[1])
    for residue, atoms in groupby(islice(lines, count), key=itemgetter(slice(10))):
        site = (residue[5:].strip(), residue[:5].strip())
        for line in atoms:
            yield site, line[10:15].strip(), ""


def pdb_atoms(path: str) -> Iterator[AtomRecord]:
    with open_bytes(path) as file:
        lines = PdbReader.next_frame(file)
    atoms = pdb_atom_lines(lines)
    kept, name_end = set(map(id, atoms)), 16 if has_alternate_locations(atoms) else 17
    # Programs put other things where segments belong. Those differ between the atoms of a residue.
    has_segments = not any(
        a[72:76] != b[72:76] and a[17:27] == b[17:27] and not _starts_again(atoms, place)
        for place, (a, b) in enumerate(pairwise(atoms))
    )
    chain, chain_id = 0, None
    for raw in lines:
        if id(raw) in kept:
            line = raw.decode("latin-1")
            chain, chain_id = chain + (line[21] != chain_id), line[21]
            segment = line[72:76].strip() if has_segments else ""
            site = (line[17:21].strip(), line[22:27].strip(), chain_id.strip(), segment, chain - 1)
            yield site, line[12:name_end].strip(), line[76:78].strip()
        elif raw.startswith(b"TER"):
            chain_id = None


def _starts_again(atoms: list[bytes], place: int) -> bool:
    """Whether the atom after this place has the name of an earlier one in a residue of its name and number."""
    following = atoms[place + 1]
    earlier = takewhile(lambda line: line[17:27] == following[17:27], map(atoms.__getitem__, range(place, -1, -1)))
    return any(line[12:17] == following[12:17] for line in earlier)


def psf_atoms(path: str) -> Iterator[AtomRecord]:
    lines = _lines(path)
    count = next((int(line.split()[0]) for line in lines if "!NATOM" in line), 0)
    chain, last = -1, None
    for line in islice(lines, count):
        fields = line.split()
        if "." in fields[5]:  # the charge comes a field early where the segment is blank
            fields.insert(1, "")
        _, segment, number, residue, atom = fields[:5]
        chain, last = chain + (segment != last), segment
        yield (residue, number, "", segment, chain), atom, ""


def prmtop_atoms(path: str) -> Iterator[AtomRecord]:
    """Residues count from 1, as in Amber's own masks."""
    sections = dict(re.findall(r"%FLAG (\w+)(.*?)(?=%FLAG|\Z)", "".join(_lines(path)), re.DOTALL))
    if "RESIDUE_POINTER" not in sections:
        raise InputError(
            f"{path} is not an Amber topology. For a GROMACS run, give a .gro, .pdb or .tpr file that has the same "
            "atoms as the trajectory."
        )

    def fields(flag: str, width: int) -> list[str]:
        lines = [line.rstrip() for line in sections[flag].splitlines() if not line.startswith("%")]
        return [line[start : start + width].strip() for line in lines for start in range(0, len(line), width)]

    atoms = fields("ATOM_NAME", 4)
    starts = [int(first) - 1 for first in fields("RESIDUE_POINTER", 8)] + [len(atoms)]
    for index, residue in enumerate(fields("RESIDUE_LABEL", 4)):
        for atom in atoms[starts[index] : starts[index + 1]]:
            yield (residue, str(index + 1)), atom, ""


def prmtop_box_angles(path: str) -> tuple[float, float, float]:
    """The file holds one. A truncated octahedron has three alike."""
    found = re.search(r"%FLAG BOX_DIMENSIONS\s+(?:%.*\s+)+(\S+)", "".join(_lines(path)))
    beta = float(found[1]) if found else 90.0
    return (beta, beta, beta) if abs(beta - 109.47) < 0.1 else (60, 90, 60) if beta == 60 else (90, beta, 90)


def hdf5_atoms(path: str) -> Iterator[AtomRecord]:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        chains = json.loads(file["topology"][0])["chains"] if "topology" in file else []
    for index, chain in enumerate(chains):
        for residue in chain["residues"]:
            number, segment = str(residue.get("resSeq", residue["index"])), residue.get("segmentID", "")
            site = (residue["name"], number, chain.get("chain_id") or "", segment, index, residue["index"])
            for atom in residue["atoms"]:
                yield site, atom["name"], atom["element"]


def xyz_atoms(path: str) -> Iterator[AtomRecord]:
    lines = _lines(path)
    count, comment = islice(lines, 2)
    column = xyz_columns(comment.encode("latin-1"))[0]
    return nameless_atoms([line.split()[column] for line in islice(lines, int(count))])


def nameless_atoms(names: list[str]) -> Iterator[AtomRecord]:
    return ((("UNK", str(index + 1)), name, name) for index, name in enumerate(names))


def mdtraj_atoms(topology: Any) -> Iterator[AtomRecord]:
    for atom in map(topology.atom, range(topology.n_atoms)):
        residue, chain = atom.residue, atom.residue.chain
        site = (residue.name, str(residue.resSeq), (chain.chain_id or "").strip(), residue.segment_id, chain.index)
        yield (*site, residue.index), atom.name, atom.element.symbol if atom.element else ""


def mdanalysis_atoms(group: Any) -> Iterator[AtomRecord]:
    atoms = group.universe.atoms

    def column(name: str, missing: str) -> list[Any]:
        return getattr(atoms, name).tolist() if hasattr(atoms, name) else [missing] * len(atoms)

    numbers = [f"{number}{code}" for number, code in zip(column("resids", "1"), column("icodes", ""), strict=True)]
    chain_ids, segments = column("chainIDs", ""), column("segids", "")
    molecules = list(zip(chain_ids, segments, column("molnums", ""), strict=True))
    chains = np.cumsum([0] + [a != b for a, b in pairwise(molecules)]).tolist()
    sites = zip(column("resnames", "UNK"), numbers, chain_ids, segments, chains, atoms.resindices.tolist(), strict=True)
    return zip(sites, column("names", "X"), column("elements", ""), strict=True)


def load_with_mdtraj(path: str, suffix: str) -> Any:
    """Through a plain copy, since mdtraj goes by the file's name, and only in lower case."""
    import mdtraj as md

    with tempfile.TemporaryDirectory() as folder:
        with open_bytes(path) as original, open(os.path.join(folder, f"copy{suffix}"), "wb") as copy:
            shutil.copyfileobj(original, copy)
        return md.load(copy.name)


TOPOLOGY_FORMATS: dict[str, Callable[[str], Iterator[AtomRecord]]] = {
    ".gro": gro_atoms,
    ".psf": psf_atoms,
    ".tpr": tpr_atoms,
    ".xyz": xyz_atoms,
    ".mol2": lambda path: mdtraj_atoms(load_with_mdtraj(path, ".mol2").topology),
    **dict.fromkeys([".pdb", ".ent"], pdb_atoms),
    **dict.fromkeys([".prmtop", ".parm7", ".prm7", ".top"], prmtop_atoms),
    **dict.fromkeys([".h5", ".hdf5"], hdf5_atoms),
    **dict.fromkeys([".cif", ".mmcif", ".pdbx"], lambda path: mdtraj_atoms(load_with_mdtraj(path, ".cif").topology)),
}
