"""The atoms of a GROMACS run input, numbered as GROMACS writes them to a .gro file.

MDAnalysis decodes the file. Its Universe counts residues from 1 whatever their numbers, so its parts are called here.
"""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mdmanifold.errors import import_extra
from mdmanifold.frames.topology.molecules import AtomRecord

_WITH_NUMBERS, _PACKED = 63, 119  # the first versions of the format that hold residue numbers, and that do not pad


def tpr_atoms(path: str) -> Iterator[AtomRecord]:
    import_extra("MDAnalysis", "mdanalysis", f"Unlike a .gro or .pdb file of the same atoms, {path}")
    tpx: Any = import_module("MDAnalysis.topology.tpr.utils")
    data = tpx.TPXUnpacker(Path(path).read_bytes())
    header = tpx.read_tpxheader(data)
    is_packed = header.fver >= _PACKED and header.fgen >= 27
    data = tpx.TPXUnpacker2020.from_unpacker(data) if is_packed else data
    if header.bBox:
        tpx.extract_box_info(data, header.fver)
    tpx.ndo_real(data, header.ngtc * (2 if header.fver < 69 else 1))
    symbols = tpx.do_symtab(data)
    tpx.do_symstr(data, symbols)
    tpx.do_ffparams(data, header.fver)
    kinds = [_molecule(tpx, data, symbols, header.fver, is_packed) for _ in range(data.unpack_int())]
    # Molecules of one residue, such as water, are counted on from the highest number in the others.
    last = max((max(numbers) for _, numbers in kinds if len(numbers) > 1), default=0)
    molecule = 0
    for index in range(data.unpack_int()):
        block = tpx.do_molblock(data)
        kind, numbers = kinds[block.molb_type]
        name = kind.name.decode()
        atoms = [(a.resname.decode(), a.resid, a.name.decode(), a.element_symbol) for a in kind.atomkinds]
        chain = (name.removeprefix("Protein_chain_"), f"seg_{index}_{name}")
        for _ in range(block.molb_nmol):
            last += len(numbers) == 1
            for residue, place, atom, element in atoms:
                number = numbers[place] if len(numbers) > 1 else last
                yield (residue, str(number), *chain, molecule, place), atom, element
            molecule += 1


def _molecule(tpx: Any, data: Any, symbols: list[bytes], version: int, is_packed: bool) -> tuple[Any, list[int]]:
    """A kind of molecule, and the numbers of its residues."""
    start = data.get_position()
    tpx.do_symstr(data, symbols)
    count = tpx.do_atoms(data, symbols, version).nres
    numbers = list(range(1, count + 1))
    if version >= _WITH_NUMBERS:  # the atoms end with each residue's name, number and insertion code
        data.set_position(data.get_position() - count * (9 if is_packed else 12))
        numbers = [(data.unpack_int(), data.unpack_int(), data.unpack_uchar())[1] for _ in range(count)]
    data.set_position(start)
    return tpx.do_moltype(data, symbols, version), numbers
