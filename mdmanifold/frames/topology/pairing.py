"""The same atom in another system: by chain, place in the sequence and name, never by position in the file."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np

from mdmanifold.frames.topology.molecules import Molecules, Residue

_LEAST_IDENTITY = 0.3  # of chains that are versions of one another
_SHORT_CHAIN = 20  # residues; peptides of one length are paired whatever their sequences

_Sequence = tuple[tuple[str, int], ...]
"""Residue names and numbers."""


@dataclass(frozen=True)
class Identity:
    """Who some atoms are, apart from any file."""

    signature: int
    """Of their system."""
    indices: np.ndarray
    """In their system."""
    chains: list[list[tuple[str, int]]]
    """The name and number of each residue of each polymer."""
    chain_names: list[str]
    atoms: list[tuple[int | str, int, str, int]]
    """Chain and place in it, or residue name and which copy; then the atom's name and which of that name."""
    labels: list[str]

    @classmethod
    def of(cls, molecules: Molecules, atoms: np.ndarray) -> "Identity":
        places = {residue.index: key for key, residue in _addresses(molecules).items()}
        keys = []
        for atom in atoms.tolist():
            residue = molecules.residues[molecules.residue_of[atom]]
            names = residue.template.atoms[: atom - residue.start + 1]
            keys.append((*places[residue.index], names[-1], names.count(names[-1]) - 1))
        chains = [list(_sequence(chain)) for chain in molecules.chains]
        labels = [molecules.atom_label(atom) for atom in atoms.tolist()]
        return cls(molecules.signature, atoms, chains, molecules.chain_names, keys, labels)

    def missing(self, found: np.ndarray) -> list[str]:
        return [label for label, atom in zip(self.labels, found, strict=True) if atom < 0]

    def find(self, molecules: Molecules) -> np.ndarray:
        """Each atom's index in `molecules`, or -1."""
        if molecules.signature == self.signature:
            return np.asarray(self.indices)
        chains = [tuple((name, number) for name, number in chain) for chain in self.chains]
        residues = {key: residue for key, residue in _addresses(molecules).items() if residue.chain < 0}
        if not molecules.anonymous:
            residues |= _pair_chains(chains, self.chain_names, molecules)
        found = []
        for chain, place, name, repeat in self.atoms:
            residue = None if molecules.anonymous else residues.get((chain, place))
            alike = (
                []
                if residue is None
                else [a for a, own in zip(residue.atoms, residue.template.atoms, strict=True) if own == name]
            )
            found.append(alike[repeat] if repeat < len(alike) else -1)
        return np.array(found, dtype=np.int64)


def _sequence(residues: list[Residue]) -> _Sequence:
    return tuple((residue.template.name, residue.number) for residue in residues)


def _addresses(molecules: Molecules) -> dict[tuple[int | str, int], Residue]:
    counts: dict[int | str, int] = defaultdict(int)
    addresses = {}
    for residue in molecules.residues:
        group = residue.chain if residue.chain >= 0 else residue.template.name
        addresses[group, counts[group]] = residue
        counts[group] += 1
    return addresses


def _pair_chains(ours: list[_Sequence], names: list[str], other: Molecules) -> dict[tuple[int | str, int], Residue]:
    """Best matches first. What is left of a chain may match another, since some files merge chains."""
    theirs = other.chains
    own_left = [list(range(len(chain))) for chain in ours]
    their_left = [list(chain) for chain in theirs]
    paired: dict[tuple[int | str, int], Residue] = {}
    while True:
        options = []
        own_sequences = [tuple(chain[place] for place in left) for chain, left in zip(ours, own_left, strict=True)]
        for j, residues in enumerate(their_left):
            sequence = _sequence(residues)
            for i, places in enumerate(own_left):
                if places and residues:
                    score, pairs = _align(own_sequences[i], sequence)
                    untouched = len(places) == len(ours[i]) and len(residues) == len(theirs[j])
                    is_peptide_pair = untouched and len(places) == len(residues) < _SHORT_CHAIN
                    shorter = min(len(places), len(residues))
                    if is_peptide_pair or score >= (_LEAST_IDENTITY * shorter if untouched else max(5, 0.8 * shorter)):
                        # Among copies of a chain, its name and then its rank count for more than a few mutations.
                        kinship = 0.1 * (names[i] == other.chain_names[j]) + 0.05 * (i == j)
                        options.append((-score - kinship * shorter, abs(len(places) - len(residues)), i, j, pairs))
        if not options:
            return paired
        *_, i, j, pairs = min(options)
        paired |= {(i, own_left[i][a]): their_left[j][b] for a, b in pairs}
        own_taken, their_taken = map(set, zip(*pairs, strict=True))
        own_left[i] = [place for a, place in enumerate(own_left[i]) if a not in own_taken]
        their_left[j] = [residue for b, residue in enumerate(their_left[j]) if b not in their_taken]


@lru_cache(maxsize=1024)
def _align(ours: _Sequence, theirs: _Sequence) -> tuple[float, list[tuple[int, int]]]:
    """The better of two alignments: by residue number, give or take a shift, and by sequence. Returns its score too."""
    (own_names, own_numbers), (their_names, their_numbers) = zip(*ours, strict=True), zip(*theirs, strict=True)
    in_order = [(place, place) for place in range(min(len(ours), len(theirs)))]
    if own_names == their_names:
        return len(ours), in_order

    def identical(pairs: list[tuple[int, int]]) -> int:
        return sum(own_names[a] == their_names[b] for a, b in pairs)

    # Stretches of equal length between matches are mutations; the rest are insertions or missing residues.
    edits = SequenceMatcher(None, own_names, their_names, autojunk=False).get_opcodes()
    blocks = [(a, b, a_end - a) for _, a, a_end, b, b_end in edits if a_end - a == b_end - b]
    by_sequence = [(a + step, b + step) for a, b, length in blocks for step in range(length)]
    candidates = [(identical(by_sequence) - 2.0 * (len(edits) - len(blocks)) - 0.5, by_sequence)]
    if len(set(own_numbers)) == len(ours) and len(set(their_numbers)) == len(theirs):
        shifts = Counter(their_numbers[b] - own_numbers[a] for a, b in by_sequence).most_common(1)
        place_of = {number: place for place, number in enumerate(their_numbers)}
        for shift in (0, *(shift for shift, _ in shifts)):
            pairs = [(a, place_of[n + shift]) for a, n in enumerate(own_numbers) if n + shift in place_of]
            candidates.append((identical(pairs) - 0.25 * abs(np.sign(shift)), pairs))
    if len(ours) == len(theirs):
        candidates.append((identical(in_order) + 0.1, in_order))
    return max((candidate for candidate in candidates if candidate[1]), default=(-1.0, []), key=lambda c: c[0])
