"""Keeps Python's garbage collector from running while many lasting objects are made."""

import contextlib
import gc
from collections.abc import Iterator

# CPython freezes a few hundred objects itself. A program that calls gc.freeze has thousands.
_MOST_FROZEN_BY_CPYTHON = 1000


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Each collection would walk all that has been made so far, and find nothing to free."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def age_all() -> None:
    """Moves every object to the oldest generation, without looking at any.

    Modules last for good, and the collector would take two walks over them to find that out.
    """
    if gc.get_freeze_count() <= _MOST_FROZEN_BY_CPYTHON:
        gc.freeze()
        gc.unfreeze()
