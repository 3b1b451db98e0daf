"""The paper's filter for few rows and many columns, computed exactly on their Gram matrix.

The paper knows the inliers' covariance; here a *core* of the rows stands in for it. The rows that
add most to the variance, as many as there may be outliers, are *suspects*, and the rest are the
core. The suspects are filtered until their scatter along any direction is within a limit that the
core sets. Those that pass join the core, and the others are tried again.

Suspects of total weight k with scatter L move the sum of the rows by at most sqrt(k L). The limit
is of the order of the core's scatter, so the mean moves by O(sqrt(epsilon)) of the core's widest
deviation, whatever the number of columns.
"""

import math

import numpy as np
from scipy.special import ndtri

from streaming_core.arrays import Floats, Mask
from streaming_core.selection.gram import majority, squared_distances

CHANCE = 3.0  # deviations by which a random count of outliers may pass epsilon * n
ABSURD = 1e12  # spreads; no honest group is this far away...
MOST_ABSURD = 0.4  # ...unless it is about half of the rows
OVERFLOW = 1e60  # spreads; further out, fourth powers leave the range of float64
TIE = 1e-5  # relative differences below this are float32 rounding
CLOSER = 4.0  # in squared distance; honest clusters are less than this much closer than other pairs
CLOSER_PAIR = 1e3  # ...but a pair can be by chance; k rows need the (k - 1)th root of this
ALLOWANCE = 0.45  # of the core's scatter; less costs uneven clients their say, more admits attacks
SMALL_CORE = 6.0  # the limit is 1 + this / (m - 1) times larger: m rows may be close by chance
PASS = 0.5  # a suspect passes if the filter leaves it more than this share of its weight
FAIL = 0.4  # below this it leaves at once, so that it drags no honest row down with it
STEEPEST = 4.0  # caps the squared lengths' upper quartile over their median: two states are no tail
ORDINARY = 3.5  # deviations of the core that a row may lie out; lets a skewed tail rejoin it
TRIALS = 4  # enough for an honest tail to rejoin the core, too few for outliers to climb far
APART = 4.0  # times the limit: a group that fails even this stands apart, and is no mere tail


