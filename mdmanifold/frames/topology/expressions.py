"""The user's selections: mdtraj's language, and GROMACS index groups.

mdtraj parses the text. It is then tested on our own view of each atom, in which `protein`, `backbone` and `element`
hold for every force field, and a name matches both as the file writes it and as it is usually written.
"""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.inputs import require_file
from mdmanifold.frames.topology.molecules import Molecules, Residue, mdtraj_element
from mdmanifold.frames.topology.residues import AMINO_ACIDS, Kind
from mdmanifold.frames.topology.selection import Selection, common_residues
from mdmanifold.words import listed

_EXAMPLES = (
    'Examples: "name CA", "backbone and resSeq 10 to 40" (the file\'s numbers), "resid 0 to 9" (counted from 0), '
    '"chainid 0", "resname LIG and not element H".'
)
_QUOTED = r"\"[^\"]*\"|(?<![\w'])'[^']*'"


class _Names(str):
    """A name that also equals its aliases."""

    aliases: tuple[str, ...] = ()

    def __eq__(self, other: object) -> bool:
        return str(other) == str(self) or str(other) in self.aliases

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _names(name: str, *aliases: str) -> _Names:
    names = _Names(name)
    names.aliases = aliases
    return names


def read_index(path: str | None) -> dict[str, np.ndarray]:
    """The groups of a GROMACS index file, as atoms counted from 0."""
    if path is None:
        return {}
    text = re.sub(r";.*", "", Path(require_file(path)).read_text(encoding="utf-8-sig", errors="replace"))
    groups = re.findall(r"\[\s*(.*?)\s*\]([^\[]*)", text)
    if not groups or not all(re.fullmatch(r"\s*(?:[0-9]{1,9}(?:\s+|\Z))*", numbers) for _, numbers in groups):
        raise InputError(
            f"{path} is not a GROMACS index file, in which each [ name ] is followed by atom numbers. "
            "Make one with gmx make_ndx."
        )
    return {name: np.array(numbers.split(), dtype=np.int64) - 1 for name, numbers in reversed(groups)}


def select(text: str, option: str, molecules: Molecules, groups: dict[str, np.ndarray]) -> Selection:
    """The atoms that `text`, given with `option`, stands for."""
    expression, used = _with_groups(text, groups)
    for name in used:
        if len(groups[name]) and not 0 <= groups[name].min() <= groups[name].max() < molecules.n_atoms:
            raise InputError(
                f"The index group {name} names atoms beyond the {molecules.n_atoms:,} of {molecules.name}. "
                "Make the index file from the same atoms as the trajectory."
            )
    members = {f"group {number}": set(groups[name].tolist()) for number, name in enumerate(used)}
    hints = _EXAMPLES + (f" The index groups are {listed(list(groups)[::-1], 30)}." if groups else "")
    try:
        matches = _parsed(_with_quotes(expression))
        atoms = np.array([atom.index for atom in _atom_views(molecules, members) if matches(atom)], dtype=np.int64)
    except (ValueError, TypeError, AttributeError, RecursionError, re.error) as error:
        raise InputError(f'Cannot understand {option} "{text}". {hints}') from error
    if not len(atoms):
        first, last = (molecules.residue_label(molecules.residues[end]) for end in (0, -1))
        raise InputError(
            f'{option} "{text}" matches no atom of {molecules.name}, whose residues go from {first} to {last} and '
            f"are named {common_residues(molecules)}. {hints}"
        )
    return Selection(_without_bystanders(atoms, text, option, molecules), f'"{text}"')


def _parsed(expression: str) -> Callable[[SimpleNamespace], bool]:
    from mdtraj.core.selection import parse_selection

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 4000))  # mdtraj's parser goes some 300 calls deeper with each bracket
    try:
        return parse_selection(expression).expr
    finally:
        sys.setrecursionlimit(limit)


