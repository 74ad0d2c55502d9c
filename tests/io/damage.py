"""Damage to a file, and a bound on the memory that reading it may take."""

import tracemalloc
from contextlib import contextmanager

import numpy as np


@contextmanager
def bounded_memory(most_bytes=2**26):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def damaged(content, seed):
    """Cut short, with a stretch taken out, or with a few bytes changed."""
    rng = np.random.default_rng(seed)
    start = int(rng.integers(len(content)))
    if seed % 3 < 2:
        return content[:start] + content[start + int(rng.integers(1, 40)) :] * (seed % 3)
    changed = np.frombuffer(content, np.uint8).copy()
    changed[rng.integers(min(len(content), 400 if seed % 2 else 10**9), size=3)] = rng.choice(
        list(b"09-.e \n#\0\xff"), 3
    )
    return changed.tobytes()