def _budget(count: int, epsilon: float) -> int:
    """The most outliers that chance explains, and always a minority."""
    expected = epsilon * count
    return min(int(expected + CHANCE * math.sqrt(expected * (1 - epsilon))), (count - 1) // 2)


def _within_reach(gram: Floats) -> tuple[Mask, Floats]:
    """The rows that are not absurdly far, and their Gram matrix in units of their spread.

    The spread is the radius of the smallest ball about a row that holds a majority.
    """
    kept = np.isfinite(gram.diagonal())
    if not kept.any():
        return kept, np.empty((0, 0))
    with np.errstate(all="ignore"):
        distances = squared_distances(gram[np.ix_(kept, kept)])
        radii = majority(distances)
        centre = np.argsort(radii)[0]
        unit = radii[centre] or 1.0
        reach = np.sqrt(distances[centre] / unit)
    kept[kept] = reach <= (ABSURD if np.mean(reach > ABSURD) <= MOST_ABSURD else OVERFLOW)
    return kept, gram[np.ix_(kept, kept)] / unit


def _pairs(matrix: Floats) -> Floats:
    return matrix[np.triu_indices(len(matrix), 1)]


def _grain(distances: Floats) -> float:
    """The squared step between rows if they are discrete, as flags and categories are; else 0.

    They are discrete if most pairs are equal or one same step apart. Equal rows have a step of 1.
    """
    pairs = _pairs(distances)
    steps = pairs[pairs > TIE]
    if not len(steps):
        return 1.0
    step = float(majority(steps))
    return step if 2 * np.sum(np.abs(steps - step) > TIE * step) < len(pairs) else 0.0


def _copies(distances: Floats, budget: int) -> Mask:
    """One group within the budget whose rows are all far closer together than any other pair.

    Among sparse rows that is no surprise. They seldom share a column, so seen from any one of them
    most pairs have the same inner product.
    """
    nearest = np.min(distances + np.diag(np.full(len(distances), np.inf)), axis=1)
    order = np.argsort(nearest)[: budget + 1]
    diameters = np.maximum.accumulate(np.tril(distances[np.ix_(order, order)]).max(axis=1))
    sizes = np.arange(2, budget + 1)
    margins = np.maximum(CLOSER, CLOSER_PAIR ** (1 / (sizes - 1)))
    tight = nearest[order[sizes]] > margins * np.maximum(diameters[sizes - 1], TIE)
    copies = np.isin(np.arange(len(distances)), order[: sizes[tight].max(initial=0)])
    if not copies.any():
        return copies
    lengths = distances[np.ix_(copies, ~copies)].mean(axis=0)
    products = _pairs(lengths + lengths[:, None] - distances[np.ix_(~copies, ~copies)])
    return copies & bool(np.median(np.abs(products - majority(products))) > TIE)


def _centred(gram: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum()
    along_mean = gram @ shares
    along_mean -= along_mean @ shares / 2
    centred: Floats = gram - along_mean
    centred -= along_mean[:, None]
    return centred


def _scatter(centred: Floats, weights: Floats) -> Floats:
    """A matrix with the eigenvalues of the sum of w x x', over the rows of positive weight."""
    kept = weights > 0
    roots = np.sqrt(weights[kept])
    return np.asarray(centred[np.ix_(kept, kept)] * roots * roots[:, None])


def _core(gram: Floats, budget: float) -> Floats:
    """Weights that leave out `budget` rows, each the one with the largest x' Sigma x of those left.

    Rows that tie share what remains of the budget, so their order decides nothing.
    """
    core = np.ones(len(gram))
    while budget > TIE:
        centred = _centred(gram, core)
        scores = np.where(core > 0, np.square(centred, out=centred) @ core, -1)
        worst = scores >= (1 - TIE) * scores.max()
        core[worst] = max(1 - budget / worst.sum(), 0)
        budget -= worst.sum()
    return core


def _limit(centred: Floats, core: Floats) -> float:
    """The scatter that honest suspects may have: the core's widest, and one long row's.

    The core's lengths predict the longest of all the rows by a lognormal tail.
    """
    widest = np.linalg.eigvalsh(_scatter(centred, core))[-1]
    middle, upper = np.quantile(centred.diagonal()[core > 0], [0.5, 0.75], method="nearest")
    rise = min(upper / middle, STEEPEST) if middle > 0 else 0.0
    longest = middle * rise ** (ndtri(1 - 0.5 / len(core)) / ndtri(0.75))
    return float(ALLOWANCE * (widest + longest) * (1 + SMALL_CORE / (core.sum() - 1)))


def _ordinary(centred: Floats, core: Floats, budget: int) -> Mask:
    """The rows that honest ones vouch for, along the row's own direction.

    Either the core spreads nearly that far, or more rows than the budget lie past halfway.
    """
    lengths = centred.diagonal()
    in_spread = lengths**2 <= ORDINARY**2 * (centred**2 @ core) / core.sum()
    return np.asarray(in_spread | (np.sum(centred > lengths / 2, axis=0) > budget))


def _filter(centred: Floats, suspects: Floats, limit: float) -> Mask:
    """Algorithm 3 along all directions past the limit, until there are none: the rows that pass."""
    shares = (FAIL * centred.diagonal() <= limit).astype(float)  # longer rows fail on their own
    while (weights := suspects * shares).any():
        values, vectors = np.linalg.eigh(_scatter(centred, weights))
        if values[-1] <= limit * 1.01:  # the steps shrink as they near the limit
            break
        kept = weights > 0
        scores = vectors**2 @ np.maximum(values - limit, 0) / weights[kept]
        shares[kept] *= 1 - (1 - limit / values[-1]) * scores / scores.max()
        shares[shares < FAIL] = 0
    return shares > PASS


def _judge(gram: Floats, budget: int, lenience: float = 1.0) -> Floats:
    """Each row's weight, when `budget` of them are suspects."""
    core = _core(gram, budget)
    members = np.ix_(core > 0, core > 0)
    floor = budget * _grain(squared_distances(gram[members]))  # rare categories are data
    for _ in range(TRIALS):
        if core.min() == 1:
            break
        centred = _centred(gram, core)
        limit = lenience * max(_limit(centred, core), floor)
        ordinary = _ordinary(centred, core, budget)
        passed = (core < 1) & (ordinary | _filter(centred, (1 - core) * ~ordinary, limit))
        if not passed.any():
            break
        core[passed] = 1
    return core


def weigh(gram: Floats, epsilon: float) -> Floats:
    """Weights in [0, 1] for n rows, from their `gram_matrix`, in O(epsilon n^3) time.

    The estimate is the weighted mean of the rows of positive weight. There is one such row at
    least, unless no row is finite.

    >>> from streaming_core.selection.gram import gram_matrix
    >>> rows = np.random.default_rng(0).normal(0, 1, (10, 1000))
    >>> rows[:2] += 5
    >>> weigh(gram_matrix(rows), epsilon=0.2)
    array([0., 0., 1., 1., 1., 1., 1., 1., 1., 1.])
    """
    weights = np.zeros(len(gram))
    kept, gram = _within_reach(gram)
    if not (count := len(gram)):
        return weights
    budget = _budget(count, epsilon)
    single = ~_copies(squared_distances(gram), budget)
    # Copies may be honest, so they use up no budget, and stay while the others are judged if
    # outliers could be half of those.
    judged = single | (single.sum() <= 2 * min(math.ceil(epsilon * count), budget))
    found = np.zeros(count)
    found[judged] = _judge(gram[np.ix_(judged, judged)], min(budget, (judged.sum() - 1) // 2))
    weights[kept] = found * single
    return weights


def overrun(gram: Floats, epsilon: float) -> bool:
    """Whether a minority that is too large for `epsilon` to explain stands far from the rest."""
    count = len(gram)
    _, gram = _within_reach(gram)
    near = np.count_nonzero(_judge(gram, (len(gram) - 1) // 2, APART)) if len(gram) else 0
    return bool(count - near > _budget(count, epsilon))
