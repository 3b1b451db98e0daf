"""The compiled pass: it centres, gates and projects each row, and adds it to its group's sums.

A row's group is the bulk, the cluster whose U_t cut it off, or a band of lengths. Nothing is
thrown away here; which groups count is decided later, over the whole stream.
"""

import math
from typing import NamedTuple

import numpy as np

from streaming_core.arrays import Floats, Integers, Mask
from streaming_core.filtering.filters import THRESHOLD, Filters
from streaming_core.numerics.compiling import compiled, reordering
from streaming_core.numerics.units import SATURATED, place

BULK, STRAY, FIRST_BAND = 0, 1, 2  # a stray row is too short, or is cut off far from any cluster
BANDS = 6  # each for rows twice as long as the last, so that a tail and garbage are judged apart
FIRST_CLUSTER = FIRST_BAND + BANDS
WEIGHT, WHOLE, FIRST, LAST, GAIN = range(5)  # the columns of `Sums.scalars`
ANCHOR, TOTAL, SQUARES, PRESENT = range(4)  # the layers of `Sums.vectors`
ROWS, KEPT, GATED, LENGTHS = range(4)  # the start of a level; the bulk's sum of points follows
TILE_CELLS = 2**13  # points at hand at once: they stay in the first cache
STRIP = 2**10  # columns, whose origins and units stay there too
LANES = 16  # float32 numbers in the widest vector register


class Sums(NamedTuple):
    """What the open round's rows add up to, in each of g groups.

    A group is summed in float64 about its own first row, times a power of two that suits that
    row's size. So its digits do not depend on the units, which hostile rows may have set.
    """

    scalars: Floats  # (g, 5)
    vectors: Floats  # (g, 4, d); not yet set where the weight is 0
    coded: Floats  # (c, 3, d): the weight, first row and last row of each code
    level: Floats  # (4 + d,): of the blocks since the last jump


class Watch(NamedTuple):
    """What counts as a jump in the bulk's mean."""

    basis: Floats  # (k, d)
    gains: Floats  # (k,): along these, the inverse variance over that of the rest, less 1
    limit: float  # on the squared length so weighed, times the rows; infinite to see no jump


@compiled
def _cleaned(row: Floats, codes: Floats, clean: Floats) -> bool:
    """Copy a row with NaN for each code and infinity; whether it then has a missing cell."""
    holes = False
    for j in range(len(row)):
        clean[j] = row[j] if abs(row[j]) < np.inf else np.nan
    for layer in range(len(codes)):
        for j in range(len(row)):
            clean[j] = np.nan if clean[j] == codes[layer, j] else clean[j]
    for j in range(len(row)):
        holes |= clean[j] != clean[j]
    return holes


@compiled
def _centre(rows: Floats, origin: Floats, per_unit: Floats, points: Floats) -> None:
    """A strip of columns at a time. Unsigned indexes spare the loop a test for negative ones."""
    for first in range(0, rows.shape[1], STRIP):
        for i in range(np.uint64(len(rows))):
            for j in range(np.uint64(first), np.uint64(min(first + STRIP, rows.shape[1]))):
                points[i, j] = (rows[i, j] - origin[j]) * per_unit[j]


@compiled
def _total(points: Floats, count: int, parts: Floats, total: Floats) -> None:
    for i in range(0, count, 4):
        a, b, c, d = parts[i], parts[i + 1], parts[i + 2], parts[i + 3]
        for j in range(points.shape[1]):
            total[j] += (
                a * points[i, j]
                + b * points[i + 1, j]
                + c * points[i + 2, j]
                + d * points[i + 3, j]
            )


@reordering
def _lengths(points: Floats, start: int, stop: int, squares: Floats) -> None:
    for i in range(start, stop):
        total = np.float32(0)
        for j in range(points.shape[1]):
            total += points[i, j] * points[i, j]
        squares[i] = total


@reordering
def _project(points: Floats, count: int, directions: Floats, along: Floats) -> None:
    """Four rows by two directions at a time, whose eight sums stay in registers."""
    for i in range(0, count, 4):
        for k in range(0, len(directions), 2):
            a = b = c = d = e = f = g = h = np.float32(0)
            for j in range(points.shape[1]):
                u, v = directions[k, j], directions[k + 1, j]
                p, q, r, s = points[i, j], points[i + 1, j], points[i + 2, j], points[i + 3, j]
                a, b, c, d = a + p * u, b + q * u, c + r * u, d + s * u
                e, f, g, h = e + p * v, f + q * v, g + r * v, h + s * v
            along[i, k], along[i + 1, k], along[i + 2, k], along[i + 3, k] = a, b, c, d
            k += 1
            along[i, k], along[i + 1, k], along[i + 2, k], along[i + 3, k] = e, f, g, h


class _Room(NamedTuple):
    """Working arrays, padded with zeros to whole registers."""

    points: Floats
    directions: Floats
    along: Floats
    squares: Floats
    clean: Floats
    total: Floats
    bulk: Floats


