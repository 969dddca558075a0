"""A protein in which what moves far is not what moves slowly, so that geometry alone finds no states."""

from dataclasses import dataclass
from pathlib import Path

import mdtraj
import numpy as np
from scipy.spatial.transform import Rotation

from tests.support.series import relaxing, switching

STEP = 100.0
"""Between frames, in ps."""

_HELICES_PER_DOMAIN, _HELIX, _TURN = 4, 14, 4  # residues
_DOMAIN = _HELICES_PER_DOMAIN * (_HELIX + _TURN)
_LOOPS = slice(_DOMAIN + 13, _DOMAIN + 18), slice(2 * _DOMAIN + 31, 2 * _DOMAIN + 36)
_POPULATIONS = np.array([0.5, 0.3, 0.2])


@dataclass(frozen=True)
class HingedProtein:
    trajectory: mdtraj.Trajectory
    """216 C-alpha atoms."""
    labels: np.ndarray
    """Each frame's state: 0 with both loops in, 1 with the first one out, 2 with the second one out."""
    lifetimes: np.ndarray
    """Each state's mean stay in the Markov chain, in ps."""

    @property
    def observed_lifetimes(self):
        """In this run: the time in each state over the number of exits from it, in ps."""
        exits = self.labels[:-1][np.diff(self.labels) != 0]
        return STEP * np.bincount(self.labels, minlength=3) / np.bincount(exits, minlength=3)

    def save(self, folder):
        """Write the trajectory and its topology, and return their paths."""
        paths = Path(folder) / "hinged.xtc", Path(folder) / "hinged.pdb"
        self.trajectory.save(str(paths[0]))
        self.trajectory[0].save(str(paths[1]))
        return paths


def hinged_protein(n_frames=8000, transitions=80, seed=0, shift=0.3, jitter=0.04):
    """Three domains swing by nanometres within two frames, while two loops of five residues switch by `shift` nm."""
    rng = np.random.default_rng(seed)
    renewal = transitions / n_frames / (1 - _POPULATIONS @ _POPULATIONS)
    labels = switching(rng, n_frames, 1 / renewal, _POPULATIONS)

    native = _three_bundles()
    xyz = native + jitter * rng.standard_normal((n_frames, *native.shape), np.float32)
    for state, loop in enumerate(_LOOPS, 1):
        outward = native[loop].mean(axis=0) - native.reshape(3, -1, 3)[loop.start // _DOMAIN].mean(axis=0)
        taper = np.array([0.6, 1, 1, 1, 0.6])[:, None]
        xyz[labels == state, loop] += shift * taper * outward / np.linalg.norm(outward)
    for domain, hinge in (slice(0, _DOMAIN), _DOMAIN), (slice(2 * _DOMAIN, None), 2 * _DOMAIN - 1):
        angles = 0.25 * relaxing(rng, n_frames, 2, columns=3)
        xyz[:, domain] = (xyz[:, domain] - native[hinge]) @ Rotation.from_rotvec(angles).as_matrix() + native[hinge]
    xyz = xyz @ Rotation.random(n_frames, rng).as_matrix().astype(np.float32)

    trajectory = mdtraj.Trajectory(xyz, _chain(len(native)), time=STEP * np.arange(n_frames))
    return HingedProtein(trajectory, labels, STEP / (renewal * (1 - _POPULATIONS)))


def _three_bundles():
    """Helices that run up and down in turn, joined by arched turns."""
    corners = [(0, 0), (0, 1), (1, 1), (1, 0)]
    axes = [np.array([2.2 * domain + x, y, 0]) for domain in range(3) for x, y in corners]
    along = np.arange(_HELIX)
    turning = np.radians(100) * along
    helix = np.column_stack([0.23 * np.cos(turning), 0.23 * np.sin(turning), 0.15 * (along - along.mean())])
    helices = [axis + helix * ([1, -1, -1] if index % 2 else 1) for index, axis in enumerate(axes)]
    ends = [*(each[0] for each in helices[1:]), helices[-1][-1] + [1.3, 0, 0]]
    share = np.arange(1, _TURN + 1)[:, None] / (_TURN + 1)
    parts = []
    for own, end in zip(helices, ends, strict=True):
        arch = [0, 0, 0.6 * np.sign(own[-1, 2])] * np.sin(np.pi * share)
        parts += [own, own[-1] + share * (end - own[-1]) + arch]
    return np.concatenate(parts).astype(np.float32)


def _chain(n_residues):
    topology = mdtraj.Topology()
    chain = topology.add_chain()
    for number in range(1, n_residues + 1):
        topology.add_atom("CA", mdtraj.element.carbon, topology.add_residue("ALA", chain, number))
    return topology
