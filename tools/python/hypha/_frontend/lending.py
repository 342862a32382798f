"""Lets a recursive function write to an array that differs from call to call.

The caller lends the array: the callee gets a copy and returns what that holds in the end, which the
caller then writes to its own. Meanwhile nothing else may touch the array's memory. The copy is only
a new name for a tensor, so no elements move unless the array is a view.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hypha._frontend import memory
from hypha._frontend.builder import current, refusal
from hypha._frontend.values import Array, Box, Unusable, describe, like_tuple, new_array

_LENT = Unusable(
    "a recursive function that writes to an argument cannot also reach it in another way"
)


def _connected(box: Box) -> list[Box]:
    """A box, its aliases, their aliases and so on."""
    found = [box]
    for each in found:
        found += [other for other in current().aliases.get(each, ()) if other not in found]
    return found


class Loan:
    """Lends the arguments at some positions for one call, which is to be given `arguments`."""

    def __init__(self, arguments: tuple[Any, ...], positions: Sequence[int]) -> None:
        self.arrays: list[Array] = [arguments[position] for position in positions]
        self._held: dict[Box, Any] = {}
        given = list(arguments)
        for position, array in zip(positions, self.arrays, strict=True):
            if type(array) is not Array:
                raise refusal(f"a recursive function cannot write to {describe(array)}")
            given[position] = new_array(memory.read(array))
            for box in _connected(array.box):
                self._held[box] = memory.get(box)
                memory.put(box, _LENT)
        self.arguments = tuple(given)

    def end(self, copies: Sequence[Array], result: Any) -> Any:
        """Takes the arrays back, and gives the call's result with them in place of their copies."""
        for box, held in self._held.items():
            memory.put(box, held)
        for array, copy in zip(self.arrays, copies, strict=True):
            elements = memory.read(copy)
            memory.write(array, lambda _: elements)  # noqa: B023
        originals = {copy.box: array for array, copy in zip(self.arrays, copies, strict=True)}

        def restored(x: Any) -> Any:
            if isinstance(x, tuple):
                return like_tuple(x, map(restored, x))
            return originals.get(x.box, x) if type(x) is Array and not x.steps else x

        return restored(result)
