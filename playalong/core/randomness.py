"""Leaving the caller's random numbers alone."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def keeping_global_generators() -> Iterator[None]:
    """Put Python's, NumPy's and torch's generators back afterwards. It also serves as a decorator.

    Stable-Baselines3 seeds all three, and draws from them.
    """
    import torch

    python, numpy = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
