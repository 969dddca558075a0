"""Atoms by the labels that results print: ALA12.CA, B:ALA12.CA, or ALA12 for its C-alpha or bead."""

import re

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.residues import BACKBONE_BEADS
from mdmanifold.frames.topology.selection import residue_ranges
from mdmanifold.words import listed


def split_labels(text: str) -> list[str]:
    """A hyphen may also be the sign of a residue's number, or the charge of an ion.

    >>> split_labels("GLY-1.CA - A:LYS10.NZ"), split_labels("CL-7.CL--1PE3.C1")
    (['GLY-1.CA', 'A:LYS10.NZ'], ['CL-7.CL-', '1PE3.C1'])
    """
    labels = [""]
    for piece in re.split(r"-(?!-|$)", text):
        if re.search(r"\d", labels[-1]):
            labels.append(piece)
        else:
            labels[-1] += "-" * bool(labels[-1]) + piece
    return [label.strip() for label in labels]


def atom_called(label: str, molecules: Molecules) -> int:
    """In any letter case. The chain may be left out where only one has that residue."""
    if (numbered := re.fullmatch(r"atom (\d{1,12})", label)) and int(numbered[1]) < molecules.n_atoms:
        return int(numbered[1])
    residue_label, _, name = label.upper().partition(".")
    residue = _residue_called(residue_label, molecules)
    kind = residue.template
    for names in kind.atoms, kind.written_atoms:
        if name in (known := [each.upper() for each in names]):
            return residue.start + known.index(name)
    central = residue.start if len(kind.atoms) == 1 else residue.atom(*BACKBONE_BEADS, "C1'")
    if not name and central >= 0:
        return central
    own = molecules.residue_label(residue)
    raise InputError(
        f"{label!r} is no atom of {molecules.name}. The atoms of {own} are {listed(list(kind.atoms), 30)}; name one "
        f"as in {own}.{kind.atoms[0]}."
    )


def _residue_called(label: str, molecules: Molecules) -> Residue:
    def labels(residue: Residue) -> tuple[str, ...]:
        full = molecules.residue_label(residue).upper()
        return full, full.rpartition(":")[2], f"{residue.template.written}{residue.site.number}".upper()

    found = [residue for residue in molecules.residues if label in labels(residue)]
    if len(found) > 1:
        choices = listed([f"{molecules.residue_label(each)} (from atom {each.start})" for each in found])
        raise InputError(f"{molecules.name} has several residues {label}: {choices}. Add the chain, or write 'atom N'.")
    if not found:
        ranges = residue_ranges(molecules, np.arange(molecules.n_atoms))
        raise InputError(f"{molecules.name} has no residue {label!r}. Its residues are {ranges}.")
    return found[0]
