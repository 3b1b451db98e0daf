"""Plots of error against the outliers' distance and the dimension, on Gaussian rows."""

from collections.abc import Iterable, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import contaminated
from benchmarks.harness import print_table
from benchmarks.methods import without
from benchmarks.plots import LIMIT, NOISE, plot

ROWS, DIM, EPSILON = 40_000, 64, 0.1
NEAR = 2  # too near to tell from inliers
METHODS = without("river quantiles", "MinCovDet")  # too slow for so many points
Errors = dict[str, float]


def worst(distances: Iterable[float], dim: int = DIM) -> Errors:
    """Each method's largest error over outliers at these distances."""
    errors = dict.fromkeys(METHODS, 0.0)
    for distance in distances:
        sample = contaminated(ROWS, dim, EPSILON, distance)
        for name, method in METHODS.items():
            errors[name] = max(errors[name], float(np.linalg.norm(method(sample.rows, EPSILON))))
    return errors | {LIMIT: sample.limit(EPSILON), NOISE: sample.noise}


def show(name: str, axis: str, setting: str, points: Mapping[float, Errors]) -> None:
    lines = {line: [point[line] for point in points.values()] for line in (*METHODS, LIMIT, NOISE)}
    labels = axis, "distance from the true mean"
    plot(f"error-{name}", f"Error against {axis}", setting, labels, list(points), lines)
    print(f"Error against {axis}. {setting}.\n")
    print_table(
        ["method", *map(str, points)],
        ([line, *(f"{error:.3f}" for error in errors)] for line, errors in lines.items()),
    )
    print()


@threadpool_limits.wrap(1)
def main() -> None:
    show(
        "distance",
        "outlier distance",
        f"{ROWS:,} x {DIM} unit Gaussian rows, {EPSILON:.0%} of them moved in one direction",
        {far: worst([far]) for far in (0.5, 1, 1.5, 2, 3, 4, 6, 10, 20, 50)},
    )
    show(
        "dimension",
        "dimension",
        f"{ROWS:,} rows, {EPSILON:.0%} outliers; the worse of distances {NEAR} and 2√d",
        {dim: worst([NEAR, 2 * dim**0.5], dim=dim) for dim in (2, 8, 32, 128, 384)},
    )


if __name__ == "__main__":
    main()