@compiled
def _room(filters: Filters) -> _Room:
    count, dim = filters.directions.shape
    width = -(-dim // LANES) * LANES
    tile = max(TILE_CELLS // width // 4, 2) * 4
    directions = np.zeros((count + count % 2, width), np.float32)
    for k in range(count):
        for j in range(dim):
            directions[k, j] = filters.directions[k, j]
    return _Room(
        np.zeros((tile, width), np.float32),
        directions,
        np.zeros((tile, len(directions)), np.float32),
        np.zeros(tile, np.float32),
        np.zeros(dim),
        np.zeros(width, np.float32),
        np.zeros(tile, np.float32),
    )


@compiled
def _assign(
    rows: Floats, filters: Filters, room: _Room, groups: Integers, holes: Mask, seen: Floats
) -> None:
    """Fill in each row's group and whether it has holes; `seen` becomes the rows' level."""
    origin, per_unit, codes, low, high, _, owners, reaches, bends = filters
    points, directions, along, squares, clean, total, bulk = room
    kept, gated, lengths, balls = 0, 0, 0.0, 2 * THRESHOLD * bends.any()
    total[:] = zero = np.float32(0)
    for start in range(0, len(rows), len(points)):
        count = min(len(points), len(rows) - start)
        _centre(rows[start : start + count], origin, per_unit, points)
        _lengths(points, 0, count, squares)
        for i in range(count):
            odd = not squares[i] < SATURATED**2
            for layer in range(len(codes)):
                for j in range(rows.shape[1]):
                    odd |= rows[start + i, j] == codes[layer, j]
            holes[start + i] = odd and _cleaned(rows[start + i], codes, clean)
            if odd:
                place(clean, origin, per_unit, points[i])
                _lengths(points, i, i + 1, squares)
        _project(points, count, directions, along)
        for i in range(count):
            energy, cut, nearest, most = np.float32(balls), False, -1, 0.0
            for k in range(len(owners)):
                energy += along[i, k] * along[i, k]
            for k in range(len(owners) if energy > THRESHOLD else 0):  # else no U_t can cut it
                value = along[i, k]
                if bends[k]:  # a ball has the first claim on the rows within it
                    value = np.float32((value - bends[k] * squares[i] > THRESHOLD) * SATURATED)
                energy = value * value + (energy if k and owners[k] == owners[k - 1] else zero)
                cut |= energy > THRESHOLD
                if value > most and squares[i] <= reaches[k]:
                    nearest, most = k, value
            if cut and most > THRESHOLD / 2:
                group = FIRST_CLUSTER + nearest
            elif squares[i] > high:
                group = FIRST_BAND + int(min(math.log2(squares[i] / high) / 2, BANDS - 1))
                gated += 1
            elif cut or (squares[i] < low and not holes[start + i]):
                group = STRAY
            else:
                group, kept, lengths = BULK, kept + 1, lengths + squares[i]
            groups[start + i], bulk[i] = group, group == BULK
        bulk[count:] = 0
        _total(points, count, bulk, total)
    seen[ROWS], seen[KEPT], seen[GATED], seen[LENGTHS] = len(rows), kept, gated, lengths
    for j in range(rows.shape[1]):
        seen[4 + j] = total[j]


@compiled
def assign(rows: Floats, filters: Filters) -> Integers:
    """Each row's group. The paper's w(x) is 1 for the bulk, and else 0."""
    groups, holes = np.empty(len(rows), np.int32), np.empty(len(rows), np.bool_)
    _assign(rows, filters, _room(filters), groups, holes, np.empty(4 + rows.shape[1]))
    return groups


@reordering
def _jumped(seen: Floats, level: Floats, watch: Watch) -> bool:
    """Whether a block differs from those before it by more than sampling explains."""
    if level[ROWS] == 0 or watch.limit == np.inf:
        return False
    if seen[GATED] > (2 * level[GATED] / level[ROWS] + 0.02) * seen[ROWS] + 4:
        return True
    if abs(seen[KEPT] / seen[ROWS] - level[KEPT] / level[ROWS]) > 0.5:
        return True
    if seen[KEPT] < 4 or level[KEPT] < 4:
        return False
    if 16 * seen[LENGTHS] * level[KEPT] < level[LENGTHS] * seen[KEPT]:
        return True
    shift = seen[4:] * (1 / seen[KEPT]) - level[4:] * (1 / level[KEPT])
    square = 0.0
    for j in range(len(shift)):
        square += shift[j] ** 2
    for k in range(len(watch.gains)):
        along = 0.0
        for j in range(len(shift)):
            along += shift[j] * watch.basis[k, j]
        square += watch.gains[k] * along**2
    return bool(square > watch.limit * (1 / seen[KEPT] + 1 / level[KEPT]))


@compiled
def _begin(row: Floats, filters: Filters, clean: Floats, scalars: Floats, vectors: Floats) -> None:
    _cleaned(row, filters.codes, clean)
    size = 1e-300
    for j in range(len(row)):
        clean[j] = clean[j] if clean[j] == clean[j] else filters.origin[j]
        size = max(size, abs(clean[j]))
    size = size if size > 1e-300 else 1 / filters.per_unit[0]
    scalars[GAIN] = math.ldexp(1.0, -math.frexp(size)[1])
    vectors[:] = 0
    for j in range(len(row)):
        vectors[ANCHOR, j] = clean[j] * scalars[GAIN]


@compiled
def _add_holed(
    row: Floats, weight: float, at: int, group: int, codes: Floats, clean: Floats, sums: Sums
) -> None:
    _cleaned(row, codes, clean)
    vectors, gain = sums.vectors, sums.scalars[group, GAIN]
    for j in range(len(row)):
        step = clean[j] * gain - vectors[group, ANCHOR, j]
        step, part = (step, weight) if step == step else (0.0, 0.0)
        vectors[group, TOTAL, j] += weight * step
        vectors[group, SQUARES, j] += weight * step * step
        vectors[group, PRESENT, j] += part
    for layer in range(len(codes)):
        for j in range(len(row)):
            if row[j] == codes[layer, j]:
                sums.coded[layer, 0, j] += weight
                sums.coded[layer, 1, j] = min(sums.coded[layer, 1, j], at)
                sums.coded[layer, 2, j] = at


@compiled
def _add_whole(
    rows: Floats, which: Integers, weights: Floats, gain: float, vectors: Floats
) -> None:
    """Add four rows at a time, so that the sums are read and written a quarter as often."""
    anchor, total, squares, last = vectors[ANCHOR], vectors[TOTAL], vectors[SQUARES], len(which) - 1
    for at in range(0, len(which), 4):
        a, b = which[at], which[min(at + 1, last)]
        c, d = which[min(at + 2, last)], which[min(at + 3, last)]
        u, v = weights[a], weights[b] * (at + 1 <= last)
        w, x = weights[c] * (at + 2 <= last), weights[d] * (at + 3 <= last)
        for j in range(rows.shape[1]):
            p, q = rows[a, j] * gain - anchor[j], rows[b, j] * gain - anchor[j]
            r, s = rows[c, j] * gain - anchor[j], rows[d, j] * gain - anchor[j]
            up, vq, wr, xs = u * p, v * q, w * r, x * s
            total[j] += (up + vq) + (wr + xs)
            squares[j] += (up * p + vq * q) + (wr * r + xs * s)


@compiled
def _add(
    rows: Floats,
    groups: Integers,
    holes: Mask,
    weights: Floats,
    at: int,
    filters: Filters,
    clean: Floats,
    sums: Sums,
) -> None:
    scalars, vectors = sums.scalars, sums.vectors
    members, sizes = np.empty((len(scalars), len(rows)), np.uint32), np.zeros(len(scalars), np.intp)
    for i in range(len(rows)):
        group = groups[i]
        if scalars[group, WEIGHT] == 0:
            _begin(rows[i], filters, clean, scalars[group], vectors[group])
            scalars[group, FIRST] = at + i
        scalars[group, WEIGHT] += weights[i]
        scalars[group, LAST] = at + i
        if holes[i]:
            _add_holed(rows[i], weights[i], at + i, group, filters.codes, clean, sums)
        else:
            scalars[group, WHOLE] += weights[i]
            members[group, sizes[group]] = i
            sizes[group] += 1
    for group in range(len(sizes)):
        if sizes[group]:
            which = members[group, : sizes[group]]
            _add_whole(rows, which, weights, scalars[group, GAIN], vectors[group])


@compiled
def tally(
    rows: Floats, groups: Integers, weights: Floats, at: int, filters: Filters, sums: Sums
) -> None:
    """Add rows to `sums`, in groups and with weights that are already known."""
    holes, clean = np.empty(len(rows), np.bool_), np.empty(rows.shape[1])
    for i in range(len(rows)):
        holes[i] = _cleaned(rows[i], filters.codes, clean)
    _add(rows, groups, holes, weights, at, filters, clean, sums)


@compiled
def scan(
    rows: Floats,
    block: int,
    at: int,
    age: int,
    rate: float,
    filters: Filters,
    watch: Watch,
    sums: Sums,
) -> Integers:
    """Add rows to `sums`, a block at a time, up to the first that jumps. O(d (f + 1)) a row.

    Returns the groups of those that were added. The first row is number `at` of the stream and
    number `age` of its round, and weights double every 1 / `rate` rows.
    """
    groups, holes = np.empty(len(rows), np.int32), np.empty(block, np.bool_)
    room, seen, weights = _room(filters), np.empty(len(sums.level)), np.ones(block)
    for start in range(0, len(rows), block):
        part, theirs = rows[start : start + block], groups[start : start + block]
        _assign(part, filters, room, theirs, holes, seen)
        if _jumped(seen, sums.level, watch):
            return groups[:start]
        for j in range(len(seen)):
            sums.level[j] += seen[j]
        for i in range(len(part) if rate else 0):
            weights[i] = 2.0 ** ((age + start + i) * rate)
        _add(part, theirs, holes, weights, at + start, filters, room.clean, sums)
    return groups
