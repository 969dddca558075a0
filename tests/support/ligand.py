"""A ligand that binds two sites of a tumbling receptor, and between visits diffuses and brushes its surface."""

from dataclasses import dataclass
from pathlib import Path

import mdtraj
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tests.support.series import relaxing

STEP = 100.0
"""Between frames, in ps."""
CUBE = 6.5 * np.eye(3)
DODECAHEDRON = 6.5 * np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])

_NAMES = ["ALA", "GLN", "LEU", "SER", "ASP", "LYS", "VAL", "THR"]
_SITES = np.array([[1, 0.2, 0.1], [-0.4, 0.9, -0.3]])
_CLOSEST = 0.31  # nm between heavy atoms
_RING = [(0.14 * np.cos(angle), 0.14 * np.sin(angle), 0) for angle in np.arange(6) * np.pi / 3]
_BENZAMIDINE = np.array([*_RING, (0.29, 0, 0), (0.36, 0.115, 0), (0.36, -0.115, 0), (-0.31, 0, 0)])
_ATOMS = ["C1", "C2", "C3", "C4", "C5", "C6", "C7", "N1", "N2", "CL"]


@dataclass(frozen=True)
class Binding:
    trajectory: mdtraj.Trajectory
    """Wrapped into its box atom by atom."""
    labels: np.ndarray
    """Per frame: 0 where unbound, else the pose, from 1."""
    ligand: np.ndarray
    """Its atoms."""

    @property
    def lifetimes(self):
        """In this run: the time in each state over the number of exits from it, in ps."""
        counts = np.bincount(self.labels)
        return STEP * counts / np.bincount(self.labels[:-1][np.diff(self.labels) != 0], minlength=len(counts))

    def occupancies(self, frames):
        """By mdtraj: the share of these frames in which each residue is within 0.4 nm."""
        topology = self.trajectory.topology
        others = np.setdiff1d(topology.select("protein and not element H"), self.ligand)
        touched = mdtraj.compute_neighbors(self.trajectory[frames], 0.4, self.ligand, others)
        names = [name for atoms in touched for name in {str(topology.atom(atom).residue) for atom in atoms}]
        return {name: names.count(name) / len(touched) for name in set(names)}

    def save(self, folder):
        """Write the trajectory and its topology, and return their paths."""
        paths = Path(folder) / "binding.xtc", Path(folder) / "binding.pdb"
        self.trajectory.save(str(paths[0]))
        self.trajectory[0].save(str(paths[1]))
        return paths


def binding(
    n_frames=4000, stays=(60, 90, 45), seed=0, box=DODECAHEDRON, flipped=False, peptide=False, copies=1, receptor=None
):
    """`stays` are mean lifetimes in frames: unbound, then in each pose. A state with none is never visited.

    With `flipped`, the second pose is the first one turned end over end. The ligand is 4-chlorobenzamidine, which rolls
    over at random so that its equivalent atoms swap, or a `peptide`. `copies` take turns to bind. `receptor` is a frame
    to use instead of the generated one.
    """
    rng = np.random.default_rng(seed)
    topology, native = _globule() if receptor is None else (receptor.topology.copy(), receptor.xyz[0].astype(float))
    native = native - native.mean(axis=0)
    surface = KDTree(native[topology.select("not element H")])
    shape = (
        _residues(np.outer(np.arange(-1, 5) - 1.5, [0.38, 0, 0]), np.array([0, 1.0, 0])) if peptide else _BENZAMIDINE
    )
    shape = shape - shape.mean(axis=0)
    poses = [_docked(shape, surface, site) for site in _SITES]
    if flipped:
        poses[1] = _turned_over(poses[0], surface)

    labels = _visits(rng, n_frames, np.array(stays))
    binder = np.cumsum(np.diff(labels, prepend=0) != 0) // 2 % copies
    molecules = [_roaming(rng, n_frames, shape, surface, box) for _ in range(copies)]
    for copy, xyz in enumerate(molecules):
        for state, pose in enumerate(poses, 1):
            frames = np.flatnonzero((labels == state) & (binder == copy))
            rocking = Rotation.from_rotvec(0.08 * relaxing(rng, n_frames, 2, 3)).as_matrix()[frames]
            rattling = 0.03 * relaxing(rng, n_frames, 2, 3)[frames, None]
            xyz[frames] = (pose - pose.mean(axis=0)) @ rocking + pose.mean(axis=0) + rattling
        if not peptide:
            rolled = np.cumsum(rng.random(n_frames) < 0.01) % 2 == 1
            xyz[rolled] = xyz[rolled][:, [0, 5, 4, 3, 2, 1, 6, 8, 7, 9]]
        _add_chain(topology, ["GLY", "PHE", "ALA", "ARG"], 1) if peptide else _add_ligand(topology, 900 + copy)

    xyz = np.concatenate([np.broadcast_to(native, (n_frames, *native.shape)), *molecules], axis=1, dtype=np.float32)
    xyz += 0.008 * rng.standard_normal(xyz.shape, np.float32)
    xyz = xyz @ _tumbling(rng, n_frames, 0.1) + np.cumsum(
        rng.normal(0, 0.1, (n_frames, 1, 3)), axis=0, dtype=np.float32
    )
    xyz -= np.floor(xyz @ np.linalg.inv(box).astype(np.float32)) @ box.astype(np.float32)
    trajectory = mdtraj.Trajectory(xyz, topology, time=STEP * np.arange(n_frames))
    trajectory.unitcell_vectors = np.tile(box, (n_frames, 1, 1))
    return Binding(trajectory, labels, np.arange(len(native), topology.n_atoms))


