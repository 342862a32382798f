"""Reads the types of Hypha's language, such as `f32[N,3]`."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from hypha._frontend.builder import DTYPE_NAMES

_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_NUMERIC = re.compile(r"\s*(\w+)\s*(?:\[(.*)\])?\s*")
# A comma inside `max(a,b)` does not end a size.
_SIZE = re.compile(r"(?:[^,(]|\((?:[^()]|\([^()]*\))*\))+")


class NumericType(NamedTuple):
    dtype: np.dtype
    sizes: tuple[str, ...] | None  # None for a scalar.

    def example(self) -> Any:
        if self.sizes is None:
            return self.dtype.type().item() if self.dtype.char in "?ld" else self.dtype.type()
        return np.zeros([1] * len(self.sizes), self.dtype) if self.sizes else self.dtype.type()

    def fits(self, x: Any) -> bool:
        """Whether a value has this type, leaving aside what the names of sizes must be."""
        if not isinstance(x, np.ndarray | np.generic):
            return not self.sizes
        if self.sizes is None or x.dtype != self.dtype or x.ndim != len(self.sizes):
            return False
        return all(
            not size.isdigit() or int(size) == actual
            for size, actual in zip(self.sizes, x.shape, strict=True)
        )


def parse(text: str) -> NumericType | None:
    """Gives None unless this is a number or a tensor of known rank, in a dtype of NumPy's."""
    match = _NUMERIC.fullmatch(text)
    if match is None or match[1] not in _DTYPES or match[2] == "*":
        return None
    return NumericType(
        _DTYPES[match[1]], None if match[2] is None else tuple(_SIZE.findall(match[2]))
    )


def type_of(x: Any) -> str:
    if isinstance(x, tuple):
        return f"({''.join(type_of(item) + ', ' for item in x)})"
    if not isinstance(x, np.ndarray | np.generic):
        return DTYPE_NAMES[np.dtype(type(x))]
    if x.dtype not in DTYPE_NAMES:
        raise TypeError(f"Hypha has no dtype for {x.dtype}")
    return f"{DTYPE_NAMES[x.dtype]}[{','.join(map(str, x.shape))}]"
