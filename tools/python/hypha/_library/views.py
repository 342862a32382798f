"""The steps by which a view sees the tensor in its box.

Each can read and write the whole view. It can also say where one element lies, so that reading or
writing that element costs the same however large the view is.
"""

from __future__ import annotations

from typing import Any

from hypha._frontend import numbers
from hypha._frontend.builder import Value, emit, require
from hypha._frontend.numbers import larger, select, smaller
from hypha._frontend.values import Node

Sizes = tuple[Any, ...]


def index_failure(message: str) -> BaseException:
    """NumPy's exception for a subscript that the compiler's message rejects."""
    reason = message.partition(": ")[2]
    return IndexError(reason) if "out of range" in reason else ValueError(reason)


def range_length(start: Any, stop: Any, step: Any) -> Any:
    if type(step) is int and abs(step) == 1:
        return larger(stop - start if step > 0 else start - stop, 0)
    return larger(-((start - stop) // step), 0)


def range_item(start: Any, step: Any, position: Any) -> Any:
    return start + position * step


def from_front(index: Any, size: Any) -> Any:
    return select(index < 0, index + size, index) if type(index) is Value or index < 0 else index


def check_index(index: Any, size: Any) -> None:
    is_inside = (
        index < size
        if type(index) is int and index >= 0
        else numbers.both(index < size, index >= -size)
    )
    require(is_inside, IndexError, "an index is out of range")


def is_whole(entry: Any) -> bool:
    return (
        type(entry) is slice and entry.start is None and entry.stop is None and entry.step is None
    )


def resolve(entry: slice, size: Any) -> tuple[Any, Any, Any]:
    """The first place, the step and the length of a slice, as `slice.indices` works them out."""
    step = 1 if entry.step is None else entry.step
    is_forward = step > 0
    low = select(is_forward, 0, -1)
    high = size + low

    def clamped(bound: Any, default: Any) -> Any:
        return default if bound is None else smaller(larger(from_front(bound, size), low), high)

    start = clamped(entry.start, select(is_forward, low, high))
    stop = clamped(entry.stop, select(is_forward, high, low))
    return start, step, range_length(start, stop, step)


class Index(Node):
    """A basic subscript. Each part is an integer, a slice or None, and later axes are whole."""

    @classmethod
    def of(cls, entries: Any) -> Index:
        return cls(None, *entries)

    def form(self) -> Any:
        return [
            [bound is None for bound in (x.start, x.stop, x.step)]
            if type(x) is slice
            else x is None
            for x in self.parts
        ]

    def rank(self, before: int) -> int:
        return before + sum(1 if x is None else 0 if type(x) is slice else -1 for x in self.parts)

    def _options(self) -> list[Any]:
        begin, end, strides = [], [], []
        begin_mask = end_mask = new_axis_mask = shrink_axis_mask = 0
        for position, entry in enumerate(self.parts):
            start, stop, step = (
                (entry.start, entry.stop, entry.step) if type(entry) is slice else (entry, 0, 1)
            )
            if entry is None:
                new_axis_mask |= 1 << position
            elif type(entry) is not slice:
                shrink_axis_mask |= 1 << position
            else:
                begin_mask |= (start is None) << position
                end_mask |= (stop is None) << position
            begin.append(0 if start is None else start)
            end.append(0 if stop is None else stop)
            strides.append(1 if step is None else step)
        return [begin, end, strides, begin_mask, end_mask, 0, new_axis_mask, shrink_axis_mask]

    def read(self, x: Any) -> Any:
        if all(map(is_whole, self.parts)):
            return x
        return emit(
            "StridedSlice", x, *self._options(), ndim=self.rank(x.ndim), failing=index_failure
        )

    def write(self, x: Any, new: Any) -> Any:
        """`new` may be anything that broadcasts to the view."""
        options = self._options() if self.parts else [(0,), (0,), (1,), 0, 0, 1, 0, 0]
        return emit("UpdateSlice", x, new, *options, failing=index_failure)

    def _with_sizes(self, sizes: Sizes) -> list[tuple[Any, Any]]:
        remaining = iter(sizes)
        pairs = [(entry, 1 if entry is None else next(remaining)) for entry in self.parts]
        return pairs + [(slice(None), size) for size in remaining]

    def sizes(self, before: Sizes) -> Sizes:
        return tuple(
            size if entry is None or is_whole(entry) else resolve(entry, size)[2]
            for entry, size in self._with_sizes(before)
            if entry is None or type(entry) is slice
        )

    def locate(self, indices: Sizes, before: Sizes) -> Sizes:
        remaining = iter(indices)
        place = []
        for entry, size in self._with_sizes(before):
            if entry is None:
                check_index(next(remaining), 1)
            elif type(entry) is not slice:
                place.append(entry)
            elif is_whole(entry):
                place.append(next(remaining))
            else:
                index, (start, step, length) = next(remaining), resolve(entry, size)
                check_index(index, length)
                place.append(range_item(start, step, from_front(index, length)))
        return tuple(place)


class Permute(Node):
    """A transpose. The tag is the order of the axes."""

    def form(self) -> Any:
        return self.tag

    def _inverse(self) -> list[int]:
        return [self.tag.index(axis) for axis in range(len(self.tag))]

    def read(self, x: Any) -> Any:
        return emit("Transpose", x, self.tag)

    def write(self, x: Any, new: Any) -> Any:
        return emit("Transpose", new, self._inverse())

    def sizes(self, before: Sizes) -> Sizes:
        return tuple(before[axis] for axis in self.tag)

    def locate(self, indices: Sizes, before: Sizes) -> Sizes:
        return tuple(indices[axis] for axis in self._inverse())


class Reshape(Node):
    """Another shape for elements that lie in C order. The parts are its sizes."""

    def form(self) -> Any:
        return len(self.parts)

    def read(self, x: Any) -> Any:
        return emit("Reshape", x, self.parts, ndim=len(self.parts))

    def write(self, x: Any, new: Any) -> Any:
        return emit("Reshape", new, numbers.shape_of(x), ndim=x.ndim)

    def sizes(self, before: Sizes) -> Sizes:
        return self.parts

    def locate(self, indices: Sizes, before: Sizes) -> Sizes:
        position = 0
        for index, size in zip(indices, self.parts, strict=True):
            check_index(index, size)
            position = position * size + from_front(index, size)
        return unravel(position, before)


def unravel(position: Any, sizes: Sizes) -> Sizes:
    place = []
    for size in sizes[:0:-1]:
        place.append(position % size)
        position = position // size
    return (position, *place[::-1]) if sizes else ()
