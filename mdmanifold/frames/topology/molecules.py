"""The atoms of a system, by residue and chain. Bonds are not kept: files lack some and invent others."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from mdmanifold.frames.topology.residues import POLYMER, Kind, Template, template


class Site(NamedTuple):
    """What a file says of the residue that an atom is in."""

    name: str
    number: str
    """With its insertion code."""
    chain_id: str = ""
    segment: str = ""
    file_chain: int = 0
    """Counts the chains as the file delimits them."""
    serial: int = 0
    """Tells apart neighbours that are otherwise alike."""


AtomRecord = tuple[tuple, str, str]
"""The fields of a `Site`, the atom's name, and its element or nothing."""


@dataclass(slots=True)
class Residue:
    template: Template
    site: Site
    index: int
    start: int
    """Its first atom."""
    number: int
    chain: int = -1
    """Counts the polymer chains; -1 outside them."""

    @property
    def kind(self) -> Kind:
        return self.template.kind

    @property
    def atoms(self) -> range:
        return range(self.start, self.start + len(self.template.atoms))

    def atom(self, *names: str) -> int:
        """The first of these atoms that it has, or -1."""
        own = self.template.atoms
        for name in names:
            if name in own:
                return self.start + own.index(name)
        return -1


class Molecules:
    def __init__(self, name: str, records: Iterable[AtomRecord], anonymous: bool = False) -> None:
        self.name = name
        """Of the file or object that described them."""
        self.anonymous = anonymous
        """There was no topology, so each atom is a residue of its own."""
        self.residues: list[Residue] = []
        self.n_atoms = 0
        for fields, atoms in groupby(records, key=itemgetter(0)):
            _, names, elements = zip(*atoms, strict=True)
            site = Site(*fields)
            digits = site.number.rstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
            size = _residue_size(site.name, names, elements)
            for start in range(0, len(names), size):
                following = self.residues[-1].number + 1 if self.residues else 1  # past 9999 some files write stars
                number = int(digits) if digits.lstrip("-").isdigit() else following
                kind = template(site.name, names[:size], elements[:size])
                own = site._replace(serial=-start) if start else site
                self.residues.append(Residue(kind, own, len(self.residues), self.n_atoms, number))
                self.n_atoms += size
        _mark_go_sites(self.residues)
        self.chains = _find_chains(self.residues)

    @cached_property
    def residue_of(self) -> np.ndarray:
        """Per atom: the index of its residue."""
        return np.repeat(np.arange(len(self.residues)), np.diff([r.start for r in self.residues] + [self.n_atoms]))

    @cached_property
    def signature(self) -> int:
        """Equal for topologies that list the same residues and atoms in the same order."""
        kinds = {id(r.template): r.template for r in self.residues}
        codes = {key: zlib.crc32(repr((kind.name, kind.atoms)).encode()) for key, kind in kinds.items()}
        return zlib.crc32(np.array([codes[id(residue.template)] for residue in self.residues], "<u4").tobytes())

    def residues_of(self, atoms: np.ndarray) -> list[Residue]:
        return [self.residues[index] for index in np.unique(self.residue_of[atoms])]

    def residue_label(self, residue: Residue) -> str:
        """As ALA12, or B:ALA12 where there are several chains."""
        name = residue.template.name
        label = f"{name}{'_' if name[-1:].isdigit() else ''}{residue.site.number}"
        return f"{self.chain_names[residue.chain]}:{label}" if residue.chain >= 0 and len(self.chains) > 1 else label

    def atom_label(self, atom: int) -> str:
        if self.anonymous:
            return f"atom {atom}"
        residue = self.residues[self.residue_of[atom]]
        return f"{self.residue_label(residue)}.{residue.template.atoms[atom - residue.start]}"

    @cached_property
    def chain_names(self) -> list[str]:
        """The file's where these tell the chains apart, else letters in order."""
        for names in ([c[0].site.chain_id for c in self.chains], [c[0].site.segment for c in self.chains]):
            if all(names) and len(set(names)) == len(names):
                return names
        return [
            chr(ord("A") + index) if len(self.chains) <= 26 else str(index + 1) for index in range(len(self.chains))
        ]

    def to_mdtraj(self, atoms: np.ndarray | None = None) -> Any:
        """An `mdtraj.Topology` of these ascending atoms, or of all, with the bonds of standard residues."""
        import mdtraj as md

        topology, wanted = md.Topology(), np.arange(self.n_atoms) if atoms is None else atoms
        taken = set(wanted.tolist())
        for (index, _), residues in groupby(self.residues_of(wanted), key=lambda r: (r.chain, r.site.file_chain)):
            members = list(residues)
            name = self.chain_names[index] if index >= 0 else members[0].site.chain_id
            chain = topology.add_chain(name if len(name) == 1 else None)
            for residue in members:
                kind = residue.template
                added = topology.add_residue(kind.name, chain, residue.number, residue.site.segment)
                added.insertion_code = residue.site.number.lstrip("-0123456789*")
                for atom, atom_name, symbol in zip(residue.atoms, kind.atoms, kind.elements, strict=True):
                    if atom in taken:
                        topology.add_atom(atom_name, mdtraj_element(symbol), added)
        topology.create_standard_bonds()
        return topology


def mdtraj_element(symbol: str) -> Any:
    from mdtraj import element

    try:
        return element.get_by_symbol(symbol)
    except KeyError:
        return element.virtual


@lru_cache(maxsize=256)
def _residue_size(name: str, atoms: tuple[str, ...], elements: tuple[str, ...]) -> int:
    """Copies of a residue run together where their numbers overflow. A ligand's names may repeat too, if few."""
    size = len(set(atoms))
    if atoms == atoms[:size] * (len(atoms) // size) and (
        size > 3 or template(name, atoms[:size], elements[:size]).kind is not Kind.OTHER
    ):
        return size
    return len(atoms)


def _mark_go_sites(residues: list[Residue]) -> None:
    """A Martini Go model has a site named CA on top of each backbone bead. Listed apart, they look like a chain."""
    beads = [residue for residue in residues if residue.template.kind is Kind.BEAD]
    if any("BB" in residue.template.atoms for residue in beads):
        for residue in beads:
            if residue.template.atoms == ("CA",):
                residue.template = replace(residue.template, kind=Kind.VIRTUAL, elements=("",))


def _find_chains(residues: list[Residue]) -> list[list[Residue]]:
    """Number the polymer chains. What looks like a monomer but stands alone, such as ATP or SAH, is a ligand."""
    chains: list[list[Residue]] = []
    for stretch in _stretches(residues):
        if len(stretch) == 1 or (len(stretch) <= 4 and not any(r.template.is_standard for r in stretch)):
            for residue in stretch:
                residue.template = replace(residue.template, kind=Kind.OTHER)
            continue
        for residue in stretch:
            residue.chain = len(chains)
        chains.append(stretch)
    return chains


def _stretches(residues: list[Residue]) -> Iterator[list[Residue]]:
    stretch: list[Residue] = []
    for residue in residues:
        if residue.kind in POLYMER:
            if stretch and not _continues(stretch[-1], residue):
                yield stretch
                stretch = []
            stretch.append(residue)
    if stretch:
        yield stretch


def _continues(last: Residue, residue: Residue) -> bool:
    step = residue.number - last.number
    return (
        (last.site.file_chain, last.site.segment) == (residue.site.file_chain, residue.site.segment)
        and not last.template.ends_chain
        and residue.template.name != "ACE"
        and (last.kind is Kind.NUCLEOTIDE) == (residue.kind is Kind.NUCLEOTIDE)
        and (step in (0, 1) or (step > 1 and residue.template.is_standard))
    )
