"""The worst error against an attack's reach, and the error with no attack, on non-Gaussian rows."""

from collections.abc import Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.attacks import Target
from benchmarks.harness import print_table
from benchmarks.methods import METHODS, PLAIN, STREAM, TOLD, spectral_filter, streamed
from benchmarks.plots import plot_reach
from benchmarks.skewed import skewed_tables
from benchmarks.tables import real_tables
from streaming_core.arrays import Floats

EPSILON = 0.1
REACHES = (1, 2, 4, 6, 10, 20, 100, 1000)
PEERS = (PLAIN, "coordinate median", "geometric median")
NAMES = (*PEERS, "spectral filter", TOLD, STREAM)


def errors(target: Target, rows: Floats) -> list[float]:
    """For each of NAMES."""
    means = [METHODS[name](rows, EPSILON) for name in PEERS]
    means += [spectral_filter(rows, EPSILON, scale) for scale in (None, target.deviation)]
    return [target.error(mean) for mean in (*means, streamed(rows, EPSILON))]


def attack_errors(target: Target) -> list[list[list[float]]]:
    """By reach, attack and method."""
    return [[errors(target, rows) for rows in target.attacked(EPSILON, far)] for far in REACHES]


def summary(kind: str, tables: Mapping[str, Floats]) -> dict[str, Floats]:
    """Print the errors, and return each method's worst: with no attack, then at each reach."""
    targets = [Target.of(rows) for rows in tables.values()]
    clean = np.array([errors(target, target.rows) for target in targets])
    attacked = np.array([attack_errors(target) for target in targets])
    lines = {
        "no attack, average": clean.mean(axis=0),
        "no attack, worst": clean.max(axis=0),
        "attacked, average": attacked.mean(axis=(0, 1, 2)),
        "attacked, worst": attacked.max(axis=(0, 1, 2)),
        **dict(zip((f"worst on {name}" for name in tables), attacked.max((1, 2)), strict=True)),
    }
    print_table([kind, *NAMES], ([name, *(f"{e:.2f}" for e in row)] for name, row in lines.items()))
    print()
    worst = np.vstack([clean.max(axis=0), attacked.max(axis=(0, 2))])
    return dict(zip(NAMES, worst.T, strict=True))


@threadpool_limits.wrap(1)
def main() -> None:
    print("Distance from the clean table's mean, in deviations along its widest direction.")
    print(f"An attack makes up {EPSILON:.0%} of the rows.\n")
    kinds = {"real tables": real_tables(), "skewed shapes": skewed_tables()}
    panels = {f"{len(tables)} {kind}": summary(kind, tables) for kind, tables in kinds.items()}
    plot_reach(
        f"The worst error on clean rows, and with {EPSILON:.0%} of them hostile", REACHES, panels
    )


if __name__ == "__main__":
    main()
