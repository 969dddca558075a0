"""RMSD after optimal superposition, between a block of frames and a set of packed targets.

Targets lie side by side in the lanes of a vector, so the 3x3 covariance of one frame with a whole panel of them costs
nine multiply-adds an atom, all in registers. The best rotation's score is the largest root of a quartic in that
covariance (Theobald's QCP), found by Halley's and Newton's methods in float32. Each pair's rounding error is bounded as
it is computed, and the few pairs that could miss `TOLERANCE` are done again in float64.
"""

import math
from typing import Any

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel, strict_kernel
from mdmanifold.kernels.simd import (
    LANES,
    REGISTERS,
    lane_bits,
    load,
    rough_reciprocal,
    rough_root,
    splat,
    spread,
    store,
    where,
)

TOLERANCE = 1e-4
"""In nm, for every pair."""

TOGETHER = 3 if REGISTERS == 32 else 1  # frames whose nine sums each fit in registers at once
TILE = 24  # frames whose roots are sought together
ATOM_BLOCK = 128  # short float32 sums keep the rounding error independent of the number of atoms
_CACHED_FLOATS = 65_536  # of targets, to stay in the second-level cache while frames pass by
_STEEP = 0.05  # in float64, a root with this slope is found to the last digits that matter
_SETTLED = 2e-4  # after a Newton step this small, one more reaches float32 precision


@kernel
def centre(frames: np.ndarray, out: np.ndarray, norms: np.ndarray) -> None:
    """Move each (atoms, 3) frame to the origin, as (3, atoms), and give half its sum of squares."""
    n_atoms = frames.shape[1]
    for i in range(len(frames)):
        for atom in range(n_atoms):
            out[i, 0, atom], out[i, 1, atom], out[i, 2, atom] = (
                frames[i, atom, 0],
                frames[i, atom, 1],
                frames[i, atom, 2],
            )
        norm = 0.0
        for axis in range(3):
            mean = 0.0
            for atom in range(n_atoms):
                mean += out[i, axis, atom]
            mean /= n_atoms
            for atom in range(n_atoms):
                out[i, axis, atom] -= mean
                norm += np.float64(out[i, axis, atom]) ** 2
        norms[i] = norm / 2


@inlined
def _add_atom(sums: Any, frames: np.ndarray, at: int, x: Any, y: Any, z: Any) -> Any:
    u, v, w = spread(frames, at), spread(frames, at + frames.shape[2]), spread(frames, at + 2 * frames.shape[2])
    a, b, c, d, e, f, g, h, i = sums
    return a + u * x, b + u * y, c + u * z, d + v * x, e + v * y, f + v * z, g + w * x, h + w * y, i + w * z


@inlined
def _keep(sums: Any, work: np.ndarray, slot: int, add: bool) -> None:
    for k in range(9):
        at = (9 * slot + k) * LANES
        store(work, at, sums[k] + load(work, at) if add else sums[k])


@inlined
def _covariances(frames: np.ndarray, row: int, panels: np.ndarray, panel: int, work: np.ndarray, slot: int) -> None:
    n_atoms, last = frames.shape[2], len(frames) - 1
    size, zero = 3 * n_atoms, splat(0)
    first, second, third = row * size, min(row + 1, last) * size, min(row + 2, last) * size
    for start in range(0, n_atoms, ATOM_BLOCK):
        a = b = c = (zero, zero, zero, zero, zero, zero, zero, zero, zero)
        for atom in range(start, min(start + ATOM_BLOCK, n_atoms)):
            at = (panel * size + 3 * atom) * LANES
            x, y, z = load(panels, at), load(panels, at + LANES), load(panels, at + 2 * LANES)
            a = _add_atom(a, frames, first + atom, x, y, z)
            if TOGETHER == 3:
                b = _add_atom(b, frames, second + atom, x, y, z)
                c = _add_atom(c, frames, third + atom, x, y, z)
        _keep(a, work, slot, start > 0)
        if TOGETHER == 3:
            _keep(b, work, slot + 1, start > 0)
            _keep(c, work, slot + 2, start > 0)


