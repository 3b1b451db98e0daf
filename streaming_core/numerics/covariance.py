"""A covariance as a few directions over an even rest, in O(k d) memory."""

from dataclasses import dataclass

import numpy as np

from streaming_core.arrays import Floats

FACTORS = 16  # directions in a learned covariance
FACTOR = 2.0  # times the rest: a direction of less variance may as well hold outliers
STEPS = 3  # of power iteration: factors stand out, and need no more
LEAST_VARIANCE = 0.01  # squared units; collinear columns must not magnify rounding into evidence
INDEPENDENT = 1e-8  # least eigenvalue of cosines at which Cholesky keeps float32's digits


@dataclass(frozen=True, eq=False)
class Covariance:
    """`variance` along each row of `basis`, and `rest` along all else."""

    basis: Floats  # (k, d) float32, orthonormal, widest first
    variance: Floats  # (k,)
    rest: float

    @property
    def trace(self) -> float:
        width, dim = self.basis.shape
        return float(self.variance.sum() + (dim - width) * self.rest)

    def power(self, points: Floats, exponent: float) -> Floats:
        """`points` times the covariance to a power: -0.5 whitens them."""
        rest = np.float32(self.rest**exponent)
        if not len(self.basis):
            return points * rest
        gain = (self.variance**exponent - rest).astype(np.float32)
        scaled: Floats = (points @ self.basis.T * gain) @ self.basis
        scaled += points * rest
        return scaled


def identity(dim: int) -> Covariance:
    return Covariance(np.empty((0, dim), np.float32), np.empty(0), 1.0)


def unit_rows(rows: Floats) -> Floats:
    unit: Floats = rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-20)
    return unit


def orthonormal(rows: Floats) -> Floats:
    """Gram-Schmidt, in the order given and with signs kept."""
    wide = rows.astype(np.float64)
    gram = wide @ wide.T
    lengths = np.sqrt(gram.diagonal()) + 1e-300
    cosines = gram / lengths / lengths[:, None]
    if np.linalg.eigvalsh(cosines)[0] > INDEPENDENT:
        # For so few rows this is several times faster than Householder's method below.
        mixing = np.linalg.inv(np.linalg.cholesky(cosines)) / lengths
        return np.asarray(mixing @ wide, np.float32)
    basis, triangle = np.linalg.qr(wide.T)
    signs = np.where(np.diag(triangle) < 0, -1, 1)
    return np.ascontiguousarray((basis * signs).T, dtype=np.float32)


def modelled(basis: Floats, variance: Floats, trace: float) -> Covariance:
    width, dim = basis.shape
    variance = np.maximum(variance.astype(np.float64), LEAST_VARIANCE)
    rest = (trace - variance.sum()) / (dim - width) if dim > width else variance.min()
    return Covariance(basis, variance, max(float(rest), LEAST_VARIANCE))


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues of a small symmetric matrix, largest first, and eigenvectors as rows."""
    values, vectors = np.linalg.eigh(matrix.astype(np.float64))
    return values[::-1], vectors.T[::-1].astype(np.float32)


def principal(points: Floats, width: int, steps: int, rng: np.random.Generator) -> Covariance:
    """The widest directions of centred `points`, by power iteration from a random start."""
    count, dim = points.shape
    trace = float(np.vecdot(points, points).mean())
    basis: Floats = np.eye(min(dim, width), dim, dtype=np.float32)
    if dim > width:
        basis = orthonormal(rng.standard_normal((width, dim), np.float32))
        lowest = trace / dim * max(1 - (dim / count) ** 0.5, 0) ** 2
        for _ in range(steps if 2 * count > dim else STEPS - 1):  # so few rows show nothing subtle
            along = points @ basis.T
            narrowest = float(np.vecdot(along.T, along.T).min()) / count
            # Centring the rest of the spectrum on zero makes it die away sooner.
            shift = min(narrowest + lowest, 1.6 * narrowest) / 2
            basis = orthonormal(along.T @ points / count + (LEAST_VARIANCE - shift) * basis)
    along = points @ basis.T
    variance, turn = eigen(along.T @ along / count)
    return modelled(turn @ basis, variance, trace)


def deflated(seen: Covariance, count: int) -> Covariance:
    """Directions look wider on the rows that chose them; the spiked model says by how much."""
    width, dim = seen.basis.shape
    if dim == width:
        return seen
    aspect, level, fair = dim / count, seen.trace / dim, seen
    # Noise alone reaches the Marchenko-Pastur edge, give or take Tracy and Widom's deviation.
    edge = (1 + aspect**0.5) * (1 + aspect**0.5 + 3 * ((1 + aspect**-0.5) / count**2) ** (1 / 3))
    for _ in range(2):
        ratio = seen.variance / level
        middle = ratio + 1 - aspect
        spike = (middle + np.sqrt(np.maximum(middle**2 - 4 * ratio, 0))) / 2
        variance = level * np.where(ratio > edge, spike, np.minimum(ratio, 1))
        fair = modelled(seen.basis, variance, seen.trace)
        level = fair.rest
    return fair


def factors(
    points: Floats, rng: np.random.Generator, width: int = FACTORS, steps: int = STEPS
) -> Covariance:
    """The covariance that fresh rows like `points` would show. It centres them, in place."""
    points -= points.mean(axis=0)
    fair = deflated(principal(points, width, steps, rng), len(points))
    weak = (fair.variance < FACTOR * fair.rest) & (points.shape[1] > width)
    rest = (fair.trace - fair.variance[~weak].sum()) / max(points.shape[1] - np.sum(~weak), 1)
    return Covariance(fair.basis, np.where(weak, rest, fair.variance), rest) if weak.any() else fair


def widest(points: Floats, rng: np.random.Generator) -> Covariance:
    """The few widest directions of `points`, however narrow they are."""
    points = points - points.mean(axis=0)
    size = float(np.sqrt(np.vecdot(points, points).mean())) / 100 + 1e-20
    found = principal(points / np.float32(size), STEPS, STEPS, rng)
    return Covariance(found.basis, found.variance * size**2, found.rest * size**2)
