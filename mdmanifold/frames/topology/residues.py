"""What kind of thing a residue is. Its atoms decide, since force fields vary its name and files lack elements."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    AMINO_ACID = auto()
    CAP = auto()
    NUCLEOTIDE = auto()
    BEAD = auto()
    """A residue of a coarse-grained chain."""
    WATER = auto()
    ION = auto()
    VIRTUAL = auto()
    """Sites that only carry interactions."""
    OTHER = auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


POLYMER = frozenset({Kind.AMINO_ACID, Kind.CAP, Kind.NUCLEOTIDE, Kind.BEAD})
SOLVENT = frozenset({Kind.WATER, Kind.ION})
BACKBONE_BEADS = ("CA", "BB", "BAS", "BB1", "GC")

AMINO_ACIDS = _words("ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL")
_VARIANTS = {
    variant: parent
    for parent, variants in {
        "ARG": "ARN ARGN",
        "ASN": "ASN1",
        "ASP": "ASH AS4 ASPH ASPP",
        "CYS": "CYM CYX CYS1 CYS2 CYSH",
        "GLU": "GLH GL4 GLUH GLUP",
        "HIS": "HID HIE HIH HIP HSD HSE HSH HSP HIS1 HISA HISB HISD HISE HISH HISP",
        "LYS": "LSN LYN LYP LYSH LYSN",
        "NME": "NAC NMA",
        "A": "ADE",
        "C": "CYT",
        "G": "GUA",
        "U": "URA",
        "DT": "T THY",
    }.items()
    for variant in variants.split()
}
_NUCLEOTIDES = _words("A C G U DA DC DG DT DU")
_CAPS = _words("ACE FOR NH2 NHE NME CT3")
_WATERS = _words("HOH H2O WAT SOL OPC SPC SPCE T3P T4P T5P TIP TIP3 TIP4 TIP5 TP3 TP4 TP5 SWM4 DOD W WF WN PW")
_IONS = _words(
    "LI LIT NA SOD K POT RB RUB CS CES F CL CLA BR I IOD IB MG CA CAL SR BA BAR ZN CU FE MN CO NI CD HG ION CIO"
)


@dataclass(frozen=True)
class Template:
    """What all copies of a residue share."""

    written: str
    """Its name in the file."""
    name: str
    """Its usual name: HIS for HIE."""
    kind: Kind
    written_atoms: tuple[str, ...]
    atoms: tuple[str, ...]
    """Their usual names: H for HN."""
    elements: tuple[str, ...]
    """Symbols; empty for virtual sites."""

    @property
    def is_standard(self) -> bool:
        return self.name in AMINO_ACIDS or self.name in _NUCLEOTIDES or self.kind in (Kind.CAP, Kind.BEAD)

    @property
    def ends_chain(self) -> bool:
        return self.name in ("NME", "NH2", "NHE") or not {"OXT", "HO3'", "H3T"}.isdisjoint(self.atoms)

    @property
    def heavy(self) -> list[int]:
        """Places of the atoms that are neither hydrogen nor virtual sites."""
        return [place for place, element in enumerate(self.elements) if element not in ("H", "")]


@lru_cache(maxsize=4096)
def template(written: str, written_atoms: tuple[str, ...], elements: tuple[str, ...]) -> Template:
    """`elements` are the file's, and may be empty or wrong."""
    name = _usual_name(written.upper())
    plain = tuple(atom.replace("*", "'") for atom in written_atoms)
    kind = _kind(name, plain)
    name = "HOH" if kind is Kind.WATER else name
    aliases = _atom_aliases()
    known = aliases.get(name) or aliases.get({Kind.AMINO_ACID: "UNK", Kind.NUCLEOTIDE: "U"}.get(kind, ""), {})
    atoms = tuple(known.get(atom, atom) for atom in plain) if kind is not Kind.OTHER else written_atoms
    atoms = atoms if len(set(atoms)) == len(set(plain)) else plain
    symbols = tuple(_element(atom, given, kind) for atom, given in zip(atoms, elements, strict=True))
    return Template(written, name, kind, written_atoms, atoms, symbols)


def _usual_name(name: str) -> str:
    if name[:1] in "NC" and _VARIANTS.get(name[1:], name[1:]) in AMINO_ACIDS:  # NALA: a terminal residue
        name = name[1:]
    base = name.rstrip("35").removeprefix("R")  # RA5: the same in a nucleic acid
    return base if base in _NUCLEOTIDES else _VARIANTS.get(name, name)


def _kind(name: str, atoms: tuple[str, ...]) -> Kind:
    if {"N", "CA", "C"} <= set(atoms):
        return Kind.AMINO_ACID
    if {"C1'", "C3'", "C4'"} <= set(atoms):
        return Kind.NUCLEOTIDE
    if name in _CAPS:
        return Kind.CAP
    if name in _WATERS and len(atoms) <= 6 and not set(BACKBONE_BEADS) & set(atoms):
        return Kind.WATER
    if len(atoms) == 1 and name.rstrip("+-123") in _IONS and (atoms != ("CA",) or name.startswith("CA")):
        return Kind.ION
    if name in AMINO_ACIDS or name in _NUCLEOTIDES or "BB" in atoms or atoms == ("CA",):
        return Kind.BEAD
    return Kind.WATER if len(atoms) <= 5 and atoms[0] in ("OW", "OH2") else Kind.OTHER


def _element(atom: str, given: str, kind: Kind) -> str:
    letters = "".join(filter(str.isalpha, atom)).upper()
    if kind is Kind.BEAD:
        return "H" if letters[:1] == "H" else "C"
    if kind is Kind.ION:
        names = {"SOD": "Na", "POT": "K", "CLA": "Cl", "IOD": "I", "LIT": "Li", "RUB": "Rb", "CES": "Cs"}
        return names.get(letters, letters[:2].capitalize())
    if letters[:2] in ("CL", "BR", "SE", "FE", "ZN", "MG", "SI") and (kind is Kind.OTHER or letters == "SE"):
        return letters[:2].capitalize()
    if kind is Kind.OTHER and given.isalpha() and given != "VS" and (len(given) == 1 or letters[:1] not in "HCNO"):
        return given.capitalize()
    return "" if letters[:1] == "M" or letters[:2] in ("EP", "LP") else letters[:1] or "X"


@lru_cache(maxsize=1)
def _atom_aliases() -> dict[str, dict[str, str]]:
    """mdtraj's table, so that a selection finds here what it finds there."""
    from mdtraj.formats import PDBTrajectoryFile

    PDBTrajectoryFile._loadNameReplacementTables()
    return PDBTrajectoryFile._atomNameReplacements
