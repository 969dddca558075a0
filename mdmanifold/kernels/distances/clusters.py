"""Who is whose neighbour, as one bit a pair, and the searches for the centres of clusters."""

import heapq

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mdmanifold.kernels.jit import inlined, kernel, strict_kernel
from mdmanifold.kernels.simd import LANES, lane_bits, load

WORD = 64


@kernel
def mark_neighbours(block: np.ndarray, top: int, left: int, cutoff: float, bits: np.ndarray) -> None:
    """Set the bits of the pairs below the diagonal that are closer than `cutoff`, and of their mirror images.

    The block begins at row `top` and column `left`, both whole words. `bits` has whole words of rows too.
    """
    width, words = block.shape[1], np.empty(WORD, np.int64)
    for first in range(0, len(block), WORD):
        for start in range(0, min(width, top + first - left + 1), WORD):
            words[:], found = 0, 0
            for i in range(min(WORD, len(block) - first)):
                word = 0
                for j in range(0, min(WORD, width - start), LANES):
                    word |= lane_bits(load(block, (first + i) * width + start + j) < cutoff) << j
                if left + start == top + first:
                    word = word & ((1 << i) - 1) | 1 << i
                words[i], found = word, found | word
            if found:
                for j in range(WORD):
                    mirrored = 0
                    for i in range(WORD):
                        mirrored |= (words[i] >> j & 1) << i
                    bits[top + first + j, (left + start) // WORD] |= words[j]
                    bits[left + start + j, (top + first) // WORD] |= mirrored


@inlined
def _free_weight(bits: np.ndarray, row: int, free: np.ndarray, weights: np.ndarray) -> float:
    weight = 0.0
    for at in range(len(free)):
        word = bits[row, at] & free[at]
        while word:
            weight += weights[np.uintp(at * WORD + trailing_zeros(word))]
            word &= word - 1
    return weight


@strict_kernel
def neighbour_weights(bits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out, free = np.empty(len(bits)), np.full(bits.shape[1], -1, np.int64)
    for row in range(len(bits)):
        out[row] = _free_weight(bits, row, free, weights)
    return out


@strict_kernel
def cover(bits: np.ndarray, weights: np.ndarray, bounds: np.ndarray, labels: np.ndarray, seeds: np.ndarray) -> int:
    """Let the row whose free neighbours weigh most take them, until none is free. Returns the number of `seeds`.

    A row's weight only falls from its `bounds`, so it is worked out again only when it comes to the top of the heap.
    Of equals, a row that is itself free goes first, and then the earliest.
    """
    n, count, left = len(labels), 0, len(labels)
    free, heap = np.full(bits.shape[1], -1, np.int64), [(-bounds[row], row) for row in range(n)]
    heapq.heapify(heap)
    labels[:] = -1
    while left:
        row = heapq.heappop(heap)[1] % n
        entry = -_free_weight(bits, row, free, weights), row + n * (labels[row] >= 0)
        if len(heap) and entry > heap[0]:
            if entry[0]:
                heapq.heappush(heap, entry)
            continue
        for at in range(len(free)):
            word = bits[row, at] & free[at]
            free[at] ^= word
            while word:
                labels[at * WORD + trailing_zeros(word)] = count
                word, left = word & (word - 1), left - 1
        seeds[count], count = row, count + 1
    return count


@kernel
def add_distance_sums(block: np.ndarray, top: int, left: int, weights: np.ndarray, out: np.ndarray) -> None:
    """For the pairs below the diagonal, add the distance to each one's sum, times the other's weight."""
    others, sums = weights[left:], out[left:]
    for i in range(len(block)):
        own, total = weights[top + i], 0.0
        for j in range(min(block.shape[1], top + i - left)):
            total += block[i, j] * others[j]
            sums[j] += block[i, j] * own
        out[top + i] += total


@inlined
def _two_nearest(matrix: np.ndarray, point: int, medoids: np.ndarray, which: np.ndarray, gaps: np.ndarray) -> None:
    gaps[0, point] = gaps[1, point] = 1e30
    for k in range(len(medoids)):
        _offer(matrix[point, medoids[k]], point, k, which, gaps)


@inlined
def _offer(distance: float, point: int, k: int, which: np.ndarray, gaps: np.ndarray) -> None:
    if distance < gaps[0, point]:
        which[1, point], gaps[1, point] = which[0, point], gaps[0, point]
        which[0, point], gaps[0, point] = k, distance
    elif distance < gaps[1, point]:
        which[1, point], gaps[1, point] = k, distance


@strict_kernel
def swap_medoids(matrix: np.ndarray, weights: np.ndarray, medoids: np.ndarray) -> bool:
    """Offer each point in turn the place of the medoid that it replaces best. Returns whether any took one.

    Knowing each point's two nearest medoids gives the gains for all places in one pass (Schubert and Rousseeuw).
    """
    n, swapped = len(matrix), False
    which, gaps, changes = np.zeros((2, n), np.intp), np.empty((2, n)), np.empty(len(medoids))
    for point in range(n):
        _two_nearest(matrix, point, medoids, which, gaps)
    for new in range(n):
        changes[:], gain = 0, 0.0
        for point in range(n):
            distance, nearest = matrix[new, point], gaps[0, point]
            gain += weights[point] * max(nearest - distance, 0)
            changes[which[0, point]] += weights[point] * max(min(distance, gaps[1, point]) - nearest, 0)
        place = changes.argmin()
        if changes[place] < gain * (1 - 1e-9):
            medoids[place], swapped = new, True
            for point in range(n):
                if place == which[0, point] or place == which[1, point]:
                    _two_nearest(matrix, point, medoids, which, gaps)
                else:
                    _offer(matrix[new, point], point, place, which, gaps)
    return swapped
