"""Whether rows look like the paper's inliers: Gaussian, with a known or a simple covariance."""

import numpy as np
from scipy.special import chdtri

from streaming_core.arrays import Floats
from streaming_core.frame import Frame
from streaming_core.numerics.location import core, quantile
from streaming_core.probe import Probe

FEWEST_ROWS = 8  # to say anything of a spread
TOLERANCE = 1.3  # on the overall variance
WIDEST = 4.0  # variance along one direction that overlapping outliers can explain
FEWEST_TO_FIT = 64  # rows that can show a shape
WIDE_FIT = (24, 2**15)  # rows and cells that also can: wide rows leave room for few in a sample
ODD_COLUMNS = 0.1  # share of the columns that may be sparse, skewed or long-tailed
TWO_MODES = 2.3  # kurtosis: a Gaussian has 3, and a quarter of near outliers leave more than this
WHITE = 1.5  # the probe's narrowest variance over the rest, if a few factors explain the data


def contradicted(points: Floats, probe: Probe) -> bool:
    """Whether centred rows, in units of the given scale, are plainly not of unit covariance."""
    count, dim = points.shape
    if count < FEWEST_ROWS:
        return False
    level = quantile(np.vecdot(points, points)) / chdtri(dim, 0.5) * count / (count - 1)
    # Outliers move the median length by a share of the lengths' own spread.
    slack = np.log(TOLERANCE) + 0.6 * np.sqrt(2 / dim) + 10 / np.sqrt(count * dim)
    if not abs(np.log(level)) <= slack:
        return True
    if probe.variance[0] <= WIDEST:
        return False
    widest = core(probe.basis[0] @ points.T).deviation
    return bool(widest**2 > WIDEST * (1 + 3 / np.sqrt(count)) * 0.75)


def gaussian(points: Floats, probe: Probe, frame: Frame) -> bool:
    """Whether centred rows fit a Gaussian with a few factors over independent noise."""
    count, dim = points.shape
    if count < FEWEST_TO_FIT and (count < WIDE_FIT[0] or points.size < WIDE_FIT[1]):
        return False
    if dim > len(probe.basis) and probe.variance[-1] > WHITE * probe.rest:
        return False
    widest = np.square(points @ probe.basis[0])
    if widest @ widest / count < (TWO_MODES - 5 / np.sqrt(count)) * widest.mean() ** 2:
        return False
    squares = np.square(points)
    variance = np.maximum(squares.mean(axis=0), 1e-12)
    skew = np.einsum("ij,ij->j", squares, points) / count / variance**1.5
    kurtosis = np.einsum("ij,ij->j", squares, squares) / count / variance**2 - 3
    odd = frame.sparse | ~(skew**2 / 6 + kurtosis**2 / 24 < 0.01 + 14 / count)
    return bool(odd.mean() <= ODD_COLUMNS)
