"""Test accuracy of a small network trained on scikit-learn's digits by clients, some hostile."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from benchmarks.federated_peers import Aggregator, aggregators
from benchmarks.harness import print_table
from streaming_core.arrays import Floats, Integers

HOSTILE_SHARE = 0.2
CLASSES, HIDDEN, TEST_SHARE = 10, 16, 0.25
ROUNDS, BATCH, RATE, MOMENTUM = 150, 16, 0.5, 0.9
SPLITS = {"even": 100.0, "uneven": 0.1}  # the Dirichlet parameter of each client's mix of classes

# From the honest updates, and those that the attackers computed as honest clients would.
Attack = Callable[[Floats, Floats, np.random.Generator], Floats]


def little_is_enough(deviations: float, noise: float = 0.0) -> Attack:
    """Baruch, Baruch and Goldberg (2019). With noise, the attackers' updates are not copies."""

    def attack(honest: Floats, own: Floats, rng: np.random.Generator) -> Floats:
        shift = deviations + (noise * rng.standard_normal(own.shape, np.float32) if noise else 0)
        return honest.mean(axis=0) + shift * honest.std(axis=0)

    return attack


def inner_product(size: float, noise: float = 0.0) -> Attack:
    """Xie, Koyejo and Gupta (2019): a multiple of the honest mean, reversed."""
    jitter = little_is_enough(0, noise)
    return lambda honest, own, rng: jitter(honest, own, rng) - (1 + size) * honest.mean(axis=0)


PUBLISHED: dict[str, Attack] = {
    "sign flip": lambda honest, own, rng: -own,
    "label flip": lambda honest, own, rng: own,
    "mimic": lambda honest, own, rng: honest[0],
    "little is enough 1.5": little_is_enough(1.5),
    "inner product 2": inner_product(2),
    "inner product 10": inner_product(10),
}
# Aimed at this project's rule against copies.
DISGUISED: dict[str, Attack] = {
    "little is enough 1, noisy": little_is_enough(1, 0.3),
    "inner product 3, noisy": inner_product(3, 0.3),
}
ATTACKS = PUBLISHED | DISGUISED
SUMMARIES = {"no attacker": [None], "worst published": PUBLISHED, "worst disguised": DISGUISED}


@dataclass(frozen=True)
class Task:
    images: Floats
    labels: Integers
    holdings: list[Integers]  # each client's images
    test: Integers


def share_out(images: Floats, labels: Integers, clients: int, mix: float, seed: int) -> Task:
    """Each client draws an equal number of the training images by its own mix of classes."""
    rng = np.random.default_rng(seed)
    test, train = np.split(rng.permutation(len(labels)), [int(TEST_SHARE * len(labels))])
    chances = rng.dirichlet(np.full(CLASSES, mix), clients)[:, labels[train]]
    holdings = [rng.choice(train, len(train) // clients, p=row / row.sum()) for row in chances]
    return Task(images, labels, holdings, test)


def forward(model: Floats, images: Floats) -> tuple[Floats, Floats]:
    """The hidden layer and the logits. The last pixel is a constant, and serves as the bias."""
    first, second = np.split(model, [-HIDDEN * CLASSES])
    hidden = np.maximum(images @ first.reshape(-1, HIDDEN), 0)
    return hidden, hidden @ second.reshape(HIDDEN, CLASSES)


def gradients(model: Floats, images: Floats, labels: Integers) -> Floats:
    """Each client's gradient of the cross-entropy, from (clients, batch, pixels) images."""
    hidden, logits = forward(model, images)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    errors = odds / odds.sum(axis=-1, keepdims=True) - np.eye(CLASSES, dtype=np.float32)[labels]
    back = errors @ model[-HIDDEN * CLASSES :].reshape(HIDDEN, CLASSES).T * (hidden > 0)
    layers = images.mT @ back, hidden.mT @ errors
    return np.hstack([layer.reshape(len(images), -1) for layer in layers]) / BATCH


def train(task: Task, aggregate: Aggregator, attack: str | None, seed: int) -> float:
    """The test accuracy in percent, after clients have sent their momentum for all the rounds."""
    rng, attackers = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    holdings = np.array(task.holdings)
    hostile = round(HOSTILE_SHARE * len(holdings))
    model = 0.1 * rng.standard_normal((task.images.shape[1] + CLASSES) * HIDDEN, np.float32)
    momentum = np.zeros((len(holdings), len(model)), np.float32)
    for _ in range(ROUNDS):
        picks = rng.integers(holdings.shape[1], size=(len(holdings), BATCH))
        batches = np.take_along_axis(holdings, picks, axis=1)
        labels = task.labels[batches]
        if attack == "label flip":
            labels[:hostile] = CLASSES - 1 - labels[:hostile]
        momentum += (1 - MOMENTUM) * (gradients(model, task.images[batches], labels) - momentum)
        if not np.abs(momentum).max() < 1e6:  # it has diverged
            break
        sent = momentum.copy()
        if attack:
            sent[:hostile] = ATTACKS[attack](sent[hostile:], sent[:hostile], attackers)
        model -= RATE * aggregate(sent, hostile)
    guesses = forward(model, task.images[task.test])[1].argmax(axis=1)
    return 100 * float(np.mean(guesses == task.labels[task.test]))


def compare(images: Floats, labels: Integers, seeds: int) -> None:
    images = np.column_stack([images - images.mean(axis=0), np.ones(len(images))])
    images = images.astype(np.float32)
    names, summaries = list(aggregators()), {title: [] for title in SUMMARIES}
    for clients, split in product((20, 100), SPLITS):
        tasks = [share_out(images, labels, clients, SPLITS[split], seed) for seed in range(seeds)]
        setting = f"{clients}, {split}"
        found = {
            attack: [
                np.mean([train(t, aggregators()[name], attack, s) for s, t in enumerate(tasks)])
                for name in names
            ]
            for attack in (None, *ATTACKS)
        }
        rows = [[attack or "none", *np.round(row, 1)] for attack, row in found.items()]
        print_table([setting, *names], rows)
        print()
        for title, attacks in SUMMARIES.items():
            worst = np.min([found[attack] for attack in attacks], axis=0)
            summaries[title].append([setting, *worst.round(1)])
    for title, rows in summaries.items():
        print_table([title, *names], rows)
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    images, labels = load_digits(return_X_y=True)
    with threadpool_limits(1):
        compare(images / 16, labels, parser.parse_args().seeds)


if __name__ == "__main__":
    main()