@inlined
def _quartic(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any) -> Any:
    """F, G and H of (x^2 - F)^2 - G x - H for a covariance C: |C|^2, 8 det C and 4 |cofactors of C|^2."""
    m0, m1, m2 = e * i - f * h, f * g - d * i, d * h - e * g
    m3, m4, m5 = c * h - b * i, a * i - c * g, b * g - a * h
    m6, m7, m8 = b * f - c * e, c * d - a * f, a * e - b * d
    frobenius = (a * a + b * b + c * c) + (d * d + e * e + f * f) + (g * g + h * h + i * i)
    cofactors = (m0 * m0 + m1 * m1 + m2 * m2) + (m3 * m3 + m4 * m4 + m5 * m5) + (m6 * m6 + m7 * m7 + m8 * m8)
    return frobenius, 8 * (a * m0 + b * m1 + c * m2), 4 * cofactors


@inlined
def to_quartic(work: np.ndarray, at: int, r: Any) -> None:
    """Replace a covariance with its quartic and a bound on the roots, after scaling it by r, which is 1 / norm."""
    a, b, c = load(work, at) * r, load(work, at + LANES) * r, load(work, at + 2 * LANES) * r
    d, e, f = load(work, at + 3 * LANES) * r, load(work, at + 4 * LANES) * r, load(work, at + 5 * LANES) * r
    g, h, i = load(work, at + 6 * LANES) * r, load(work, at + 7 * LANES) * r, load(work, at + 8 * LANES) * r
    frobenius, linear, constant = _quartic(a, b, c, d, e, f, g, h, i)
    store(work, at, frobenius)
    store(work, at + LANES, linear)
    store(work, at + 2 * LANES, constant)
    store(work, at + 3 * LANES, min(1.0001 * rough_root(frobenius + rough_root(constant + max(linear, 0))), 1))


@inlined
def _value_and_slope(x: Any, frobenius: Any, linear: Any, constant: Any) -> Any:
    u = x * x - frobenius
    return u * u - linear * x - constant, 4 * x * u - linear


@inlined
def _newton(work: np.ndarray, at: int) -> Any:
    """The estimate of the root, the step to the next, and the reciprocal of the slope.

    At a double root, as of collinear atoms, a step would be rounding noise. There the last two are zero.
    """
    x = load(work, at + 3 * LANES)
    value, slope = _value_and_slope(x, load(work, at), load(work, at + LANES), load(work, at + 2 * LANES))
    flatness = where(slope > 2e-3 * x * x * x + 1e-20, rough_reciprocal(slope), 0)
    return x, value * flatness, flatness


@inlined
def settle_roots(work: np.ndarray, height: int, slack: float) -> None:
    """Halley's method on so many quartics in lockstep, which hides its latency. It suits a nearly double root.

    A step may remain that is `slack` times the mean square.
    """
    for _ in range(12):
        moving = 0
        for at in range(0, 9 * LANES * height, 9 * LANES):
            x, step, flatness = _newton(work, at)
            unsettled = step > _SETTLED + slack * (1 - x)  # settled lanes wait, so no pair depends on its neighbours
            step *= rough_reciprocal(max(1 - step * flatness * (6 * x * x - 2 * load(work, at)), 0.25))
            store(work, at + 3 * LANES, where(unsettled, x - step, x))
            moving |= lane_bits(unsettled)
        if not moving:
            break


@inlined
def mean_square(work: np.ndarray, at: int, scale: Any) -> Any:
    """From a settled root, after one more step: the squared RMSD, and a bound on its rounding error."""
    x, step, flatness = _newton(work, at)
    error = scale * (7e-7 + flatness * x * x * (3e-7 * x + 24 * step * step))
    return max(scale * ((1 - x) + step), 0), where(flatness > 0, error, np.inf)


@strict_kernel
def _best_score(c: np.ndarray, norm: float) -> float:
    """Kabsch's value. One-sided Jacobi rotations find the singular values even of collinear atoms."""
    turn = quiet = 0
    while quiet < 3 and turn < 60:
        p, q = 3 * (turn % 3), 3 * ((turn + 1) % 3)
        turn, quiet = turn + 1, quiet + 1
        pp = pq = qq = 0.0
        for k in range(3):
            pp, pq, qq = pp + c[p + k] * c[p + k], pq + c[p + k] * c[q + k], qq + c[q + k] * c[q + k]
        if pq * pq > 1e-18 * pp * qq and min(pp, qq) > 1e-34 * norm * norm:
            quiet, gap = 0, (qq - pp) / (2 * pq)
            tangent = math.copysign(1, gap) / (abs(gap) + math.sqrt(1 + gap * gap))
            cosine = 1 / math.sqrt(1 + tangent * tangent)
            for k in range(3):
                c[p + k], c[q + k] = cosine * (c[p + k] - tangent * c[q + k]), cosine * (c[q + k] + tangent * c[p + k])
    score, smallest = 0.0, np.inf
    for p in range(0, 9, 3):
        singular = math.sqrt(c[p] * c[p] + c[p + 1] * c[p + 1] + c[p + 2] * c[p + 2])
        score, smallest = score + singular, min(smallest, singular)
    volume = (
        c[0] * (c[4] * c[8] - c[5] * c[7]) + c[1] * (c[5] * c[6] - c[3] * c[8]) + c[2] * (c[3] * c[7] - c[4] * c[6])
    )
    return score - 2 * smallest if volume < 0 else score  # a mirror image is no rotation


