"""A table of NumPy columns that grows in amortised constant time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

NONE = -1
"""No row, or no code."""


class Columns:
    def __init__(self, **columns: tuple[DTypeLike, object]) -> None:
        """Each column is a type and the value that new rows start with."""
        self._blank = {name: blank for name, (_, blank) in columns.items()}
        self._data = {name: np.empty(0, kind) for name, (kind, _) in columns.items()}
        self._filled = dict(self._data)
        self._capacity = 0
        self.size = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._filled[name]

    def extend(self, count: int, **values: ArrayLike) -> None:
        if not count:
            return
        end = self.size + count
        if end > self._capacity:
            self._capacity = max(end, self._capacity * 3 // 2)
            for name, old in self._data.items():
                self._data[name] = np.full(self._capacity, self._blank[name], old.dtype)
                self._data[name][: self.size] = old[: self.size]
        for name, column in values.items():
            self._data[name][self.size : end] = column
        self._filled = {name: column[:end] for name, column in self._data.items()}
        self.size = end