def _visits(rng, n_frames, stays):
    """From a pose the ligand goes to the bulk, if it ever does."""
    labels, state = [], int(np.flatnonzero(stays)[0])
    while len(labels) < n_frames:
        labels += [state] * rng.geometric(1 / stays[state])
        others = [other for other in np.flatnonzero(stays) if other != state] or [state]
        state = 0 if state and stays[0] else rng.choice(others)
    return np.array(labels[:n_frames])


def _roaming(rng, n_frames, shape, surface, box):
    """A random walk that skips the places where it would overlap the receptor, and at times slides along it."""
    radius, count = np.linalg.norm(box, axis=1).min() / 2, 3 * n_frames
    centres = np.cumsum(rng.normal(0, 0.4, (count, 3)), axis=0)
    centres = (centres + radius) % (2 * radius) - radius
    turned = shape @ _tumbling(rng, count, 0.5)
    sliding = np.flatnonzero(relaxing(rng, count, 4)[:, 0] > 1)
    centres[sliding] = _lowered(turned[sliding], surface, centres[sliding])
    xyz = turned + centres[:, None]
    inside_sphere = np.linalg.norm(centres, axis=1) < radius  # which meets no image, however the receptor turns
    clear = surface.query(xyz, distance_upper_bound=_CLOSEST)[0].min(axis=1) >= _CLOSEST
    outside = np.linalg.norm(centres, axis=1) > np.linalg.norm(surface.data, axis=1).min()
    return np.resize(xyz[inside_sphere & clear & outside], (n_frames, *shape.shape))


def _lowered(shapes, surface, directions):
    """The centres at which molecules (n, atoms, 3) that come from afar first touch the receptor."""
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    heights = np.full(len(shapes), np.linalg.norm(surface.data, axis=1).max() + 1.2)
    for _ in range(5):
        heights -= surface.query(shapes + (heights[:, None] * directions)[:, None])[0].min(axis=1) - _CLOSEST - 0.005
    return heights[:, None] * directions


def _docked(shape, surface, direction):
    """The closest fit among many placements near a direction."""
    rng = np.random.default_rng(0)
    turned = shape @ Rotation.random(1000, rng).as_matrix()
    xyz = turned + _lowered(turned, surface, direction + rng.normal(0, 0.12, (1000, 3)))[:, None]
    return xyz[(surface.query(xyz, 4)[0] < 0.37).sum(axis=(1, 2)).argmax()]


def _turned_over(pose, surface):
    """End over end, on the same spot."""
    centre = pose.mean(axis=0)
    turned = Rotation.from_rotvec(np.pi * centre / np.linalg.norm(centre)).apply(pose - centre)
    return turned + _lowered(turned[None], surface, centre[None])


def _tumbling(rng, length, step):
    """(length, 3, 3) rotations, each about `step` radians from the last."""
    return Rotation.from_quat(relaxing(rng, length, 8 / step**2, 4) + 1e-9).as_matrix().astype(np.float32)


def _globule(n_residues=64, radius=1.0):
    """A chain that winds round a sphere from pole to pole."""
    polar = np.linspace(0.2, np.pi - 0.2, 4000)
    curve = radius * np.column_stack(
        [np.sin(polar) * np.cos(12 * polar), np.sin(polar) * np.sin(12 * polar), np.cos(polar)]
    )
    length = np.append(0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1)))
    trace = curve[np.searchsorted(length, np.linspace(0, length[-1] - 1e-9, n_residues + 2))]
    topology = mdtraj.Topology()
    _add_chain(topology, np.resize(_NAMES, n_residues).tolist(), 101)
    return topology, _residues(trace, trace[1:-1] / radius)


def _residues(trace, outward):
    """N, CA, C, O and CB along a trace of C-alphas that has a spare one at each end."""
    before, alpha, after = trace[:-2], trace[1:-1], trace[2:]
    sideways = np.cross(after - before, outward)
    sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
    nitrogen, carbon = (
        alpha + 0.35 * (before - alpha) - 0.04 * sideways,
        alpha + 0.35 * (after - alpha) + 0.04 * sideways,
    )
    return np.stack([nitrogen, alpha, carbon, carbon + 0.123 * sideways, alpha + 0.153 * outward], axis=1).reshape(
        -1, 3
    )


def _add_chain(topology, names, first):
    chain = topology.add_chain()
    for number, name in enumerate(names, first):
        residue = topology.add_residue(name, chain, number)
        for atom in "N", "CA", "C", "O", "CB":
            topology.add_atom(atom, mdtraj.element.get_by_symbol(atom[0]), residue)


def _add_ligand(topology, number):
    residue = topology.add_residue("LIG", topology.add_chain(), number)
    for atom in _ATOMS:
        topology.add_atom(atom, mdtraj.element.get_by_symbol(atom.rstrip("1234567")), residue)
