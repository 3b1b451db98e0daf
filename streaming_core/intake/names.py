"""Matching columns by name."""

from collections import Counter
from collections.abc import Sequence

NAMES_SHOWN = 5  # keeps a message short when thousands of columns are wrong
NAME_CHARACTERS_SHOWN = 40


def listed(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name[:NAME_CHARACTERS_SHOWN]) for name in names[:NAMES_SHOWN])
    return shown + (f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else "")


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """The names as a tuple; ValueError if one stands twice."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"repeated column {listed(repeated)}")
    return tuple(names)


def positions(given: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column stands in `given`; ValueError names any missing or unknown.

    >>> positions(["b", "a"], ["a", "b"])
    [1, 0]
    """
    place = {name: index for index, name in enumerate(distinct(given))}
    known = set(wanted)
    faults = {
        "missing": [name for name in wanted if name not in place],
        "unknown": [name for name in given if name not in known],
    }
    if found := [f"{kind} column {listed(names)}" for kind, names in faults.items() if names]:
        raise ValueError("; ".join(found))
    return [place[name] for name in wanted]