@kernel
def precise_rmsd(frames: np.ndarray, row: int, targets: np.ndarray, column: int, scratch: np.ndarray) -> float:
    """One pair in float64. All pairs of a large and rigid molecule may need this, so it has to be quick too."""
    norm = a = b = c = d = e = f = g = h = i = 0.0
    for atom in range(frames.shape[2]):
        u, v, w = np.float64(frames[row, 0, atom]), np.float64(frames[row, 1, atom]), np.float64(frames[row, 2, atom])
        x, y = np.float64(targets[column, 0, atom]), np.float64(targets[column, 1, atom])
        z = np.float64(targets[column, 2, atom])
        norm += ((u * u + v * v + w * w) + (x * x + y * y + z * z)) / 2
        a, b, c, d, e, f = a + u * x, b + u * y, c + u * z, d + v * x, e + v * y, f + v * z
        g, h, i = g + w * x, h + w * y, i + w * z
    frobenius, linear, constant = _quartic(a, b, c, d, e, f, g, h, i)
    score, step = norm, norm
    for _ in range(5):
        value, slope = _value_and_slope(score, frobenius, linear, constant)
        step = value / slope if slope > _STEEP * score**3 else norm
        score -= step
        if not 1e-8 * norm < step < norm:
            break
    if not abs(step) < 1e-8 * norm:
        for k, entry in enumerate((a, b, c, d, e, f, g, h, i)):
            scratch[k] = entry
        score = _best_score(scratch, norm)
    return math.sqrt(2 * (norm - score) / frames.shape[2]) if norm - score > 1e-13 * norm else 0.0


@kernel
def rmsd_to_first(frames: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Of each frame from the first target. Both come from `centre`."""
    scratch = np.empty(9)
    for row in range(len(frames)):
        out[row] = precise_rmsd(frames, row, targets, 0, scratch)


@kernel
def rmsd_block(
    frames: np.ndarray,
    norms: np.ndarray,
    targets: np.ndarray,
    panels: np.ndarray,
    panel_norms: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """Fill out[:, :count]. Frames and targets come from `centre`; `panels` is the targets as (-1, 3 * atoms, LANES)."""
    n_frames, n_atoms, n_panels = len(frames), frames.shape[2], -(-count // LANES)
    buffer, covariance = np.empty(9 * TILE * LANES + 16, np.float32), np.empty(9)
    work = buffer[(16 - buffer.ctypes.data // 4 % 16) :]
    cached = max(1, _CACHED_FLOATS // (3 * n_atoms * LANES))
    for first_panel in range(0, n_panels, cached):
        for top in range(0, n_frames, TILE):
            height = min(TILE, n_frames - top)
            for panel in range(first_panel, min(first_panel + cached, n_panels)):
                for slot in range(0, height, TOGETHER):
                    _covariances(frames, top + slot, panels, panel, work, slot)
                target_norms = load(panel_norms, panel * LANES)
                for slot in range(height):
                    to_quartic(work, 9 * LANES * slot, 1 / max(target_norms + spread(norms, top + slot), 1e-30))
                settle_roots(work, height, 0.0)
                width = min(LANES, count - panel * LANES)
                for slot in range(height):
                    row, at = top + slot, 9 * LANES * slot
                    square, error = mean_square(work, at, (target_norms + spread(norms, row)) * (2 / n_atoms))
                    rmsd = math.sqrt(square)
                    doubtful = lane_bits(error > rmsd * min(0.02 * rmsd, 2 * TOLERANCE))
                    if width == LANES and not doubtful:
                        store(out, row * out.shape[1] + panel * LANES, rmsd)
                        continue
                    store(work, at, rmsd)
                    for lane in range(width):
                        if doubtful >> lane & 1:
                            work[at + lane] = precise_rmsd(frames, row, targets, panel * LANES + lane, covariance)
                        out[row, panel * LANES + lane] = work[at + lane]
