"""The threads that runs share."""

from __future__ import annotations

import operator
import os

from hypha import _core

_MOST_THREADS = 1024
_count = 1


def set_threads(count: int) -> None:
    """Sets how many threads a run may use. At first that is one for each available processor."""
    global _count
    if not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {_MOST_THREADS}")
    _count = count
    _core.set_threads(count, False)


set_threads(min(len(os.sched_getaffinity(0)), _MOST_THREADS))
os.register_at_fork(after_in_child=lambda: _core.set_threads(_count, True))
