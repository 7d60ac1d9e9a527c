"""Seeded draws that depend only on their place. JAX's own generators are slower than NumPy's on a CPU."""

from typing import Any

import numpy as np
from jax import Array


def stream_for(generator: np.random.Generator) -> Any:
    return generator.integers(1 << 64, dtype=np.uint64)


def random_bits(stream: Array, counters: Array) -> Array:
    """SplitMix64 at each counter."""
    bits = stream + counters * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
