"""Clean rows that look nothing like a bell, and attacks that are scaled to any rows."""

import numpy as np

from tests.core.streams import widest


def _probabilities(rng, count, dim):
    odds = np.exp(rng.normal(0, 15, (count, dim + 1)) + 10 * np.eye(dim + 1)[0])
    return odds / odds.sum(axis=1, keepdims=True)


def _daylight(rng, count, dim):
    sun = np.clip(np.cos(np.arange(count)[:, None] / 90) - 0.3, 0, None)
    return sun * rng.uniform(100, 900, dim) + rng.normal(-2, 0.2, (count, dim))


def _topics(rng, count, dim):
    centres = rng.normal(size=(25, 8 * dim + 40))
    return np.repeat(centres, count // 25, axis=0) + rng.normal(
        size=(count // 25 * 25, centres.shape[1])
    )


SHAPES = {
    "lognormal": lambda rng, count, dim: rng.lognormal(0, 1.2, (count, dim)),
    "exponential": lambda rng, count, dim: rng.exponential(rng.uniform(1, 9, dim), (count, dim)),
    "long tails": lambda rng, count, dim: rng.standard_t(4, (count, dim)),
    "counts": lambda rng, count, dim: rng.poisson(rng.uniform(0.05, 3, dim), (count, dim)) * 1.0,
    "categories": lambda rng, count, dim: np.eye(dim + 2)[rng.geometric(0.4, count) % (dim + 2)],
    "steps": lambda rng, count, dim: np.round(rng.normal(0, 0.7, (count, dim))) / 8 + 3,
    "duty cycle": lambda rng, count, dim: rng.normal(
        80 * (np.arange(count)[:, None] % 30 < 10), 1, (count, dim)
    ),
    "drift": lambda rng, count, dim: rng.normal(0.05, 1, (count, dim)).cumsum(axis=0),
    "probabilities": _probabilities,
    "daylight": _daylight,
    "sorted topics": _topics,
}


def with_attack(rows, rng, reach, spread, column, place):
    """The rows with a tenth of outliers, moved by up to `reach` of the widest deviation.

    They are `spread` over that range or all at its end; along one `column` or in a random
    direction; and in one run at `place`, from 0 to 1, or scattered if that is None.
    """
    count, dim = len(rows) // 9, rows.shape[1]
    direction = np.eye(dim)[rng.integers(dim)] if column else rng.normal(size=dim)
    sizes = reach ** rng.random((count, 1)) if spread else reach
    bad = rng.choice(rows, count) + sizes * widest(rows) * direction / np.linalg.norm(direction)
    places = (
        np.sort(rng.integers(len(rows), size=count)) if place is None else int(place * len(rows))
    )
    return np.insert(rows, places, bad, axis=0)
