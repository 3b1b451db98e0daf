"""The memory budget."""

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Keeps the most recently used values that fit the budget, and always the newest.

    >>> cache = Cache(budget=10)
    >>> for name in "abc":
    ...     cache.put(name, name.upper(), nbytes=4)
    >>> cache.get("a"), cache.get("b"), cache.nbytes
    (None, 'B', 8)
    """

    def __init__(self, budget: int) -> None:
        self.nbytes = 0
        self._budget = budget
        self._held: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._held)

    def get(self, name: str) -> T | None:
        with self._lock:
            if name not in self._held:
                return None
            self._held.move_to_end(name)
            return self._held[name][0]

    def put(self, name: str, value: T, nbytes: int) -> None:
        with self._lock:
            self.drop(name)
            while self._held and self.nbytes + nbytes > self._budget:
                self.drop(next(iter(self._held)))
            self._held[name] = value, nbytes
            self.nbytes += nbytes

    def resize(self, name: str, value: T, nbytes: int) -> None:
        """Does nothing if `value` has been dropped or replaced meanwhile."""
        with self._lock:
            if self.get(name) is value:
                self.put(name, value, nbytes)

    def drop(self, name: str) -> None:
        with self._lock:
            if name in self._held:
                self.nbytes -= self._held.pop(name)[1]