def _with_groups(text: str, groups: dict[str, np.ndarray]) -> tuple[str, list[str]]:
    """Replace each group's name with a test of the segment name, which is how the atom views carry membership."""
    whole = next((name for name in groups if name.lower() == text.strip().lower()), None)
    if whole is not None and text.strip() not in groups and text.strip() not in ("protein", "backbone", "water"):
        text = whole
    used: list[str] = []

    def substitute(match: re.Match[str]) -> str:
        used.append(match[2].strip("\"'") if match[2] not in groups else match[2])
        return f"{match[1]}(segname 'group {len(used) - 1}')"

    # A group stands where a condition can start. Elsewhere the same word is a value, as in "resname LIG".
    names = "|".join(f"[\"']?{re.escape(name)}[\"']?" for name in sorted(groups, key=len, reverse=True))
    pattern = rf"((?:^|\(|\b(?:and|or|not)\s)\s*)({names})(?=\s*(?:$|\)|\s(?:and|or)\b))"
    return re.sub(pattern, substitute, text) if groups else text, used


def _with_quotes(text: str) -> str:
    """Quote the names that mdtraj cannot parse bare, such as 36H, C1' and Na+."""
    awkward = r"(?<![\w.'])(?:\d+[A-Za-z]\w*'*|[A-Za-z]\w*(?:'+\w*|[+-](?![\w.])))"
    return re.sub(rf"({_QUOTED})|{awkward}", lambda match: match[1] or f'"{match[0]}"', text)


def _atom_views(molecules: Molecules, members: dict[str, set[int]]) -> Iterator[SimpleNamespace]:
    """Objects with the attributes of `mdtraj.Atom` that selections read."""
    shared: dict[int, list[dict[str, object]]] = {}
    for residue in molecules.residues:
        kind, site = residue.template, residue.site
        is_protein = residue.kind in (Kind.AMINO_ACID, Kind.CAP) or kind.name in AMINO_ACIDS or "BB" in kind.atoms
        view = SimpleNamespace(
            index=residue.index,
            name=_names(kind.name, kind.written),
            resSeq=residue.number,
            chain=SimpleNamespace(index=_Chain(site.file_chain, site.chain_id)),
            code=_one_letter(residue) if is_protein else None,
            is_protein=is_protein,
            is_water=residue.kind is Kind.WATER,
            is_nucleic=residue.chain >= 0 and not is_protein,
        )
        if id(kind) not in shared:
            shared[id(kind)] = [
                {
                    "name": _names(name, written),
                    "element": mdtraj_element(symbol),
                    "is_backbone": is_protein and name in ("N", "CA", "C", "O", "BB"),
                    "is_sidechain": is_protein and name not in ("N", "CA", "C", "O", "BB", "HA", "H"),
                }
                for name, written, symbol in zip(kind.atoms, kind.written_atoms, kind.elements, strict=True)
            ]
        for index, attributes in zip(residue.atoms, shared[id(kind)], strict=True):
            groups = [group for group, atoms in members.items() if index in atoms]
            segment = _names(site.segment, *groups) if groups else site.segment
            yield SimpleNamespace(index=index, residue=view, segment_id=segment, **attributes)


class _Chain(int):
    """A chain's index that also equals its letter."""

    letter: str

    def __new__(cls, index: int, letter: str) -> "_Chain":
        chain = super().__new__(cls, index)
        chain.letter = letter
        return chain

    def __eq__(self, other: object) -> bool:
        return other in (int(self), self.letter)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


def _one_letter(residue: Residue) -> str | None:
    return dict(zip(sorted(AMINO_ACIDS), "ARNDCQEGHILKMFPSTWYV", strict=True)).get(residue.template.name)


def _without_bystanders(atoms: np.ndarray, text: str, option: str, molecules: Molecules) -> np.ndarray:
    """Leave out calcium that came along with the C-alphas, and speak up about solvent."""
    residues = molecules.residues_of(atoms)
    if (
        re.search(r"\bCA\b", text)
        and not re.search("resn|resi|resS|index|element", text)
        and any(r.chain >= 0 for r in residues)
    ):
        atoms = np.setdiff1d(atoms, [r.start for r in residues if r.kind is Kind.ION and r.template.atoms == ("CA",)])
    waters = sum(residue.kind is Kind.WATER for residue in residues)
    if waters >= 10:
        warn(
            f'{option} "{text}" includes {waters:,} water molecules, whose diffusion will dominate the distances. '
            'To leave them out, add "and not water".'
        )
    return atoms.astype(np.int64)
