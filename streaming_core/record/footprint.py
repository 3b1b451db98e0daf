"""The memory that a state holds."""

import sys
from dataclasses import is_dataclass

import numpy as np

OBJECT_BYTES = 150  # an instance with its attribute table


def footprint(*roots: object) -> int:
    """Bytes of all that is reachable through dataclasses, tuples and array views; each once."""
    seen, waiting, total = set(), list(roots), 0
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        total += sys.getsizeof(item)  # includes the data of an array that owns it
        if isinstance(item, np.ndarray):
            waiting.append(item.base)
            if not item.flags.owndata and not isinstance(item.base, np.ndarray):
                total += item.nbytes  # compiled code made it
        elif isinstance(item, tuple):
            waiting.extend(item)
        elif is_dataclass(item):
            total += OBJECT_BYTES
            waiting.extend(vars(item).values())
    return total
